// Package session keeps agents signed in. It tries the cheapest thing first:
// the agent's own session, then the stored one, then the clean room, which tries
// the provider's before a password. It also calls sites for agents, and runs
// sign-ups and captures.
//
// Make one Manager. Its methods for agents return outcomes and never errors, so
// nothing from a page can pass. Who may do what is package access's affair.
package session

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/url"
	"slices"
	"sync"

	"usher/internal/access"
	"usher/internal/browser"
	"usher/internal/cleanroom"
	"usher/internal/egress"
	"usher/internal/outcome"
	"usher/internal/scope"
)

// Config is what a Manager is built from. An owner's commands need only Access and Guard.
type Config struct {
	Access *access.Access
	Guard  *egress.Guard
	// Browser says how to start the clean room's Chromium.
	Browser browser.Options
	Scopes  *scope.Registry
	// Agents is the agents' browser, through which a site that refuses other clients is called.
	Agents *browser.Keeper
	// Portal is the address that an agent passes on when a person is needed.
	Portal string
	// Unattended ends a run that needs a person, in place of pausing it.
	Unattended bool
	Log        *slog.Logger
}

// Manager is safe for concurrent use.
type Manager struct {
	Config
	room *cleanroom.Room

	// life ends at Close. Runs belong to it and not to a caller, who may go away while others wait.
	life    context.Context
	end     context.CancelFunc
	working sync.WaitGroup

	mu       sync.Mutex
	flights  map[flightKey]*flight
	lines    map[lineKey]*line
	waiting  map[lineKey]*waitingCall
	lostKeys sync.Map // from lostKey to the end of its cooldown
	// claiming makes taking a session that cannot be shared one step.
	claiming sync.Mutex
}

// New starts nothing.
func New(config Config) *Manager {
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	m := &Manager{
		Config: config, room: cleanroom.New(config.Guard, config.Browser),
		flights: map[flightKey]*flight{}, lines: map[lineKey]*line{}, waiting: map[lineKey]*waitingCall{},
	}
	m.life, m.end = context.WithCancel(context.Background())
	return m
}

// Close ends the runs in progress, settles their attempts, and stops the clean room.
func (m *Manager) Close() {
	m.mu.Lock()
	m.end()
	m.mu.Unlock()
	m.working.Wait()
	m.room.Close()
}

// spawn runs f until Close at the latest. The caller holds m.mu.
func (m *Manager) spawn(f func()) bool {
	if m.life.Err() != nil {
		return false
	}
	m.working.Go(f)
	return true
}

// Listing is a site or a capture as its agent may see it.
type Listing struct {
	ID    string `json:"id"`
	URL   string `json:"url"`
	State string `json:"state"`
}

// Sites lists what an agent has been granted. It contacts no site.
func (m *Manager) Sites(ctx context.Context, agent *access.Agent) ([]Listing, error) {
	if m.Access.Locked() {
		_, err := m.Access.Authorize(ctx, access.Request{Agent: agent, Action: access.SignIn})
		return nil, m.answer(err)
	}
	grants, err := m.Access.Grants(agent.ID)
	if err != nil {
		return nil, outcome.Of(err, outcome.BackendUnavailable)
	}
	states, err := m.Access.StatesOf(ctx, grants)
	if err != nil {
		return nil, outcome.Of(err, outcome.BackendUnavailable)
	}
	if slices.Contains(states, access.StateSignedOut) { // a sign-in is likely to follow
		m.room.Warm()
	}
	listings := make([]Listing, len(grants))
	for i, g := range grants {
		login := g.Site.URL()
		listings[i] = Listing{g.ID, (&url.URL{Scheme: login.Scheme, Host: login.Host, Path: login.Path}).String(), states[i]}
	}
	return listings, nil
}

// call authorises an agent's request, does it, and audits the result.
func (m *Manager) call(ctx context.Context, request access.Request, do func(*access.Permit) (outcome.Outcome, error)) outcome.Outcome {
	p, err := m.Access.Authorize(ctx, request)
	if err != nil {
		return m.answer(err)
	}
	result, err := do(p)
	if err != nil {
		result = m.answer(err)
		if _, plain := err.(outcome.Outcome); !plain && ctx.Err() == nil { //nolint:errorlint // Only a bare one has nothing to add.
			m.Log.Info(string(request.Action)+" failed", "agent", request.Agent.Name, "site", p.Site.ID, "reason", result.Reason, "why", err)
		}
	}
	if err := p.Done(context.WithoutCancel(ctx), result); err != nil && result.Reason == "" {
		return m.answer(err)
	}
	return result
}

// answer is what an agent is told of an error.
func (m *Manager) answer(err error) outcome.Outcome {
	o := outcome.Of(err, outcome.BrowserError)
	if _, refused := errors.AsType[*egress.Error](err); refused {
		o = outcome.Of(unreachable(err), outcome.SiteUnreachable)
	}
	switch {
	case o.Status != outcome.AwaitingApproval:
	case o.ApprovalID != "":
		o.URL = cmp.Or(o.URL, m.Portal+"/approvals") // a backend may have a portal of its own
	default: // nobody can be asked, so there is nothing to wait for
		o = outcome.Because(outcome.PolicyDenied)
	}
	return o
}
