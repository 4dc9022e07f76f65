package session

import (
	"context"
	"errors"
	"fmt"
	"time"

	"usher/internal/access"
	"usher/internal/egress"
	"usher/internal/outcome"
	"usher/internal/page"
	"usher/internal/probe"
	"usher/internal/vault"
)

// probeLimit is how long a site may take to say whether a session is alive.
const probeLimit = 30 * time.Second

// mostRounds bounds the times that a caller finds the session it waited for taken by another.
const mostRounds = 60

// live returns a session that works now and is the caller's to use, and whether
// it has only just been made. fresh, if it is not nil, needs no probing.
func (m *Manager) live(ctx context.Context, p *access.Permit, fresh *record) (*record, bool, error) {
	for range mostRounds {
		stored, mine, err := m.claim(ctx, p, fresh)
		if err != nil {
			return nil, false, err
		}
		if mine && stored.Version == fresh.version() {
			return stored, true, nil
		}
		verdict := probe.Dead
		if mine {
			if verdict, err = m.checkStored(ctx, p, stored); verdict == probe.Alive || err != nil {
				return stored, false, err
			}
		}
		if fresh, err = m.fly(ctx, p, signInPlan(stored, mine, verdict)); err != nil {
			return nil, false, err
		}
	}
	return nil, false, outcome.Because(outcome.Timeout)
}

// claim reads the shared session. One that cannot be shared goes to the first who asks.
func (m *Manager) claim(ctx context.Context, p *access.Permit, fresh *record) (stored *record, mine bool, err error) {
	if stored, err = load[record](p, vault.Session, false); err != nil || stored == nil {
		return nil, false, err
	}
	if !stored.exclusive() && stored.Version != fresh.version() && m.rotatedElsewhere(ctx, p, stored) {
		return stored, false, m.markRotating(ctx, p, stored)
	}
	if !stored.exclusive() {
		return stored, true, nil
	}
	m.claiming.Lock()
	defer m.claiming.Unlock()
	if stored, err = load[record](p, vault.Session, false); err != nil || stored == nil || stored.Taken {
		return stored, false, err
	}
	stored.Taken = true
	return stored, true, p.Save(ctx, blob(vault.Session, false, stored))
}

// markRotating records that a copy of the stored session has moved on, so that it goes to nobody else.
func (m *Manager) markRotating(ctx context.Context, p *access.Permit, seen *record) error {
	m.claiming.Lock()
	defer m.claiming.Unlock()
	stored, err := load[record](p, vault.Session, false)
	if err != nil || stored == nil || stored.Version != seen.Version || stored.Rotates && stored.Taken {
		return err
	}
	seen.Rotates, stored.Rotates, stored.Taken = true, true, true
	return p.Save(ctx, blob(vault.Session, false, stored))
}

// rotatedElsewhere looks at a few of the contexts that hold the session. Using
// the stored tokens after one of them has replaced its own could end both.
func (m *Manager) rotatedElsewhere(ctx context.Context, p *access.Permit, stored *record) bool {
	looks := 2
	for _, s := range m.Scopes.Scopes() {
		for _, c := range s.Contexts() {
			if looks == 0 || s.AgentID == p.Agent.ID || holdingOf(c, p.Site.ID).Version != stored.Version {
				continue
			}
			looks--
			if state, err := c.Read(ctx, stored.Hosts, false); err == nil && probe.Rotated(stored.State, state) {
				// A copy that has been signed out gets a new cookie too.
				if verdict, _ := m.checkCopy(ctx, p, c, stored, state); verdict == probe.Alive {
					return true
				}
			}
		}
	}
	return false
}

func (m *Manager) checkStored(ctx context.Context, p *access.Permit, stored *record) (probe.Verdict, error) {
	if !stored.proved() || stored.Probe.Address(&p.Site) == "" {
		return probe.Unclear, nil
	}
	before := stored.State
	verdict, err := m.check(ctx, p, stored, &stored.State)
	switch {
	case err != nil && stored.Taken: // it has not been used, so the next caller may have it
		stored.Taken = false
		return verdict, errors.Join(err, p.Save(context.WithoutCancel(ctx), blob(vault.Session, false, stored)))
	case verdict == probe.Alive && probe.Rotated(before, stored.State):
		err = m.markRotating(ctx, p, stored)
	}
	return verdict, err
}

// check repeats a session's probe with a state. The verdict is Alive, Dead or
// Unclear: a site that is down, or refuses the browser too, is an error.
func (m *Manager) check(ctx context.Context, p *access.Permit, r *record, state *page.State) (probe.Verdict, error) {
	if err := p.Check(ctx); err != nil {
		return probe.Down, err
	}
	ctx, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	l := m.line(p)
	verdict, err := r.Probe.Check(ctx, l.client(r), &p.Site, state)
	if verdict == probe.Refused && !r.Probe.Browser && !l.viaBrowser.Load() {
		verdict, err = r.Probe.Check(ctx, l.browser, &p.Site, state)
		l.viaBrowser.Store(err == nil && verdict != probe.Refused)
	}
	switch {
	case err != nil:
		return probe.Down, unreachable(err)
	case verdict == probe.Down:
		return verdict, fmt.Errorf("%w: it answered the probe with a server error", outcome.Because(outcome.SiteUnreachable))
	case verdict == probe.Refused: // only a page can tell a check from a dead session's 403
		return probe.Unclear, nil
	}
	return verdict, nil
}

// unreachable is the outcome of a request that got no answer. Its text leaves out the address, which may be an agent's.
func unreachable(err error) error {
	if refusal, ok := errors.AsType[*egress.Error](err); ok && refusal.Refused() {
		return fmt.Errorf("%w: %s", outcome.Because(outcome.OriginNotAllowed), refusal.Error())
	}
	return fmt.Errorf("%w: the site gave no answer", outcome.Because(outcome.SiteUnreachable))
}
