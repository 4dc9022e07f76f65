package session

import (
	"context"
	"errors"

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
		delete(m.flights, key)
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
