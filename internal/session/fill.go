package session

import (
	"context"
	"net/url"
	"slices"

	"usher/internal/access"
	"usher/internal/outcome"
	"usher/internal/page"
	"usher/internal/probe"
	"usher/internal/scope"
	"usher/internal/vault"
	"usher/internal/view"
)

// Fill signs one of an agent's contexts in to a site. A nil context is its default one.
func (m *Manager) Fill(ctx context.Context, agent *access.Agent, into *scope.Context, siteID string) outcome.Outcome {
	again := func(ctx context.Context) Response { return Response{Outcome: m.Fill(ctx, agent, into, siteID)} }
	result := m.call(ctx, access.Request{Agent: agent, Action: access.SignIn, ID: siteID}, func(p *access.Permit) (outcome.Outcome, error) {
		r, err := m.fill(ctx, p, into, nil)
		if err != nil {
			return outcome.Outcome{}, err
		}
		return outcome.Outcome{Status: outcome.Filled, BindingID: p.Site.ID, Username: p.Holder.Username, URL: r.Landing}, nil
	})
	m.remember(agent, access.SignIn, siteID, result, again)
	return result
}

// fill gives a context a live session. fresh, if it is not nil, has only just been proved.
func (m *Manager) fill(ctx context.Context, p *access.Permit, into *scope.Context, fresh *record) (*record, error) {
	if !p.MayHandOver() {
		return nil, outcome.Because(outcome.PolicyDenied)
	}
	target := m.openTarget(ctx, p, into)
	stored, err := load[record](p, vault.Session, false)
	if err != nil {
		return nil, err
	}
	if stored != nil && stored.proved() && fresh == nil {
		c, err := target()
		if err != nil {
			return nil, err
		}
		if alive, err := m.ownIsAlive(ctx, p, c, stored); alive || err != nil {
			return stored, err
		}
	}
	r, _, err := m.live(ctx, p, fresh)
	if err != nil {
		return nil, err
	}
	c, err := target()
	if err != nil {
		return nil, err
	}
	if err := p.HandOver(ctx, r.Hosts); err != nil {
		return nil, err
	}
	if err := c.Install(ctx, scope.Holding{Site: p.Site.ID, Version: r.Version, Hosts: r.Hosts}, r.State); err != nil {
		return nil, err
	}
	// A logout that ran during the hand-over found nothing to take back.
	if err := p.Check(ctx); err != nil {
		_ = c.Forget(context.WithoutCancel(ctx), r.Hosts) // it fails only if the context has gone
		return nil, err
	}
	return r, nil
}

// openTarget starts opening the agent's context, so that it is ready when the sign-in is.
func (m *Manager) openTarget(ctx context.Context, p *access.Permit, into *scope.Context) func() (*scope.Context, error) {
	if into != nil {
		return func() (*scope.Context, error) { return into, nil }
	}
	open := func() (*scope.Context, error) {
		s, err := m.Scopes.For(ctx, p.Agent.ID)
		if err != nil {
			return nil, err
		}
		return s.Default(ctx)
	}
	go open() //nolint:errcheck // The second call reports it.
	return open
}

// ownIsAlive checks what a context holds for the site.
func (m *Manager) ownIsAlive(ctx context.Context, p *access.Permit, c *scope.Context, stored *record) (alive bool, err error) {
	held := holdingOf(c, p.Site.ID)
	if held.Version == "" {
		return false, nil
	}
	if err := p.Check(ctx); err != nil {
		return false, err
	}
	verdict := probe.Unclear
	if stored.Probe.Address(&p.Site) != "" {
		state, err := c.Read(ctx, held.Hosts, len(stored.Probe.Tokens) > 0)
		if err != nil {
			return false, err
		}
		if verdict, err = m.checkCopy(ctx, p, c, stored, state); err != nil {
			return false, err
		}
		if held.Version == stored.Version && verdict == probe.Alive && probe.Rotated(stored.State, state) {
			return true, m.markRotating(ctx, p, stored)
		}
	}
	// An app whose token has run out may renew it when its page loads.
	if verdict == probe.Unclear || verdict == probe.Dead && stored.exclusive() && len(stored.Probe.Tokens) > 0 {
		if verdict, err = visit(ctx, p, c, stored); err != nil {
			return false, unreachable(err)
		}
	}
	return verdict == probe.Alive, nil
}

// checkCopy probes with a context's state, and gives the context the cookies that the site sets.
func (m *Manager) checkCopy(ctx context.Context, p *access.Permit, c *scope.Context, stored *record, state page.State) (probe.Verdict, error) {
	before := state.Cookies
	verdict, err := m.check(ctx, p, stored, &state)
	if err != nil {
		return verdict, err
	}
	return verdict, page.WriteCookies(ctx, c.Context, probe.Changes(before, state.Cookies))
}

func holdingOf(c *scope.Context, siteID string) scope.Holding {
	all := c.Holdings()
	if at := slices.IndexFunc(all, func(h scope.Holding) bool { return h.Site == siteID }); at >= 0 {
		return all[at]
	}
	return scope.Holding{}
}

// visit looks at the site in the agent's own context, since nothing from there may enter the clean room.
func visit(ctx context.Context, p *access.Permit, c *scope.Context, stored *record) (probe.Verdict, error) {
	ctx, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	own, err := c.Read(ctx, stored.Hosts, true)
	if err != nil {
		return probe.Down, err
	}
	tab, err := c.PrivateTab(ctx)
	if err != nil {
		return probe.Down, err
	}
	defer tab.Close(context.WithoutCancel(ctx))
	driven, err := page.Attach(ctx, c.Browser.Root, tab.ID, page.Options{Script: view.Script})
	if err != nil {
		return probe.Down, err
	}
	driven.SeedSession(own)
	return stored.Probe.Page.Visit(ctx, driven, &p.Holder, stored.Hosts)
}

// OnTheWay signs a context in before it goes to an address on a granted site.
// The zero Outcome means that there is nothing to do. If several sites match and
// the context holds none of them, it returns their ids and picks neither.
func (m *Manager) OnTheWay(ctx context.Context, agent *access.Agent, into *scope.Context, u *url.URL) (outcome.Outcome, []string) {
	grants, err := m.Access.Grants(agent.ID)
	if err != nil {
		return m.answer(err), nil
	}
	var matches []string
	for _, g := range grants {
		held := holdingOf(into, g.ID)
		if g.Capture || g.Site.Inject != nil || !g.Site.Apps().Match(u) && !held.Hosts.Match(u) {
			continue
		}
		if held.Version != "" {
			matches = []string{g.ID}
			break
		}
		if state, err := m.Access.StateOf(ctx, g); err == nil && state != access.StateNoAccount {
			matches = append(matches, g.ID)
		}
	}
	if len(matches) != 1 {
		return outcome.Outcome{}, matches
	}
	before := holdingOf(into, matches[0]).Version
	result := m.Fill(ctx, agent, into, matches[0])
	if result.Status == outcome.Filled && before == holdingOf(into, matches[0]).Version {
		return outcome.Outcome{}, nil
	}
	return result, nil
}
