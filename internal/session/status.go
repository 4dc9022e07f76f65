package session

import (
	"context"
	"sync"
	"time"

	"usher/internal/access"
	"usher/internal/outcome"
)

// LongestWait is the most that one call of Status waits.
const LongestWait = 5 * time.Minute

// waitingCall is an agent's last call on a site that had to wait for a person.
type waitingCall struct {
	repeat func(context.Context) Response
	since  time.Time

	mu     sync.Mutex
	result *Response // kept, so that asking twice does not send a request twice
}

// remember keeps a call that is waiting. Any later call of its kind replaces it,
// so one that the agent repeats by itself is not repeated again.
func (m *Manager) remember(agent *access.Agent, action access.Action, id string, result outcome.Outcome, repeat func(context.Context) Response) {
	key := lineKey{agent.ID, string(action) + " " + id}
	m.mu.Lock()
	defer m.mu.Unlock()
	if result.Status != outcome.AwaitingApproval {
		delete(m.waiting, key)
		return
	}
	// A locked vault waits on any id, so an agent could otherwise fill this.
	const mostWaiting = 1000
	for other, call := range m.waiting {
		if time.Since(call.since) > 2*access.ApprovalTime || len(m.waiting) >= mostWaiting && other.agent == agent.ID {
			delete(m.waiting, other)
		}
	}
	m.waiting[key] = &waitingCall{repeat: repeat, since: time.Now()}
}

// Status waits for a person to act on an approval, and returns the result of the call that waited for it.
func (m *Manager) Status(ctx context.Context, agent *access.Agent, approvalID string, wait time.Duration) Response {
	deadline := time.Now().Add(min(wait, LongestWait))
	request, err := m.Access.Await(ctx, agent, approvalID, time.Until(deadline))
	if err != nil && outcome.Of(err, outcome.BackendUnavailable).Status != outcome.OK {
		return Response{Outcome: m.answer(err)}
	}
	key := lineKey{agent.ID, string(request.Action) + " " + request.ID}
	m.mu.Lock()
	call := m.waiting[key]
	m.mu.Unlock()
	if call != nil {
		return m.repeat(ctx, key, call)
	}
	switch {
	case request.ID == "" || request.Action == access.HTTPRequest: // there is nothing left to repeat
		return Response{Status: outcome.OK}
	case request.Action == access.SignUp:
		return Response{Outcome: m.register(ctx, agent, nil, request.ID, err != nil)}
	case request.Action == access.Capture:
		return Response{Outcome: m.Capture(ctx, agent, request.ID)}
	}
	return Response{Outcome: m.Fill(ctx, agent, nil, request.ID)}
}

func (m *Manager) repeat(ctx context.Context, key lineKey, call *waitingCall) Response {
	call.mu.Lock()
	defer call.mu.Unlock()
	if call.result == nil {
		result := call.repeat(ctx)
		call.result = &result
		m.mu.Lock()
		if m.waiting[key] == nil && result.Status != outcome.Filled {
			m.waiting[key] = call
		}
		m.mu.Unlock()
	}
	return *call.result
}
