package egress

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	dialLimit = 30 * time.Second
	// nextAddressAfter is RFC 8305's delay before trying another address too.
	nextAddressAfter = 250 * time.Millisecond
	mostAddresses    = 8
)

// route is a checked way to a target.
type route struct {
	target
	// answers is empty when only the upstream proxy can resolve the name.
	answers  []answer
	upstream *url.URL
}

func (c *Client) route(ctx context.Context, t target) (route, *Error) {
	g, r := c.guard, route{target: t}
	if refusal := g.judge(c.rules(), t, nil); refusal != nil {
		return r, refusal
	}
	addrs, failed := c.resolve(ctx, t)
	r.answers = g.classifyAll(addrs)
	rules := c.rules()
	// localhost's two answers are the guard's own, and the owner may have opened just one.
	if t.under("localhost") {
		closed := func(a answer) bool { return g.judgeAnswer(rules, t, a) != public }
		if open := slices.DeleteFunc(slices.Clone(r.answers), closed); len(open) > 0 {
			r.answers = open
		}
	}
	if refusal := g.judge(rules, t, r.answers); refusal != nil {
		return r, refusal
	}
	// What is local is local to this machine, not to a proxy.
	if rules.mustBePrivate(t) || slices.ContainsFunc(r.answers, func(a answer) bool { return a.class != public }) {
		return r, failed
	}
	var err error
	if r.upstream, err = g.upstreamFor(t); err != nil {
		return r, t.fails(UpstreamFailed, err)
	}
	if failed != nil && r.upstream != nil && failed.Reason == DNSFailed && g.leavesNameToUpstream(t) {
		return r, nil
	}
	return r, failed
}

// DialContext connects to HOST:PORT if the rules allow it. Its error is an [*Error].
func (c *Client) DialContext(ctx context.Context, _, address string) (net.Conn, error) {
	t, err := parseAddress(address)
	if err != nil {
		return nil, c.note(err)
	}
	opened, err := c.dial(ctx, t)
	if err != nil {
		return nil, err
	}
	return opened, nil
}

func (c *Client) dial(ctx context.Context, t target) (*conn, *Error) {
	if !c.connections.TryAcquire(1) {
		return nil, c.note(t.fails(ConnectionBudget, nil))
	}
	limited, cancel := context.WithTimeout(ctx, dialLimit)
	defer cancel()
	opened, err := c.connect(limited, t)
	if err != nil {
		c.connections.Release(1)
		if errors.Is(ctx.Err(), context.Canceled) {
			return nil, err // the caller left, which says nothing about the site
		}
		return nil, c.note(err)
	}
	c.guard.mu.Lock()
	c.guard.open[opened] = true
	c.guard.mu.Unlock()
	// A rule may have gone, or a port become usher's, during the dial.
	if err := opened.check(); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.forget(t.String())
	return opened, nil
}

func (c *Client) connect(ctx context.Context, t target) (*conn, *Error) {
	r, refusal := c.route(ctx, t)
	if refusal != nil {
		return nil, refusal
	}
	opened := &conn{client: c, route: r}
	var err error
	if r.upstream != nil {
		if opened.Conn, opened.forwards, err = c.guard.dialUpstream(ctx, r); err != nil {
			return nil, t.fails(UpstreamFailed, err)
		}
	} else if opened.Conn, err = race(ctx, r, c.guard.config.Dial); err != nil {
		return nil, t.fails(DialFailed, err)
	}
	return opened, nil
}

// race dials a route's addresses, each when the last has failed or is slow, and
// keeps the first that connects.
func race(ctx context.Context, r route, dial func(ctx context.Context, network, address string) (net.Conn, error)) (net.Conn, error) {
	type result struct {
		conn net.Conn
		err  error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results, over := make(chan result), make(chan struct{})
	defer close(over)
	try := func(a answer) {
		opened, err := dial(ctx, "tcp", netip.AddrPortFrom(a.addr, r.port).String())
		select {
		case results <- result{opened, err}:
		case <-over:
			if err == nil {
				_ = opened.Close()
			}
		}
	}
	var failures error
	for waiting, flying := alternate(r.answers), 0; len(waiting)+flying > 0; {
		var slow <-chan time.Time
		if len(waiting) > 0 {
			go try(waiting[0])
			waiting, flying, slow = waiting[1:], flying+1, time.After(nextAddressAfter)
		}
		select {
		case <-slow:
		case got := <-results:
			if got.err == nil {
				return got.conn, nil
			}
			flying, failures = flying-1, errors.Join(failures, got.err)
		}
	}
	return nil, failures
}

// alternate takes IPv4 and IPv6 in turn, so that a broken family costs one delay.
func alternate(answers []answer) (ordered []answer) {
	rest := slices.Clone(answers)
	for next := 0; len(rest) > 0 && len(ordered) < mostAddresses; {
		taken := rest[next]
		ordered, rest = append(ordered, taken), slices.Delete(rest, next, next+1)
		next = max(0, slices.IndexFunc(rest, func(a answer) bool { return a.addr.Is4() != taken.addr.Is4() }))
	}
	return ordered
}

// conn is a connection that lasts only while the rules allow it.
type conn struct {
	net.Conn
	client *Client
	route  route
	// forwards means that this leads to an upstream proxy, which expects whole URLs.
	forwards bool
	closing  sync.Once
	cut      atomic.Pointer[Error] // why the guard closed it
}

// check closes the connection if it is no longer allowed.
func (c *conn) check() *Error {
	refusal := c.client.guard.judge(c.client.rules(), c.route.target, c.route.answers)
	if refusal != nil {
		c.cut.Store(c.client.note(refusal))
		_ = c.Close()
	}
	return refusal
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if refusal := c.cut.Load(); refusal != nil {
		return 0, refusal
	}
	return n, err
}

func (c *conn) Write(p []byte) (int, error) {
	if refusal := c.check(); refusal != nil {
		return 0, refusal
	}
	defer ackAtOnce(c.Conn)
	return c.Conn.Write(p)
}

func (c *conn) Close() error {
	c.closing.Do(func() {
		c.client.connections.Release(1)
		c.client.guard.mu.Lock()
		defer c.client.guard.mu.Unlock()
		delete(c.client.guard.open, c)
	})
	return c.Conn.Close()
}
