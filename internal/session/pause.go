package session

import (
	"context"
	"errors"

	"usher/internal/access"
	"usher/internal/cleanroom"
	"usher/internal/outcome"
)

// asked is one agent's approval for a pause.
type asked struct {
	pause *pause
	ready chan struct{} // closed when answer is set
	// answer is the awaiting outcome, or why none could be queued.
	answer error
}

// ask queues an approval for the agent, once for each pause, and returns it as an error.
func (m *Manager) ask(ctx context.Context, p *access.Permit, f *flight, current *pause) error {
	m.mu.Lock()
	a := f.helpers[p.Agent.ID]
	if a == nil || a.pause != current {
		a = &asked{pause: current, ready: make(chan struct{})}
		if !m.spawn(func() { m.attend(p, f, a) }) {
			m.mu.Unlock()
			return outcome.Because(outcome.BackendUnavailable)
		}
		f.helpers[p.Agent.ID] = a
	}
	m.mu.Unlock()
	select {
	case <-a.ready:
		return a.answer
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// attend passes the person's answer to the run, and settles the approval with what comes of it.
func (m *Manager) attend(p *access.Permit, f *flight, a *asked) {
	approval, err := p.Pause(m.life, a.pause.reason)
	if a.answer = err; err == nil {
		a.answer = approval.Outcome
	}
	close(a.ready)
	if err != nil {
		m.leave(p, f, a, err)
		return
	}
	ctx, cancel := context.WithCancel(m.life)
	defer cancel()
	refused := make(chan error, 1)
	go func() {
		code, err := approval.Wait(ctx)
		m.mu.Lock()
		takeover := f.takeover
		m.mu.Unlock()
		switch {
		case err != nil:
			refused <- err
		case code.IsZero():
			takeover.Resume()
		default:
			takeover.GiveCode(code)
		}
	}()
	result := m.outcomeAfter(p, f, a, refused)
	if err := approval.Settle(m.life, result); err != nil && m.life.Err() == nil {
		m.Log.Error("an approval could not be settled", "error", err)
	}
}

// outcomeAfter waits for whatever follows a pause. Success is bare: asking for it repeats the call.
func (m *Manager) outcomeAfter(p *access.Permit, f *flight, a *asked, refused <-chan error) outcome.Outcome {
	for {
		m.mu.Lock()
		current, next := f.pause, f.paused
		m.mu.Unlock()
		if current != a.pause {
			return outcome.Of(m.ask(m.life, p, f, current), outcome.BackendUnavailable)
		}
		select {
		case <-next:
		case <-f.done:
			if f.err != nil {
				return m.answer(f.err)
			}
			return outcome.Outcome{Status: outcome.OK}
		case err := <-refused:
			m.leave(p, f, a, err)
			return outcome.Of(err, outcome.BackendUnavailable)
		}
	}
}

// leave ends a paused run once nobody is waiting for it.
func (m *Manager) leave(p *access.Permit, f *flight, a *asked, why error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if f.helpers[p.Agent.ID] == a {
		delete(f.helpers, p.Agent.ID)
	}
	if len(f.helpers) == 0 {
		f.cancel(errors.Join(errors.New("the person did not help"), why))
	}
}

// Takeover returns the hold on the paused run of a person's site or capture, or nil.
func (m *Manager) Takeover(person, id string) *cleanroom.Takeover {
	m.mu.Lock()
	defer m.mu.Unlock()
	for key, f := range m.flights {
		if key.person == person && f.takeover != nil && (key.id == id || f.leader.Capture != nil && f.leader.Capture.ID == id) {
			return f.takeover
		}
	}
	return nil
}

// errSuperseded ends a run through no fault of the site's or the account's.
var errSuperseded = outcome.Because(outcome.GenerationStale)

// SiteChanged ends a site's paused runs and its captures' cooldowns, so that a reset or a new secret takes effect at the next call.
func (m *Manager) SiteChanged(person, siteID string) {
	for key := range m.lostKeys.Range {
		if lost := key.(lostKey); lost.person == person && lost.site == siteID {
			m.lostKeys.Delete(key)
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for key, f := range m.flights {
		if key.person == person && f.leader.Site.ID == siteID && f.takeover.Reason() != "" {
			delete(m.flights, key)
			f.cancel(errSuperseded)
		}
	}
}
