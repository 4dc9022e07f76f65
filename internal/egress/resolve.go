package egress

import (
	"context"
	"errors"
	"net/netip"
	"sync"
	"time"
)

// Each client's DNS budget.
const (
	lookupsAtOnce    = 16
	lookupBurst      = 1000
	lookupsPerSecond = 50
)

const (
	lookupLimit     = 15 * time.Second
	answerLife      = time.Minute
	failureLife     = 2 * time.Second
	namesRemembered = 4096
)

var (
	loopbacks   = []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
	errNoAnswer = errors.New("no such host")
)

// lookup is one question to the resolver, shared by all who ask while it lives.
type lookup struct {
	done    chan struct{}
	addrs   []netip.Addr
	err     error
	expires time.Time // guarded by Client.mu; zero while in flight
}

func (c *Client) resolve(ctx context.Context, t target) ([]netip.Addr, *Error) {
	if addr, err := netip.ParseAddr(t.host); err == nil {
		return []netip.Addr{addr}, nil
	}
	if t.under("localhost") {
		return loopbacks, nil
	}
	if t.neverInDNS() {
		return nil, t.fails(DNSFailed, errNoAnswer)
	}
	l := c.lookup(t.host)
	if l == nil {
		return nil, t.fails(DNSBudget, nil)
	}
	select {
	case <-l.done:
	case <-ctx.Done():
		return nil, t.fails(DNSFailed, context.Cause(ctx))
	}
	if l.err != nil {
		return nil, t.fails(DNSFailed, l.err)
	}
	return l.addrs, nil
}

// neverInDNS covers the names that RFC 6761 and RFC 7686 keep from resolvers.
func (t target) neverInDNS() bool { return t.under("invalid", "onion") }

// lookup returns nil when the budget is spent.
func (c *Client) lookup(name string) *lookup {
	c.mu.Lock()
	defer c.mu.Unlock()
	if l := c.lookups[name]; l != nil && (l.expires.IsZero() || time.Now().Before(l.expires)) {
		return l
	}
	if !c.lookupRate.Allow() {
		return nil
	}
	if len(c.lookups) >= namesRemembered {
		clear(c.lookups)
	}
	l := &lookup{done: make(chan struct{})}
	c.lookups[name] = l
	go c.ask(name, l)
	return l
}

func (c *Client) ask(name string, l *lookup) {
	defer close(l.done)
	ctx, cancel := context.WithTimeout(context.Background(), lookupLimit)
	defer cancel()
	if l.err = c.lookupSlots.Acquire(ctx, 1); l.err == nil {
		l.addrs, l.err = c.guard.config.Resolver.LookupNetIP(ctx, "ip", name)
		c.lookupSlots.Release(1)
	}
	if l.err == nil && len(l.addrs) == 0 {
		l.err = errNoAnswer
	}
	life := answerLife
	if l.err != nil {
		life = failureLife
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	l.expires = time.Now().Add(life)
}

// recent is a value that is worked out again once it is old.
type recent[T any] struct {
	mu    sync.Mutex
	value T
	at    time.Time
}

func (r *recent[T]) get(life time.Duration, find func() T) T {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.at.IsZero() || time.Since(r.at) > life {
		r.value = find()
		r.at = time.Now()
	}
	return r.value
}
