package cluster

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"time"

	"usher/internal/seal"
	"usher/internal/secret"
	"usher/internal/store"
)

// peer is another replica.
type peer struct {
	store.Replica
	transport *http.Transport
	// life ends with its lease.
	life context.Context
	end  context.CancelFunc
}

func (m *Member) peer(r store.Replica) *peer {
	m.mu.Lock()
	defer m.mu.Unlock()
	if p := m.peers[r.ID]; p != nil {
		return p
	}
	dialing := m.identity.Clone()
	dialing.ServerName = r.ID
	p := &peer{Replica: r, transport: &http.Transport{
		DialContext: (&net.Dialer{Timeout: leaseTime}).DialContext, TLSClientConfig: dialing, TLSHandshakeTimeout: leaseTime,
		DisableCompression: true, MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute,
	}}
	p.life, p.end = context.WithCancel(m.life)
	m.config.Ports.Reserve(r.Port)
	m.config.Ports.Reserve(portOf(r.Address))
	m.peers[r.ID] = p
	return p
}

// drop ends what is being forwarded to a peer. The caller holds m.mu.
func (m *Member) drop(p *peer) {
	if m.peers[p.ID] != p {
		return
	}
	p.end()
	p.transport.CloseIdleConnections()
	delete(m.peers, p.ID)
	// One that is only paused still listens, and comes back on its port.
	time.AfterFunc(time.Hour, func() {
		m.config.Ports.Release(p.Port)
		m.config.Ports.Release(portOf(p.Address))
	})
}

// identity is TLS in which both ends prove a key that is derived from the vault's.
// So an address that was edited in the database gets nothing, and no certificate is managed.
func identity(key *seal.Key) (*tls.Config, error) {
	seed := sha256.Sum256([]byte(key.Hash(secret.New([]byte("replica")), "cluster identity")))
	private := ed25519.NewKeyFromSeed(seed[:])
	public := private.Public().(ed25519.PublicKey)
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	return &tls.Config{
		MinVersion:         tls.VersionTLS13,
		Certificates:       []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		ClientAuth:         tls.RequireAnyClientCert,
		InsecureSkipVerify: true, // the key is pinned below
		VerifyConnection: func(c tls.ConnectionState) error {
			if len(c.PeerCertificates) == 0 || !public.Equal(c.PeerCertificates[0].PublicKey) {
				return errors.New("the other end is not a replica of this vault")
			}
			return nil
		},
	}, err
}

// accepting refuses, before anything is sent, a connection that is meant for an
// earlier replica at this address, or that comes once the lease is lost.
func (m *Member) accepting() *tls.Config {
	config := m.identity.Clone()
	config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if hello.ServerName != m.self.ID || !m.holds() {
			return nil, errors.New("the replica that was asked for is not here")
		}
		return nil, nil
	}
	return config
}
