// Package cluster makes a server one of several replicas on a PostgreSQL database.
//
// Each person has one home: the replica on which their browsers, connections and
// calls live. [Join], serve [Member.Listener] with [Member.Receive], and pass every
// request that is a person's through [Member.Forward]. When Config.Lapsed is called,
// stop everything and [Member.Leave]. The database is the only coordinator, and the
// package knows nothing of what requests mean.
package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"usher/internal/seal"
	"usher/internal/store"
)

const (
	// leaseTime is how long a replica that has died or stalled holds its people up.
	leaseTime = 6 * time.Second
	beat      = time.Second
)

// Ports are kept out of pages' reach. An egress.Guard is one.
type Ports interface {
	Reserve(port int)
	Release(port int)
}

// Config is what a Member is made from.
type Config struct {
	DB *store.DB
	// Key is the vault's. Only a holder of it can send or take a forwarded request.
	Key *seal.Key
	// Peer is the HOST or HOST:PORT at which other replicas reach this one. By
	// default it is the address that reaches the database, and any port.
	Peer string
	// Port is where agents and people reach this replica.
	Port  int
	Ports Ports
	// CatchUp returns once every change in the database has taken effect here.
	CatchUp func(context.Context) error
	// Lapsed is called when the lease is lost. It must not wait.
	Lapsed func(error)
	Log    *slog.Logger
}

// Member is this replica, for as long as it keeps one lease.
type Member struct {
	// Listener takes the other replicas' connections.
	Listener net.Listener

	config   Config
	self     store.Replica
	identity *tls.Config
	until    atomic.Pointer[time.Time] // the lease is surely held before then
	here     sync.Map                  // of the people who are at home here

	mu    sync.Mutex
	peers map[string]*peer

	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup
}

// Join returns once the other replicas know of this one.
func Join(ctx context.Context, c Config) (_ *Member, err error) {
	m := &Member{config: c, peers: map[string]*peer{}}
	if m.identity, err = identity(c.Key); err != nil {
		return nil, err
	}
	listener, address, err := listen(ctx, c)
	if err != nil {
		return nil, err
	}
	if m.self, err = c.DB.Join(ctx, address, c.Port, leaseTime); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	m.Listener = tls.NewListener(listener, m.accepting())
	m.life, m.end = context.WithCancel(context.Background())
	c.Ports.Reserve(portOf(address))
	if err = m.renew(); err == nil {
		m.running.Go(m.keepLease)
		m.running.Go(m.follow)
		m.running.Go(m.answer)
		err = c.DB.SyncReplicas(ctx)
	}
	if err != nil {
		m.Leave()
		return nil, err
	}
	c.Log.Info("joined the cluster", "peer", address)
	return m, nil
}

func listen(ctx context.Context, c Config) (_ net.Listener, address string, err error) {
	const fix = "set USHER_PEER to an address of this machine that the other replicas can reach, as HOST or HOST:PORT"
	host, port, err := net.SplitHostPort(strings.TrimSpace(c.Peer))
	if err != nil {
		host, port = strings.Trim(c.Peer, "[] "), "0"
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		if host, err = c.DB.LocalHost(ctx); err != nil {
			return nil, "", err
		}
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, "", fmt.Errorf("cannot listen for the other replicas (%w); %s", err, fix)
	}
	return listener, net.JoinHostPort(host, strconv.Itoa(portOf(listener.Addr().String()))), nil
}

func portOf(address string) int {
	port, _ := strconv.Atoi(address[strings.LastIndex(address, ":")+1:])
	return port
}

// Leave hands this replica's people on at once. Whatever acted for them must have stopped.
func (m *Member) Leave() {
	m.end()
	_ = m.Listener.Close() // its server may have done so
	m.running.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), beat)
	defer cancel()
	_ = m.config.DB.Leave(ctx) // otherwise the lease runs out
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, p := range m.peers {
		m.drop(p)
	}
}

// holds reads the clock, since after a pause a request may run before any timer does.
func (m *Member) holds() bool { return time.Now().Before(*m.until.Load()) }

// renew counts from before it asks, so the lease ends here no later than in the database.
func (m *Member) renew() error {
	until := time.Now().Add(leaseTime)
	ctx, cancel := context.WithTimeout(m.life, leaseTime/2)
	defer cancel()
	err := m.config.DB.Stay(ctx, leaseTime)
	if err == nil {
		m.until.Store(&until)
	}
	return err
}

func (m *Member) keepLease() {
	lapse := time.AfterFunc(time.Until(*m.until.Load()), func() { m.config.Lapsed(store.ErrLapsed) })
	defer lapse.Stop()
	for m.rest(beat, nil) {
		switch err := m.renew(); {
		case err == nil:
			lapse.Reset(time.Until(*m.until.Load()))
		case errors.Is(err, store.ErrLapsed):
			m.until.Store(&time.Time{})
			m.config.Lapsed(err)
			return
		case m.life.Err() == nil:
			m.config.Log.Warn("the lease cannot be renewed", "error", err)
		}
	}
}

// answer lets commands go on that wait for this replica. A failure here or in
// follow is tried again within a beat, and keepLease reports a database that is down.
func (m *Member) answer() {
	catchUp := func() error { return errors.Join(m.readPeers(), m.config.CatchUp(m.life)) }
	for {
		wake := m.config.DB.Wake()
		if _ = m.config.DB.Answer(m.life, catchUp); !m.rest(beat, wake) {
			return
		}
	}
}

// follow notices the replicas whose leases run out.
func (m *Member) follow() {
	for m.rest(beat/2, nil) {
		_ = m.readPeers()
	}
}

// rest reports whether the member is still one.
func (m *Member) rest(d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-m.life.Done():
	case <-wake:
	case <-time.After(d):
	}
	return m.life.Err() == nil
}

func (m *Member) readPeers() error {
	// A peer that a request finds after this is newer than the list.
	m.mu.Lock()
	gone := maps.Clone(m.peers)
	m.mu.Unlock()
	all, err := m.config.DB.Replicas()
	if err != nil {
		return err
	}
	for _, r := range all {
		if delete(gone, r.ID); r.ID != m.self.ID {
			m.peer(r)
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, p := range gone {
		m.drop(p)
	}
	return nil
}
