package session

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"usher/internal/access"
	"usher/internal/outcome"
	"usher/internal/probe"
	"usher/internal/site"
	"usher/internal/vault"
)

const (
	// LargestBody is the limit on a request's body, and where an answer's is cut.
	LargestBody   = 10 << 20
	requestLimit  = 2 * time.Minute
	mostRedirects = 10
)

// Response is the result of a call that may have been an HTTP request.
type Response struct {
	outcome.Outcome
	// The rest is set only if the site answered.
	HTTPStatus int
	Header     http.Header
	Body       []byte
	Truncated  bool
}

// Request calls a site as its signed-in user, or with its key.
func (m *Manager) Request(ctx context.Context, agent *access.Agent, id string, r Request) Response {
	var response Response
	// A path or a query may hold anything, so the audit log gets only the method.
	result := m.call(ctx, access.Request{Agent: agent, Action: access.HTTPRequest, ID: id, Detail: r.method}, func(p *access.Permit) (outcome.Outcome, error) {
		if r.forbidden {
			return outcome.Outcome{}, errHeader
		}
		send := m.withSession
		if p.Inject() != nil {
			send = m.withKey
		}
		var err error
		response, err = send(ctx, p, r)
		return outcome.Outcome{Status: outcome.OK, URL: response.URL}, err
	})
	m.remember(agent, access.HTTPRequest, id, result, func(ctx context.Context) Response { return m.Request(ctx, agent, id, r) })
	if result.Status != outcome.OK {
		return Response{Outcome: result}
	}
	response.Outcome = result
	return response
}

var errOffSite = outcome.Because(outcome.OriginNotAllowed)

// withSession sends a request with the agent's copy of the session, and reconnects if that is dead.
func (m *Manager) withSession(ctx context.Context, p *access.Permit, r Request) (Response, error) {
	l := m.line(p)
	own, err := l.current(p)
	if err != nil {
		return Response{}, err
	}
	fresh, checked := false, own == nil
	if own == nil {
		// An address that could not be the site's must not cost a sign-in.
		if r.url.IsAbs() && !mayBeApp(p, r.url) {
			return Response{}, errOffSite
		}
		if own, fresh, err = m.reconnect(ctx, p, l, nil); err != nil {
			return Response{}, err
		}
	}
	if own.exclusive() {
		l.turn.Lock()
		defer l.turn.Unlock()
		if own, err = l.current(p); err != nil {
			return Response{}, err
		}
	}
	if _, err := r.resolve(&p.Site, own.Landing, own.Hosts); err != nil {
		return Response{}, err
	}
	// A request that may take effect is never sent twice, so the session is checked first.
	if !r.safe() && !checked {
		verdict, err := m.checkLine(ctx, p, l, own)
		if err == nil && verdict == probe.Dead {
			_, fresh, err = m.reconnect(ctx, p, l, own)
		}
		if err != nil {
			return Response{}, err
		}
	}
	for retried := false; ; retried = true {
		wasPlain := !l.viaBrowser.Load()
		response, own, verdict, err := m.exchange(ctx, p, l, r)
		switch {
		case err != nil:
			return Response{}, err
		case verdict == probe.Alive && wasPlain && l.viaBrowser.Load() && r.safe():
			continue // what refused it was a bot check
		case verdict == probe.Alive:
			return response, nil
		case fresh && verdict == probe.Dead && r.safe():
			return Response{}, cmp.Or(p.DeadOnFirstUse(ctx), fmt.Errorf("%w: the new session was dead at its first use", outcome.Because(outcome.NoSuccessSignal)))
		case retried || !r.safe():
			return response, nil
		}
		if _, fresh, err = m.reconnect(ctx, p, l, own); err != nil {
			return Response{}, err
		}
	}
}

func mayBeApp(p *access.Permit, u *url.URL) bool {
	if stored, _ := load[record](p, vault.Session, false); stored != nil && stored.Hosts.Match(u) { // an error comes up again at once
		return true
	}
	return p.Site.Apps().Match(u)
}

// checkLine probes with the agent's copy. Without a probe it cannot tell.
func (m *Manager) checkLine(ctx context.Context, p *access.Permit, l *line, own *record) (probe.Verdict, error) {
	if own.Probe.Address(&p.Site) == "" {
		return probe.Unclear, nil
	}
	state := own.State
	verdict, err := m.check(ctx, p, own, &state)
	return verdict, cmp.Or(err, m.keep(ctx, p, l, own, state))
}

// exchange sends a request once. The verdict is Alive unless the answer was a dead session's.
func (m *Manager) exchange(ctx context.Context, p *access.Permit, l *line, r Request) (Response, *record, probe.Verdict, error) {
	own, err := l.current(p)
	if err != nil {
		return Response{}, nil, probe.Down, err
	}
	first, err := r.resolve(&p.Site, own.Landing, own.Hosts)
	if err != nil {
		return Response{}, nil, probe.Down, err
	}
	state, doubted := own.State, false
	mask := maskCookies(state.Cookies)
	answer, at, err := follow(ctx, first, &p.Site, own.Hosts, func(ctx context.Context, hop *probe.Request) (*probe.Response, error) {
		probe.Authorise(hop, own.Probe.Tokens, &state)
		answer, err := l.client(own).Do(ctx, hop, &state)
		doubted = doubted || err == nil && own.Probe.Doubts(&p.Site, hop.URL, answer)
		return answer, err
	})
	if err := cmp.Or(m.keep(ctx, p, l, own, state), err); err != nil {
		return Response{}, nil, probe.Down, err
	}
	response := reveal(answer, at, slices.Concat(mask, maskCookies(state.Cookies)))
	if !doubted {
		return response, own, probe.Alive, nil
	}
	// The probe has the last word, with the cookies as they are now.
	now := *own
	now.State = state
	verdict, err := m.checkLine(ctx, p, l, &now)
	if err != nil || verdict == probe.Unclear && answer.Status != http.StatusUnauthorized && !probe.Summarise(at, answer, "").Form {
		verdict = probe.Alive // the agent gets the answer that there is
	}
	return response, own, verdict, nil
}

// follow sends a request, and follows redirects for as long as they stay on the hosts.
func follow(ctx context.Context, r *probe.Request, s *site.Site, hosts site.Hosts,
	send func(context.Context, *probe.Request) (*probe.Response, error),
) (*probe.Response, *url.URL, error) {
	limited, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	for hops := 0; ; hops++ {
		hop := *r
		hop.Header = r.Header.Clone()
		answer, err := send(limited, &hop)
		if err != nil && limited.Err() != nil {
			return nil, nil, context.Cause(limited)
		}
		if err != nil {
			return nil, nil, unreachable(err)
		}
		location := answer.Header.Get("Location")
		next, err := r.URL.Parse(location)
		moved := slices.Contains([]int{301, 302, 303, 307, 308}, answer.Status) && location != "" && err == nil
		if !moved || hops == mostRedirects || next.User != nil || !hosts.Match(next) || !s.Secure(next) {
			return answer, r.URL, nil
		}
		r.URL = next
		if answer.Status == http.StatusSeeOther && r.Method != http.MethodHead || answer.Status < http.StatusSeeOther && r.Method == http.MethodPost {
			r.Method, r.Body = http.MethodGet, nil
			r.Header.Del("Content-Type")
		}
	}
}
