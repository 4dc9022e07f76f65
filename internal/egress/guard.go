// Package egress is the only way out of usher's browsers, and of usher's own
// requests on an agent's behalf.
//
// Make one [Guard], and a [Client] for each agent or clean-room run. A browser
// context gets a listener from [Client.Listen]; Go code uses [Client.Transport].
// Both resolve a name once, classify every answer and dial an address that was
// checked, so redirects, workers, WebSockets and DNS rebinding need no special
// case. Anything unexpected is a refusal.
//
// TLS is never opened, so the guard knows hosts and ports, not paths.
package egress

import (
	"context"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"sync"
)

// Resolver is the part of [net.Resolver] that the guard uses.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// Config is what the owner allows every client. The zero value allows the public web.
type Config struct {
	AllowLoopback Ports
	AllowNets     []netip.Prefix
	// Upstream names the proxy, if any, through which a public URL is reached.
	Upstream func(*url.URL) (*url.URL, error)
	// Log tells the owner what was refused and how to allow it.
	Log *slog.Logger

	// Resolver and Dial default to the system's.
	Resolver Resolver
	Dial     func(ctx context.Context, network, address string) (net.Conn, error)
}

// Guard holds what all clients share.
type Guard struct {
	*shared
	bound func() *Bound // see Within
}

type shared struct {
	config    Config
	addresses recent[[]netip.Addr] // this machine's own
	publicDNS recent[bool]

	mu       sync.Mutex
	reserved map[uint16]int
	open     map[*conn]bool
}

// New returns a guard. It starts nothing.
func New(config Config) *Guard {
	if config.Resolver == nil {
		config.Resolver = net.DefaultResolver
	}
	if config.Dial == nil {
		config.Dial = new(net.Dialer).DialContext
	}
	if config.Log == nil {
		config.Log = slog.Default()
	}
	return &Guard{shared: &shared{config: config, reserved: map[uint16]int{}, open: map[*conn]bool{}}}
}

// Reserve marks a port as usher's own. No rule opens it on any local address.
func (g *Guard) Reserve(port int) { g.reserve(uint16(port), 1) } //nolint:gosec // A listener's port fits.

// Release undoes one Reserve.
func (g *Guard) Release(port int) { g.reserve(uint16(port), -1) } //nolint:gosec // A listener's port fits.

func (g *Guard) reserve(port uint16, change int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.reserved[port] += change; g.reserved[port] == 0 {
		delete(g.reserved, port)
	}
}

func (g *Guard) isReserved(port uint16) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.reserved[port] > 0
}

// Recheck cuts every open connection that its client's rules no longer allow.
// Call it when rules change. Nothing more is sent on such a connection in any
// case, but without Recheck it would go on receiving.
func (g *Guard) Recheck() {
	g.mu.Lock()
	open := slices.Collect(maps.Keys(g.open))
	g.mu.Unlock()
	for _, each := range open {
		_ = each.check() // a refusal closes it
	}
}
