package server

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"usher/internal/config"
	"usher/internal/egress"
	"usher/internal/site"
)

// transport is the admin's word on which connections may carry tokens and passwords.
type transport struct {
	proxies, plain, scrapers networks
	certificate              *certificate // nil without TLS
}

type networks []netip.Prefix

func (n networks) hold(addr netip.Addr) bool {
	return slices.ContainsFunc(n, func(p netip.Prefix) bool { return p.Contains(addr) })
}

func newTransport(c *config.Config, log *slog.Logger) (*transport, error) {
	t := &transport{}
	for _, setting := range []struct {
		flag  string
		items []string
		into  *networks
	}{{"--trusted-proxy", c.TrustedProxy, &t.proxies}, {"--allow-http-from", c.AllowHTTPFrom, &t.plain}, {"--metrics-from", c.MetricsFrom, &t.scrapers}} {
		for _, item := range setting.items {
			parsed, err := egress.ParseNets([]string{item})
			if err != nil {
				return nil, fmt.Errorf("%s: %q is not a network; write CIDRs or addresses, such as 10.0.0.0/8,192.168.1.5", setting.flag, item)
			}
			*setting.into = append(*setting.into, parsed...)
		}
	}
	secureName := strings.HasPrefix(strings.ToLower(c.PublicURL), "https://")
	host, _, _ := net.SplitHostPort(c.Listen)
	switch encrypts := c.TLSCert != ""; {
	case encrypts != (c.TLSKey != ""):
		return nil, errors.New("TLS needs both --tls-cert and --tls-key")
	case (encrypts || len(t.proxies) > 0) && !secureName:
		return nil, errors.New("TLS and a trusted proxy need the server's name; add --public-url, such as https://usher.example.com")
	case encrypts:
		t.certificate = &certificate{certFile: c.TLSCert, keyFile: c.TLSKey, log: log}
		return t, t.certificate.load()
	case !site.IsLoopback(host) && len(t.proxies)+len(t.plain) == 0:
		return nil, fmt.Errorf("listening on %s would take tokens over plain http from other machines; add --tls-cert and --tls-key, --trusted-proxy, or for a private network --allow-http-from", c.Listen)
	}
	return t, nil
}

// peer is the other end of a request.
type peer struct {
	addr      netip.Addr
	encrypted bool
}

// peerOf believes a trusted proxy about the hop before it, and nobody about any earlier one.
func (t *transport) peerOf(r *http.Request) peer {
	remote, _ := netip.ParseAddrPort(r.RemoteAddr)
	p := peer{remote.Addr().Unmap().WithZone(""), r.TLS != nil}
	if scheme := lastOf(r, "X-Forwarded-Proto"); scheme != "" && t.proxies.hold(p.addr) {
		client, _ := netip.ParseAddr(lastOf(r, "X-Forwarded-For")) // if it is not said, no range holds it
		return peer{client.Unmap(), strings.EqualFold(scheme, "https") || strings.EqualFold(scheme, "wss")}
	}
	return p
}

func lastOf(r *http.Request, header string) string {
	all := strings.Join(r.Header.Values(header), ",")
	return strings.TrimSpace(all[strings.LastIndex(all, ",")+1:])
}

func (t *transport) private(p peer) bool {
	return p.encrypted || p.addr.IsLoopback() || t.plain.hold(p.addr)
}

// mayScrape keeps the figures from whoever comes through a proxy, trusted or not.
func (t *transport) mayScrape(r *http.Request) bool {
	for _, header := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Proto"} {
		if r.Header.Get(header) != "" {
			return false
		}
	}
	addr := t.peerOf(r).addr
	return addr.IsLoopback() && site.IsLoopback(hostname(r.Host)) || t.scrapers.hold(addr)
}

// secure returns the listener to serve on, and its scheme. It offers only HTTP/1.1, which WebSockets need.
func (t *transport) secure(listener net.Listener) (net.Listener, string) {
	if t.certificate == nil {
		return listener, "http"
	}
	return tls.NewListener(listener, &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: t.certificate.get}), "https"
}

// certificate follows its files, so a renewal needs no restart.
type certificate struct {
	certFile, keyFile string
	log               *slog.Logger

	mu      sync.Mutex
	current *tls.Certificate
	written [2]time.Time
}

func (c *certificate) load() error {
	var written [2]time.Time
	for i, path := range []string{c.certFile, c.keyFile} {
		if info, err := os.Stat(path); err == nil {
			written[i] = info.ModTime()
		}
	}
	if c.current != nil && written == c.written {
		return nil
	}
	c.written = written
	pair, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
	if err != nil {
		return fmt.Errorf("cannot use the TLS certificate (%w); give --tls-cert a PEM chain and --tls-key its unencrypted key", err)
	}
	c.current = &pair
	return nil
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.load(); err != nil {
		c.log.Warn("the TLS files have changed, but the earlier certificate stays in use", "error", err)
	}
	return c.current, nil
}
