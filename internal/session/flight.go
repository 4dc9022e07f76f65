package session

import (
	"context"

	"usher/internal/access"
	"usher/internal/cleanroom"
	"usher/internal/outcome"
)

// flightKey names work whose result is the same for all who ask.
type flightKey struct {
	person, generation string
	action             access.Action
	id                 string // of a site or a capture
}

// flight is one run in the clean room, and everyone who waits for it.
type flight struct {
	key    flightKey
	leader *access.Permit
	cancel context.CancelCauseFunc
	done   chan struct{}
	// Set before done is closed.
	record *record
	err    error

	// Guarded by Manager.mu.
	takeover *cleanroom.Takeover
	pause    *pause            // the latest; nil until there is one
	paused   chan struct{}     // closed, and replaced, at each pause
	helpers  map[string]*asked // by agent
}

// pause is one occasion on which a run needed a person.
type pause struct{ reason outcome.Reason }

// fly does a plan in the clean room, or waits for the run that is doing it already.
// If the run comes to need a person, the error is the approval to wait on.
func (m *Manager) fly(ctx context.Context, p *access.Permit, plan plan) (*record, error) {
	for {
		f, err := m.join(p, plan)
		if err != nil {
			return nil, err
		}
		if err := m.await(ctx, p, f); err != nil {
			return nil, err
		}
		// What stopped only the agent that started the run says nothing about this one.
		if f.err == nil || f.leader == p || f.leader.Check(ctx) == nil {
			return f.record, f.err
		}
		if err := p.Check(ctx); err != nil {
			return nil, err
		}
	}
}

func (m *Manager) join(p *access.Permit, plan plan) (*flight, error) {
	key := flightKey{p.Agent.Person, p.Generation(), plan.action, p.Site.ID}
	if plan.action == access.Capture {
		key.id = p.Capture.ID
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if f := m.flights[key]; f != nil {
		return f, nil
	}
	ctx, cancel := context.WithCancelCause(m.life)
	f := &flight{key: key, leader: p, cancel: cancel, done: make(chan struct{}), paused: make(chan struct{}), helpers: map[string]*asked{}}
	if !m.Unattended {
		plan.pause = func(reason outcome.Reason, t *cleanroom.Takeover) error {
			m.mu.Lock()
			defer m.mu.Unlock()
			close(f.paused)
			f.takeover, f.pause, f.paused = t, &pause{reason}, make(chan struct{})
			return nil
		}
	}
	started := m.spawn(func() {
		defer cancel(nil)
		f.record, _, f.err = m.run(ctx, p, plan)
		m.mu.Lock()
		if m.flights[key] == f {
			delete(m.flights, key)
		}
		m.mu.Unlock()
		close(f.done)
	})
	if !started {
		cancel(nil)
		return nil, outcome.Because(outcome.BackendUnavailable)
	}
	m.flights[key] = f
	return f, nil
}

// await returns nil once the flight has ended.
func (m *Manager) await(ctx context.Context, p *access.Permit, f *flight) error {
	for {
		m.mu.Lock()
		current, next := f.pause, f.paused
		waiting := f.takeover.Reason() != ""
		m.mu.Unlock()
		if waiting && current != nil {
			return m.ask(ctx, p, f, current)
		}
		select {
		case <-f.done:
			return nil
		case <-next:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
