package access

import (
	"context"
	"crypto/rand"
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

// ApprovalTime is how long a request waits for a person, and how long a yes
// lasts under `approval: always`.
const ApprovalTime = 15 * time.Minute

// pollAfter is the hint for an agent that polls instead of waiting.
const pollAfter = 2 * time.Second

// State is where an approval stands.
type State string

// The states.
const (
	Pending  State = "pending"
	Approved State = "approved"
	Denied   State = "denied"
	Lapsed   State = "lapsed"  // a yes has run out, and the session has been taken back
	Settled  State = "settled" // a paused run has ended, with Result
)

// Approval is a question to a person: may this agent use this site, or will
// they help a run that has paused. Approvals are shared: never change one.
type Approval struct {
	ID      string          `json:"id"`
	Person  string          `json:"person"`
	AgentID string          `json:"agent_id"`
	Agent   string          `json:"agent"`
	Action  Action          `json:"action"`
	Site    string          `json:"site"` // or a capture's id
	Reason  outcome.Reason  `json:"reason"`
	Version string          `json:"version"` // of the policy that was asked about
	State   State           `json:"state"`
	Created time.Time       `json:"created"`
	Expires time.Time       `json:"expires,omitzero"` // zero for a yes under `approval: first`
	Result  outcome.Outcome `json:"result,omitzero"`
}

var errUnapproved = errors.New("a person has not approved this")

func (ap *Approval) expired() bool { return !ap.Expires.IsZero() && !time.Now().Before(ap.Expires) }

func (ap *Approval) row() vault.Row {
	return vault.Row{Person: ap.Person, Kind: ApprovalChanged, Name: ap.AgentID, Part: ap.ID}
}

func (ap *Approval) request() Request {
	return Request{Agent: &Agent{ID: ap.AgentID, Person: ap.Person, Name: ap.Agent}, Action: ap.Action, ID: ap.Site}
}

func awaiting(id string, reason outcome.Reason) outcome.Outcome {
	o := outcome.Because(reason)
	o.ApprovalID, o.PollAfterMs = id, pollAfter.Milliseconds()
	return o
}

// approvalRule is the stricter of the site's and its provider's, so `via` is no way round one.
func (p *Permit) approvalRule() site.Approval {
	for _, rule := range []site.Approval{site.ApprovalAlways, site.ApprovalFirst} {
		if p.Site.Approval == rule || p.Holder.Approval == rule {
			return rule
		}
	}
	return site.ApprovalNever
}

// standing returns the live approval of the permit's agent and policy in a state, or nil.
func (s source) standing(p *Permit, state State) (*Approval, error) {
	list, err := s.approvalsOf(p.Agent)
	for _, ap := range list {
		if ap.Reason == outcome.Policy && ap.Site == p.request.ID && ap.Version == p.version && ap.State == state && !ap.expired() {
			return ap, nil
		}
	}
	return nil, err
}

func (s source) approved(p *Permit) error {
	if p.Agent == nil || p.approvalRule() == site.ApprovalNever {
		return nil
	}
	if yes, err := s.standing(p, Approved); yes != nil || err != nil {
		return err
	}
	return errUnapproved
}

// ask queues a request for a person, unless it is queued or has just been approved.
func (a *Access) ask(ctx context.Context, req Request) (p *Permit, err error) {
	if a.options.Unattended {
		return nil, errDenied
	}
	var queued *Approval
	err = a.write(ctx, func(tx *store.Tx) (err error) {
		s := a.within(tx)
		if p, err = s.decide(req); !errors.Is(err, errUnapproved) {
			return err
		}
		if queued, err = s.standing(p, Pending); queued == nil && err == nil {
			queued, err = s.queue(tx, p, outcome.Policy)
		}
		return err
	})
	if err == nil && queued != nil {
		err = awaiting(queued.ID, queued.Reason)
	}
	return p, err
}

// queue adds an approval, and clears out the agent's dead ones.
func (s source) queue(tx *store.Tx, p *Permit, reason outcome.Reason) (*Approval, error) {
	list, err := s.approvalsOf(p.Agent)
	if err != nil {
		return nil, err
	}
	for _, old := range list {
		if old.State != Approved && old.expired() && time.Since(old.Expires) > time.Hour || old.Site == p.request.ID && old.Version != p.version {
			if err := s.access.Vault.Put(tx, old.row(), nil); err != nil {
				return nil, err
			}
		}
	}
	ap := &Approval{
		ID: strings.ToLower(rand.Text()[:10]), Person: p.Agent.Person, AgentID: p.Agent.ID, Agent: p.Agent.Name,
		Action: p.request.Action, Site: p.request.ID, Reason: reason, Version: p.version,
		State: Pending, Created: time.Now(), Expires: time.Now().Add(ApprovalTime),
	}
	return ap, s.access.putApproval(tx, ap)
}

func (a *Access) putApproval(tx *store.Tx, ap *Approval) error {
	if err := a.Vault.Save(tx, ap.row(), ap); err != nil {
		return err
	}
	return tx.Changed(Change{Person: ap.Person, Kind: ApprovalChanged, Name: ap.AgentID})
}

// subject returns the permit that an approval is about, or why it no longer applies.
func (s source) subject(ap *Approval) (*Permit, error) {
	p, err := s.decide(ap.request())
	switch {
	case err != nil && !errors.Is(err, errUnapproved):
		return nil, err
	case p.version != ap.Version:
		return nil, outcome.Because(outcome.GenerationStale)
	case ap.expired():
		return nil, outcome.Because(outcome.SessionExpired)
	}
	return p, nil
}

// Queue returns the approvals that wait for a person, oldest first.
func (a *Access) Queue(person string) (queue []*Approval, err error) {
	all, err := vault.LoadAll[Approval](a.Vault, a.Vault.DB, person, ApprovalChanged, "")
	if err != nil {
		return nil, err
	}
	err = a.cached(func(s source) error {
		queue = slices.DeleteFunc(all, func(ap *Approval) bool {
			_, err := s.subject(ap)
			return ap.State != Pending || err != nil
		})
		return nil
	})
	slices.SortFunc(queue, func(x, y *Approval) int { return x.Created.Compare(y.Created) })
	return queue, err
}

// Answer records a person's yes or no. A no also takes back an earlier yes. Code
// is what the person typed for a run that waits on code_needed.
func (a *Access) Answer(tx *store.Tx, person, id string, yes bool, code secret.Value) (*Approval, error) {
	all, err := vault.LoadAll[Approval](a.Vault, tx, person, ApprovalChanged, "")
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(all, func(ap *Approval) bool { return ap.ID == id })
	if i < 0 {
		return nil, fmt.Errorf("there is no approval %q; see `usher approvals list`", id)
	}
	ap := all[i]
	p, err := a.within(tx).subject(ap)
	switch {
	case err != nil:
		return nil, fmt.Errorf("approval %s has expired, or its site has changed since; the agent must ask again", id)
	case ap.State != Pending && (yes || ap.State != Approved):
		return nil, fmt.Errorf("approval %s is %s already; see `usher approvals list`", id, ap.State)
	}
	if ap.State == Approved {
		if err := a.endUse(tx, ap); err != nil {
			return nil, err
		}
	}
	if ap.State, ap.Expires = Denied, time.Now().Add(ApprovalTime); yes {
		ap.State = Approved
		if ap.Reason == outcome.Policy && p.approvalRule() == site.ApprovalFirst {
			ap.Expires = time.Time{}
		}
		if err := a.Vault.PutCode(tx, person, ap.AgentID, ap.ID, code); err != nil {
			return nil, err
		}
	}
	return ap, a.putApproval(tx, ap)
}

// Withdraw removes an agent's approvals for sites and captures that it has lost.
func (a *Access) Withdraw(tx *store.Tx, agent *Agent, ids []string) error {
	list, err := a.within(tx).approvalsOf(agent)
	if err != nil {
		return err
	}
	for _, ap := range list {
		if slices.Contains(ids, ap.Site) {
			if err := a.Vault.Put(tx, ap.row(), nil); err != nil {
				return err
			}
		}
	}
	return tx.Changed(Change{Person: agent.Person, Kind: ApprovalChanged, Name: agent.ID})
}
