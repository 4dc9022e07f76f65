package access

import (
	"context"
	"errors"
	"fmt"

	"usher/internal/outcome"
	"usher/internal/site"
	"usher/internal/store"
	"usher/internal/vault"
)

// Action is what a caller wants to do, as the audit log names it.
type Action string

// The actions.
const (
	SignIn      Action = "sign_in"
	SignUp      Action = "sign_up"
	Capture     Action = "capture"
	HTTPRequest Action = "http_request"
	Browse      Action = "browse" // a connection to its own browser
	Fleet       Action = "fleet"
)

// auditing says when the row that allows an action is written. It is always
// durable before the caller gets anything that it did not have.
type auditing int

const (
	atOnce     auditing = iota // by Authorize
	atFirstUse                 // by the permit's first use, in one commit with the attempt if it spends one
	perWindow                  // by Authorize, once for all calls in useWindow
)

var rules = map[Action]struct {
	site, capture bool // which ids it takes
	whileLocked   bool
	audit         auditing
	exists        func(*Permit, vault.Capabilities) bool
}{
	SignIn: {site: true, audit: atFirstUse},
	SignUp: {site: true, audit: atFirstUse,
		exists: func(p *Permit, c vault.Capabilities) bool { return c.Signup && p.Site.Signup != nil }},
	Capture: {capture: true, audit: atFirstUse,
		exists: func(_ *Permit, c vault.Capabilities) bool { return c.Capture }},
	HTTPRequest: {site: true, capture: true, audit: perWindow},
	Browse:      {whileLocked: true, audit: perWindow},
	Fleet: {audit: atOnce,
		exists: func(p *Permit, _ vault.Capabilities) bool { return p.Agent == nil || p.Agent.Fleet }},
}

// Request is what Authorize is asked.
type Request struct {
	// Agent is who asks. Only its id is believed: its grants are read afresh.
	Agent *Agent
	// Person is who asks if Agent is nil. A person needs no grant or approval,
	// but has the same budget of attempts.
	Person string
	Action Action
	ID     string // of a site or a capture, if the action takes one
	Detail string // for the audit log; never a secret or a page's text
}

// errDenied is one answer for every case, so that it tells an agent nothing of what exists.
var errDenied = outcome.Because(outcome.PolicyDenied)

// Authorize decides a request and audits it. Every error carries an outcome.
// Call [Permit.Done] with the result.
func (a *Access) Authorize(ctx context.Context, req Request) (*Permit, error) {
	p, err := a.authorize(ctx, req)
	if err != nil {
		err = asOutcome(err)
		a.Note(req.event(outcome.Of(err, outcome.BackendUnavailable)))
		return nil, err
	}
	return p, nil
}

func (a *Access) authorize(ctx context.Context, req Request) (p *Permit, err error) {
	err = a.cached(func(s source) error {
		p, err = s.decide(req)
		return err
	})
	if errors.Is(err, errUnapproved) {
		p, err = a.ask(ctx, req)
	}
	if errors.Is(err, vault.ErrLocked) {
		err = a.waitForUnlock(req)
	}
	if err != nil {
		return nil, err
	}
	if p.entry != nil {
		if err := a.Backend.Agree(ctx, p.useOf(p.entry, nil)); err != nil {
			return nil, err
		}
	}
	switch u := (use{p.agentID(), string(req.Action) + " " + req.ID, p.version}); rules[req.Action].audit {
	case atOnce:
		err = p.record(ctx)
	case perWindow:
		if a.batch.covers(u) {
			p.recorded.Store(true)
		} else if err = p.record(ctx); err == nil {
			a.batch.cover(u)
		}
	}
	return p, err
}

// decide is the whole policy, with no side effect. With errUnapproved it also returns the permit.
func (s source) decide(req Request) (*Permit, error) {
	rule, known := rules[req.Action]
	p := &Permit{access: s.access, request: req}
	if req.Agent != nil {
		var err error
		if p.Agent, err = s.agent(req.Agent.ID); err != nil {
			return nil, err
		}
		p.request.Person = p.Agent.Person
	}
	if !known || p.request.Person == "" {
		return nil, errDenied
	}
	if !rule.whileLocked && (s.access.Locked() || p.Agent != nil && p.Agent.Unverified) {
		return nil, vault.ErrLocked
	}
	if rule.site || rule.capture {
		if err := s.resolve(p, req.ID); err != nil {
			return nil, err
		}
		if p.Capture == nil && !rule.site || p.Capture != nil && !rule.capture {
			return nil, errDenied
		}
	}
	if rule.exists != nil && !rule.exists(p, s.access.Backend.Capabilities()) {
		return nil, errDenied
	}
	return p, s.approved(p)
}

// resolve finds what an id names, if it is granted. A site's grant includes its captures.
func (s source) resolve(p *Permit, id string) error {
	if !site.ValidID(id) {
		return errDenied
	}
	e, err := s.entry(p.request.Person, id)
	granted := p.Agent == nil || p.Agent.Granted(id) || e != nil && p.Agent.Granted(e.Site.ID)
	if !granted || e == nil && err == nil {
		return errDenied
	}
	if err != nil {
		return err
	}
	p.entry, p.holder, p.Site = e, e, e.Site
	if c, ok := e.Site.Capture(id); ok {
		p.Capture = &c
	}
	if e.Site.Via != "" {
		if p.holder, err = s.entry(e.Person, e.Site.Via); err != nil {
			return err
		}
		if p.holder == nil || p.holder.Site.ID != e.Site.Via {
			return errDenied
		}
	}
	if len(e.Site.Secrets)+len(p.holder.Site.Secrets) > 0 { // a command runs on the server, so only for someone who is still an admin
		if person, err := s.person(e.Person); err != nil {
			return err
		} else if !person.Admin {
			return errDenied
		}
	}
	p.Holder = p.holder.Site
	p.version = e.Bond + p.holder.Bond
	return nil
}

// event is the request's audit row. An id that could name nothing is an agent's own text, and is left out.
func (req Request) event(o outcome.Outcome) store.Event {
	e := store.Event{Person: req.Person, Action: string(req.Action), Detail: req.Detail, Outcome: string(o.Status), Reason: string(o.Reason)}
	if req.Agent != nil {
		e.Person, e.Agent = req.Agent.Person, req.Agent.Name
	}
	if site.ValidID(req.ID) {
		e.Site = req.ID
	}
	const maxDetail = 200
	if runes := []rune(e.Detail); len(runes) > maxDetail {
		e.Detail = string(runes[:maxDetail]) + "…"
	}
	return e
}

// asOutcome gives an error an outcome for the agent, and keeps its text for the owner.
func asOutcome(err error) error {
	switch {
	case err == nil || errors.As(err, new(outcome.Outcome)):
		return err
	case errors.Is(err, ErrUnknownAgent), errors.Is(err, vault.ErrNoSecret):
		return fmt.Errorf("%w: %w", errDenied, err)
	case errors.Is(err, store.ErrLost):
		return fmt.Errorf("%w: %w", outcome.Because(outcome.GenerationStale), err)
	}
	return fmt.Errorf("%w: %w", outcome.Of(err, outcome.BackendUnavailable), err)
}
