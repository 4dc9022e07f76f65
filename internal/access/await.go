package access

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"usher/internal/outcome"
	"usher/internal/secret"
	"usher/internal/site"
	"usher/internal/store"
	"usher/internal/vault"
)

// A locked vault can seal nothing, so such an approval's id is the request
// itself. It gives no authority: the request is authorised when it is made again.
const unlockPrefix = "unlock:"

func (a *Access) waitForUnlock(req Request) error {
	if a.options.Unattended {
		return fmt.Errorf("%w: %w", outcome.Because(outcome.BackendUnavailable), vault.ErrLocked)
	}
	if !site.ValidID(req.ID) {
		req.ID = ""
	}
	return awaiting(unlockPrefix+string(req.Action)+":"+req.ID, outcome.VaultLocked)
}

// Await waits up to wait for a person to act on one of the agent's approvals,
// and returns the moment they do. With no error, the call that waited can be
// made again, and the request says what it was. Otherwise the error is the
// outcome to give: still awaiting, a refusal, or a paused run's result, which
// may be a success or a further approval to wait on.
func (a *Access) Await(ctx context.Context, agent *Agent, id string, wait time.Duration) (req Request, err error) {
	if approver, ok := a.Backend.(vault.Approver); ok {
		use, err := approver.Await(ctx, id, wait)
		return Request{Agent: agent, Action: Action(use.Action), ID: use.ID}, asOutcome(err)
	}
	limited, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	waited := a.until(limited, waitPoll, func() (bool, error) {
		err = a.cached(func(s source) (err error) {
			req, err = s.status(agent.ID, id)
			return err
		})
		o, ok := errors.AsType[outcome.Outcome](err)
		return !ok || o.Status != outcome.AwaitingApproval || o.ApprovalID != id, nil
	})
	if errors.Is(waited, store.ErrClosed) {
		err = waited
	}
	return req, asOutcome(err)
}

func (s source) status(agentID, id string) (Request, error) {
	agent, err := s.agent(agentID)
	if err != nil {
		return Request{}, err
	}
	if rest, ok := strings.CutPrefix(id, unlockPrefix); ok {
		action, target, _ := strings.Cut(rest, ":")
		req := Request{Agent: agent, Action: Action(action), ID: target}
		if _, known := rules[req.Action]; !known {
			return Request{}, errDenied
		}
		if agent.Unverified {
			return req, s.access.waitForUnlock(req)
		}
		return req, nil
	}
	if agent.Unverified {
		return Request{}, awaiting(id, outcome.VaultLocked)
	}
	ap, err := s.approval(agent, id)
	if err != nil {
		return Request{}, err
	}
	req := Request{Agent: agent, Action: ap.Action, ID: ap.Site}
	switch {
	case ap.State == Settled:
		return req, ap.Result
	case ap.State == Denied:
		return req, errDenied
	case ap.State == Approved && ap.Reason == outcome.Policy:
		return req, nil
	}
	return req, awaiting(id, ap.Reason)
}

// approval returns an agent's approval if it still applies.
func (s source) approval(agent *Agent, id string) (*Approval, error) {
	list, err := s.approvalsOf(agent)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(list, func(ap *Approval) bool { return ap.ID == id })
	if i < 0 {
		return nil, errDenied
	}
	_, err = s.subject(list[i])
	return list[i], err
}

// Pause is a run's request for a person's help.
type Pause struct {
	// Outcome is what the agent is told meanwhile.
	Outcome outcome.Outcome

	permit *Permit
}

// Pause queues an approval for a run that needs a person, for a reason such as
// captcha or code_needed. An unattended server, and a person's own permit, get
// policy_denied instead. Always call Settle.
func (p *Permit) Pause(ctx context.Context, reason outcome.Reason) (*Pause, error) {
	if p.access.options.Unattended || p.Agent == nil || reason.Status() != outcome.AwaitingApproval || reason == outcome.Policy {
		return nil, errDenied
	}
	var ap *Approval
	err := p.commit(ctx, func(tx *store.Tx) (err error) {
		ap, err = p.access.within(tx).queue(tx, p, reason)
		return err
	})
	if err != nil {
		return nil, err
	}
	return &Pause{Outcome: awaiting(ap.ID, reason), permit: p}, nil
}

// Wait returns when the person approves, with the code that they typed, if any.
// It fails if they deny, or the approval expires or stops applying.
func (pause *Pause) Wait(ctx context.Context) (secret.Value, error) {
	p, id := pause.permit, pause.Outcome.ApprovalID
	err := p.access.until(ctx, waitPoll, func() (done bool, err error) {
		err = p.access.cached(func(s source) error {
			ap, err := s.approval(p.Agent, id)
			if err == nil && ap.State != Pending && ap.State != Approved {
				err = errDenied
			}
			done = err == nil && ap.State == Approved
			return err
		})
		return done, err
	})
	if err != nil {
		return secret.Value{}, asOutcome(err)
	}
	code, err := p.access.Vault.Code(p.access.Vault.DB, p.Agent.Person, p.Agent.ID, id)
	if errors.Is(err, vault.ErrNoSecret) {
		err = nil
	}
	return code, asOutcome(err)
}

// Settle takes the approval off the queue, and gives whoever awaits it the run's result.
func (pause *Pause) Settle(ctx context.Context, result outcome.Outcome) error {
	a, agent, id := pause.permit.access, pause.permit.Agent, pause.Outcome.ApprovalID
	return asOutcome(a.write(context.WithoutCancel(ctx), func(tx *store.Tx) error {
		if err := a.Vault.PutCode(tx, agent.Person, agent.ID, id, secret.Value{}); err != nil {
			return err
		}
		ap, _ := a.within(tx).approval(agent, id) // one that no longer applies is settled too
		if ap == nil {
			return nil
		}
		ap.State, ap.Result, ap.Expires = Settled, result, time.Now().Add(ApprovalTime)
		return a.putApproval(tx, ap)
	}))
}
