package access

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"usher/internal/hostedapi"
	"usher/internal/secret"
	"usher/internal/site"
	"usher/internal/vault"
)

// AwaitPolicy returns the policy of the bridge that find returns, once its version is not unless, or after
// [hostedapi.LongestWait]. Find is called after each change, so that a revocation ends the wait.
func (a *Access) AwaitPolicy(ctx context.Context, unless string, find func() (*Bridge, error)) (policy hostedapi.Policy, err error) {
	limited, cancel := context.WithTimeout(ctx, hostedapi.LongestWait)
	defer cancel()
	err = a.until(limited, watchPoll, func() (bool, error) {
		b, err := find()
		if err == nil {
			policy, err = b.policy()
		}
		return policy.Version != unless, err
	})
	if errors.Is(err, context.DeadlineExceeded) {
		err = nil
	}
	return policy, err
}

func (b *Bridge) policy() (hostedapi.Policy, error) {
	policy := hostedapi.Policy{Agent: b.agent.Name, OnlyHosts: b.agent.OnlyHosts.Strings(), Allow: b.agent.Allow.Strings()}
	listed := map[string]int{}
	for _, id := range b.agent.Sites {
		p, err := b.access.foresee(Request{Agent: b.agent, Action: HTTPRequest, ID: id})
		unapproved := errors.Is(err, errUnapproved)
		if errors.Is(err, errDenied) {
			continue
		} else if err != nil && !unapproved {
			return policy, err
		}
		bound, err := b.binding(p.Site.ID)
		if err != nil {
			return policy, err
		} else if bound == nil {
			continue
		}
		for _, e := range []*vault.Entry{p.holder, p.entry} {
			if _, ok := listed[e.Site.ID]; !ok {
				s, err := b.access.boundSite(e)
				if err != nil {
					return policy, err
				}
				listed[e.Site.ID], policy.Sites = len(policy.Sites), append(policy.Sites, s)
			}
		}
		own := &policy.Sites[listed[p.Site.ID]]
		own.BindingID, own.Unapproved = bound.ID, own.Unapproved || unapproved && p.Capture == nil
		policy.Grants = append(policy.Grants, id)
	}
	text, err := json.Marshal(policy)
	policy.Version = HashToken(string(text))
	return policy, err
}

func (a *Access) boundSite(e *vault.Entry) (hostedapi.BoundSite, error) {
	s := e.Site
	s.Secrets = nil // a command's arguments stay here
	text, err := json.Marshal(s)
	slots, slotsErr := a.remoteSlots(e)
	return hostedapi.BoundSite{Site: text, Slots: slots, Epoch: e.Epoch}, cmp.Or(err, slotsErr)
}

// remoteSlots leaves out the passkey, which never leaves the server.
func (a *Access) remoteSlots(e *vault.Entry) ([]string, error) {
	slots, err := a.Backend.Slots(a.Vault.DB, e)
	return slices.DeleteFunc(slots, func(slot string) bool { return slot == vault.SlotPasskey }), err
}

// Agree authorises and audits a use, also one that needs no secret because the bridge has a session.
func (b *Bridge) Agree(ctx context.Context, use hostedapi.Use) (hostedapi.Decision, error) {
	agreed := hostedapi.Decision{Kind: hostedapi.KindAgreed, Slots: map[string][]string{}}
	if b.bearer.Agent == nil {
		return agreed, ErrNotYours
	}
	p, _, err := b.authorize(ctx, use)
	if err != nil {
		return agreed, err
	}
	for _, e := range slices.Compact([]*vault.Entry{p.entry, p.holder}) {
		if agreed.Slots[e.Site.ID], err = b.access.remoteSlots(e); err != nil {
			return agreed, err
		}
	}
	return agreed, p.Check(ctx)
}

// Await is [Access.Await] for the bridge's agent.
func (b *Bridge) Await(ctx context.Context, w hostedapi.Await) (hostedapi.Decision, error) {
	if b.bearer.Agent == nil {
		return hostedapi.Decision{}, ErrNotYours
	}
	wait := time.Duration(min(max(w.WaitMs, 0), hostedapi.LongestWait.Milliseconds())) * time.Millisecond
	req, err := b.access.Await(ctx, b.agent, w.ApprovalID, wait)
	return hostedapi.Decision{Kind: hostedapi.KindAgreed, Use: &hostedapi.Use{Action: string(req.Action), ID: req.ID}}, err
}

// Keep stores what a sign-up or a capture on the bridge has made, under the rules of a run here: nothing is
// overwritten. A site's password can only be its pending one, so the value given for it is not used.
func (b *Bridge) Keep(ctx context.Context, siteID, slot string, value secret.Value) error {
	if b.bearer.Agent != nil {
		return ErrNotYours
	}
	use := hostedapi.Use{Action: string(SignUp), ID: siteID, Unattended: true}
	var keep func(*Run) error
	switch capture, isCapture := strings.CutPrefix(slot, vault.CaptureSlot("")); {
	case isCapture:
		use.Action, use.ID, keep = string(Capture), capture, func(r *Run) error { return r.StoreKey(value) }
	case slot == site.SlotPassword:
		use.Action, keep = string(SignIn), (*Run).Promote
	case slot != vault.SlotPending:
		return errDenied
	case value.IsZero():
		keep = (*Run).Discard
	default:
		keep = func(r *Run) error { return r.SetPending(value) }
	}
	p, _, err := b.authorize(ctx, use)
	if err != nil {
		return err
	}
	run, err := p.Hold(ctx)
	if err != nil {
		return err
	}
	if err = keep(run); errors.Is(err, ErrOccupied) && p.Capture != nil {
		// A bridge that got no answer sends its key again.
		if stored, _ := b.access.Vault.Secret(b.access.Vault.DB, p.entry, slot); stored.Equal(value) {
			err = nil
		}
	}
	b.access.Note(b.event("bridge_store", use.ID, slot+" ", err))
	return cmp.Or(err, run.End(Result{}))
}
