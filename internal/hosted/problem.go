package hosted

import (
	"errors"
	"net/http"
	"strconv"

	"usher/internal/access"
	api "usher/internal/hostedapi"
	"usher/internal/outcome"
	"usher/internal/owner"
	"usher/internal/vault"
)

func problem(status int, detail string) *api.Problem {
	return &api.Problem{Type: "about:blank", Title: http.StatusText(status), Status: status, Detail: detail}
}

// statuses are the errors whose own text is the answer.
var statuses = []struct {
	err    error
	status int
}{
	{access.ErrWrongPassword, http.StatusUnauthorized},
	{access.ErrUnknownPerson, http.StatusUnauthorized},
	{access.ErrUnknownAgent, http.StatusUnauthorized},
	{access.ErrUnknownDevice, http.StatusUnauthorized},
	{access.ErrUnknownWorkload, http.StatusUnauthorized},
	{access.ErrStepUp, http.StatusUnauthorized},
	{access.ErrUnknownSession, http.StatusForbidden},
	{access.ErrNotYours, http.StatusForbidden},
	{access.ErrNoBinding, http.StatusNotFound},
	{vault.ErrNoSecret, http.StatusNotFound},
	{vault.ErrLocked, http.StatusServiceUnavailable},
}

var faults = map[owner.Fault]int{owner.Invalid: http.StatusBadRequest, owner.Missing: http.StatusNotFound, owner.Taken: http.StatusConflict}

// refuse answers with an error. What is not known to be fit for the caller goes to the log alone.
func (c *call) refuse(err error) {
	if o := outcome.Of(err, outcome.BackendUnavailable); o.Status == outcome.AwaitingApproval {
		c.send(http.StatusOK, "application/json", api.Decision{Kind: api.KindAwaiting, Reason: string(o.Reason), ApprovalID: o.ApprovalID, PollAfterMs: o.PollAfterMs})
		return
	}
	p := problemOf(err)
	if p == nil {
		if c.Context().Err() == nil {
			c.log.Error("the hosted vault cannot answer", "route", c.Pattern, "error", err)
		}
		p = problem(http.StatusServiceUnavailable, "backend_unavailable: the server's log says why")
	}
	if p.Status == http.StatusUnauthorized {
		c.w.Header().Set("WWW-Authenticate", `Bearer realm="usher"`)
	}
	if p.RetryAfterMs > 0 {
		c.w.Header().Set("Retry-After", strconv.FormatInt(p.RetryAfterMs/1000+1, 10))
	}
	c.send(p.Status, "application/problem+json", p)
}

func problemOf(err error) *api.Problem {
	if p, ok := errors.AsType[*api.Problem](err); ok {
		return p
	}
	if m, ok := errors.AsType[owner.Mistake](err); ok {
		return problem(faults[m.Fault], m.Error())
	}
	if guesses, ok := errors.AsType[access.TooManyGuesses](err); ok {
		p := problem(http.StatusTooManyRequests, guesses.Error())
		p.RetryAfterMs = guesses.Wait.Milliseconds()
		return p
	}
	for _, known := range statuses {
		if errors.Is(err, known.err) {
			return problem(known.status, known.err.Error())
		}
	}
	if o := outcome.Of(err, outcome.BackendUnavailable); o.Status == outcome.Denied || o.Status == outcome.Rejected {
		p := problem(http.StatusForbidden, string(o.Reason))
		p.RetryAfterMs = o.RetryAfterMs
		return p
	}
	return nil
}
