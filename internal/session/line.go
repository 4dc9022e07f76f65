package session

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"usher/internal/access"
	"usher/internal/browser"
	"usher/internal/cleanroom"
	"usher/internal/egress"
	"usher/internal/page"
	"usher/internal/probe"
	"usher/internal/vault"
)

const (
	// lineIdle is how long a line's connections and copy of the session stay in memory unused.
	lineIdle = 5 * time.Minute
	// saveDelay gathers the cookie changes of many requests into one write.
	saveDelay = time.Second
)

type lineKey struct{ agent, id string }

// line is one agent's way to one site outside its browser: its connections, and
// its own copy of the session. What the site sets in that copy flows nowhere else.
type line struct {
	generation string
	transport  *egress.Transport
	browser    probe.Browser
	viaBrowser atomic.Bool // the site has begun to refuse plain requests
	idle       *time.Timer

	// turn is held across a request on a session that each request may rotate.
	turn sync.Mutex

	mu     sync.Mutex
	record *record // replaced, never changed
	dirty  bool
}

// line returns the permit's line, which is new if the policy has changed or the site was logged out.
func (m *Manager) line(p *access.Permit) *line {
	key := lineKey{p.Agent.ID, p.Site.ID}
	if p.Capture != nil {
		key.id = p.Capture.ID
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if l := m.lines[key]; l != nil && l.generation == p.Generation() {
		l.idle.Reset(lineIdle)
		return l
	}
	rules := cleanroom.Rules(&p.Site)
	rules.Agent = p.Agent.Name
	if inject := p.Inject(); inject != nil {
		rules.Local = rules.Local.With(inject.Hosts...)
	}
	client := m.Guard.Client(func() egress.Rules { return rules })
	l := &line{generation: p.Generation(), transport: client.Transport(cleanroom.TLS(&p.Site))}
	l.browser.Open = func(ctx context.Context) (*browser.Context, func(), error) { return m.unownedContext(ctx, client) }
	l.idle = time.AfterFunc(lineIdle, func() {
		l.transport.CloseIdleConnections()
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.lines[key] == l {
			delete(m.lines, key)
		}
	})
	m.lines[key] = l
	return l
}

// unownedContext is one in the agents' browser that belongs to no agent, so none
// can see it. An agent's request must not enter the clean room.
func (m *Manager) unownedContext(ctx context.Context, client *egress.Client) (*browser.Context, func(), error) {
	b, release, err := m.Agents.Hold(ctx)
	if err != nil {
		return nil, nil, err
	}
	proxy, err := client.Listen()
	if err != nil {
		release()
		return nil, nil, err
	}
	c, err := b.NewContext(ctx, proxy.Addr())
	done := func() {
		defer release()
		if _ = proxy.Close(); c != nil {
			_ = c.Close() // it fails only if the browser has gone
		}
	}
	if err != nil {
		done()
		return nil, nil, err
	}
	return c, done, nil
}

func (l *line) client(r *record) probe.Client {
	if r.Probe.Browser || l.viaBrowser.Load() {
		return l.browser
	}
	return probe.Plain{Transport: l.transport, Identity: r.Identity}
}

// current returns the agent's copy, or nil if it has none.
func (l *line) current(p *access.Permit) (r *record, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.record == nil {
		l.record, err = load[record](p, vault.Session, true)
	}
	return l.record, err
}

// keep takes in what a request changed in a copy's state.
func (m *Manager) keep(ctx context.Context, p *access.Permit, l *line, used *record, after page.State) error {
	changes := probe.Changes(used.State.Cookies, after.Cookies)
	if len(changes) == 0 {
		return nil
	}
	l.mu.Lock()
	if l.record.version() != used.Version {
		l.mu.Unlock()
		return nil
	}
	next := *l.record
	next.State.Cookies = probe.Apply(next.State.Cookies, changes)
	rotated := !next.Rotates && probe.Rotated(used.State, after)
	next.Rotates = next.Rotates || rotated
	l.record = &next
	l.mu.Unlock()
	if rotated {
		if err := m.markRotating(ctx, p, new(*used)); err != nil {
			return err
		}
	}
	if next.exclusive() { // the old token is spent, so the new one must not be lost
		return p.Save(ctx, blob(vault.Session, true, &next))
	}
	m.saveSoon(p, l)
	return nil
}

func (m *Manager) saveSoon(p *access.Permit, l *line) {
	l.mu.Lock()
	scheduled := l.dirty
	l.dirty = true
	l.mu.Unlock()
	if scheduled {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.spawn(func() {
		select {
		case <-time.After(saveDelay):
		case <-m.life.Done():
		}
		l.mu.Lock()
		r := l.record
		l.dirty = false
		l.mu.Unlock()
		// It is refused after a logout or a lost grant, when it should be.
		_ = p.Save(context.Background(), blob(vault.Session, true, r))
	})
}

// reconnect replaces the copy that is dead, or missing, and reports whether that took a new sign-in.
func (m *Manager) reconnect(ctx context.Context, p *access.Permit, l *line, dead *record) (*record, bool, error) {
	if now, err := l.current(p); err != nil || now.version() != dead.version() {
		return now, false, err // another request has done it
	}
	r, fresh, err := m.live(ctx, p, nil)
	if err != nil {
		return nil, false, err
	}
	l.mu.Lock()
	l.record = r
	l.mu.Unlock()
	if r.exclusive() {
		return r, fresh, p.Save(ctx, blob(vault.Session, true, r))
	}
	m.saveSoon(p, l)
	return r, fresh, nil
}
