package access

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"time"
	"uuid"

	"usher/internal/hostedapi"
	"usher/internal/outcome"
	"usher/internal/secret"
	"usher/internal/site"
	"usher/internal/store"
	"usher/internal/vault"
)

// A grant lasts GrantLife, and a binding gives MostFills of each slot in any FillWindow.
const (
	GrantLife  = time.Minute
	MostFills  = 5
	FillWindow = 10 * time.Minute
)

// ErrNoBinding is one answer for a binding that does not exist and one that is not the agent's to use.
var ErrNoBinding = errors.New("policy_denied: there is no such binding for this agent; see `usher binding list` and `usher agent list`")

var errGrant = fmt.Errorf("%w: the grant is spent, has expired or is another session's", errDenied)

// fillGrant is leave to take one secret, once.
type fillGrant struct {
	ID         string        `json:"id"`
	Session    string        `json:"session"`
	Binding    string        `json:"binding"`
	Use        hostedapi.Use `json:"use"`
	Slot       string        `json:"slot"`   // empty for the key that a request injects
	Policy     string        `json:"policy"` // the permit's generation
	Generation int64         `json:"generation"`
	Expires    time.Time     `json:"expires"`
}

// Fill judges what a bridge has observed, and grants the secret if all is in order.
// The caller has checked that no required field is missing.
func (b *Bridge) Fill(ctx context.Context, f hostedapi.Fill) (hostedapi.Decision, error) {
	if b.bearer.Agent == nil || f.SessionID != b.session.ID {
		return hostedapi.Decision{}, ErrNotYours
	}
	a := b.access
	all, err := a.Vault.Bindings(a.Vault.DB, b.device.Person)
	i := slices.IndexFunc(all, func(x *vault.Binding) bool { return x.ID == f.BindingID })
	if i < 0 {
		return hostedapi.Decision{}, cmp.Or(err, ErrNoBinding)
	}
	use := *cmp.Or(f.Use, &hostedapi.Use{Action: string(SignIn), ID: all[i].Site})
	p, bound, err := b.authorize(ctx, use)
	if err != nil {
		return hostedapi.Decision{}, err
	}
	slot := cmp.Or(f.Slot, site.SlotPassword)
	if err := judge(p, bound, slot, f); err != nil {
		a.Note(b.event("bridge_fill", use.ID, "", err))
		return hostedapi.Decision{}, err
	}
	return b.grant(ctx, p, bound, fillGrant{Use: use, Slot: slot, Generation: *f.Generation})
}

// typed reports whether a site's slot is one that goes into a page, and not a key or a passkey.
func typed(s site.Site, slot string) bool {
	s.Inject, s.Secrets = nil, nil
	return slot == vault.SlotPending || slot != vault.SlotPasskey && slices.Contains(s.Slots(), slot)
}

// judge holds a fill to both the site's policy and the binding's.
func judge(p *Permit, bound *vault.Binding, slot string, f hostedapi.Fill) error {
	hosts := p.Site.AllHosts().With(p.Holder.AllHosts()...)
	at := func(origin string, allowed func(*url.URL) bool) bool {
		u, err := site.ParseURL(origin)
		return err == nil && allowed(u) && bound.Lists(u.Hostname())
	}
	mayShow := func(u *url.URL) bool { return hosts.Match(u) && (p.Site.Secure(u) || p.Holder.Secure(u)) }
	strange := func(name string) bool { return !hosts.MatchName(name) || !bound.Lists(name) }
	missing := func(name string) bool { return !slices.Contains(f.FieldNames, name) }
	onPath, _ := path.Match(bound.FormPath, *f.FormPath) // the pattern was checked when it was stored
	sameForm := (onPath || bound.FormPath == "") && !slices.ContainsFunc(bound.FormFields, missing)

	for _, check := range []struct {
		passes bool
		reason outcome.Reason
	}{
		{p.Capture == nil || p.request.Action == Capture, outcome.PolicyDenied}, // using a captured key takes no sign-in
		{bound.ID == f.BindingID && (typed(p.Site, slot) || typed(p.Holder, slot)), outcome.PolicyDenied},
		{*f.Generation == *f.CurrentGeneration, outcome.GenerationStale},
		{at(f.TabOrigin, mayShow), outcome.OriginNotAllowed},
		{at(f.FrameOrigin, p.Holder.MayType), outcome.FrameOriginMismatch},
		{at(f.FormActionOrigin, p.Holder.MayType), outcome.FormActionNotAllowed},
		{!slices.ContainsFunc(f.RedirectChain, strange), outcome.RedirectChainNotAllowed},
		{sameForm || slot != site.SlotPassword, outcome.FormFingerprintDrift},
	} {
		if !check.passes {
			return outcome.Because(check.reason)
		}
	}
	return nil
}

// Key grants the key that a request to a site or a capture injects.
func (b *Bridge) Key(ctx context.Context, use hostedapi.Use) (hostedapi.Decision, error) {
	if b.bearer.Agent == nil {
		return hostedapi.Decision{}, ErrNotYours
	}
	use.Action = string(HTTPRequest)
	p, bound, err := b.authorize(ctx, use)
	if err != nil {
		return hostedapi.Decision{}, err
	}
	return b.grant(ctx, p, bound, fillGrant{Use: use})
}

func (b *Bridge) grant(ctx context.Context, p *Permit, bound *vault.Binding, g fillGrant) (hostedapi.Decision, error) {
	v := b.access.Vault
	g.ID, g.Session, g.Binding, g.Policy, g.Expires = uuid.NewV4().String(), b.session.ID, bound.ID, p.Generation(), time.Now().Add(GrantLife).UTC()
	err := p.commit(ctx, func(tx *store.Tx) error {
		if err := b.pace(tx, bound, g.Slot); err != nil {
			return err
		}
		held, err := vault.LoadAll[fillGrant](v, tx, b.device.Person, kindFillGrant, b.device.ID)
		for _, old := range held {
			if time.Now().After(old.Expires) {
				err = errors.Join(err, v.Put(tx, b.row(kindFillGrant, old.ID), nil))
			}
		}
		return errors.Join(err, v.Save(tx, b.row(kindFillGrant, g.ID), g))
	})
	if err != nil {
		b.access.Note(b.event("bridge_fill", g.Use.ID, "", err))
		return hostedapi.Decision{}, err
	}
	return hostedapi.Decision{
		Kind: hostedapi.KindGrant, GrantID: g.ID, BindingID: bound.ID, LoginURL: cmp.Or(bound.LoginURL, p.Site.LoginURL), ExpiresAt: g.Expires,
	}, nil
}

// pace counts a fill against the velocity cap. The count is the site's, so a new binding does not reset it.
func (b *Bridge) pace(tx *store.Tx, bound *vault.Binding, slot string) error {
	if slot == "" {
		return nil
	}
	v, row := b.access.Vault, vault.Row{Person: b.device.Person, Kind: kindFillPace, Name: bound.Site, Part: slot}
	stored, err := vault.Load[[]time.Time](v, tx, row)
	if err != nil {
		return err
	}
	times := slices.DeleteFunc(*cmp.Or(stored, new([]time.Time)), func(at time.Time) bool { return time.Since(at) >= FillWindow })
	if len(times) >= MostFills {
		return outcome.RetryAfter(outcome.VelocityExceeded, time.Until(times[0].Add(FillWindow)))
	}
	return v.Save(tx, row, append(times, time.Now()))
}

// Consume spends a grant and returns its secret. An agent cannot. A grant that is refused is spent too.
func (b *Bridge) Consume(ctx context.Context, c hostedapi.Consume) (value secret.Value, bound *vault.Binding, err error) {
	g := &fillGrant{}
	defer func() {
		if err != nil {
			b.access.Note(b.event("bridge_consume", g.Use.ID, "", err))
		}
	}()
	if b.bearer.Agent != nil || c.SessionID != b.session.ID {
		return value, nil, ErrNotYours
	}
	if err := b.take(ctx, c.GrantID, g); err != nil {
		return value, nil, err
	}
	if *c.Generation != g.Generation {
		return value, nil, outcome.Because(outcome.GenerationStale)
	}
	g.Use.Unattended = true // a yes that has run out is not asked for again here
	p, bound, err := b.authorize(ctx, g.Use)
	if err != nil {
		return value, nil, err
	}
	if p.Generation() != g.Policy || bound.ID != g.Binding {
		return value, nil, outcome.Because(outcome.GenerationStale)
	}
	value, err = b.release(ctx, p, g.Slot)
	return value, bound, err
}

// take removes a grant into g. Of any number of racing calls, on any replicas, one succeeds.
func (b *Bridge) take(ctx context.Context, id string, g *fillGrant) error {
	if !site.ValidID(id) {
		return errGrant
	}
	return b.access.write(ctx, func(tx *store.Tx) error {
		row := b.row(kindFillGrant, id)
		found, err := vault.Load[fillGrant](b.access.Vault, tx, row)
		if found == nil || found.Session != b.session.ID || time.Now().After(found.Expires) {
			return cmp.Or(err, errGrant)
		}
		if taken, err := vault.Take(tx, row); !taken {
			return cmp.Or(err, errGrant)
		}
		*g = *found
		return nil
	})
}

// release reads a secret, and writes down that it leaves. A password costs one of the account's attempts.
func (b *Bridge) release(ctx context.Context, p *Permit, slot string) (value secret.Value, err error) {
	a := b.access
	p.recorded.Store(true) // with the grant
	if slot == "" {
		value, err = p.Key(ctx)
	} else {
		value, err = p.read(ctx, p.holder, slot, nil)
	}
	if err == nil && slot == site.SlotTOTP {
		value, err = p.nextCode(ctx, value)
	}
	if err != nil {
		return secret.Value{}, err
	}
	err = p.commit(ctx, func(tx *store.Tx) error {
		if slot == site.SlotPassword || slot == vault.SlotPending {
			if err := a.editBudget(tx, p.holder, func(budget *budget) error { return budget.charge(p.Holder.Attempts) }); err != nil {
				return err
			}
		}
		return errors.Join(b.touch(tx), a.Backend.Audit(tx, b.event("bridge_consume", p.request.ID, cmp.Or(slot, "key")+" ", nil)))
	})
	if err != nil {
		return secret.Value{}, err
	}
	return value, nil
}

func (b *budget) charge(limits site.Attempts) error {
	err := b.refusal(limits)
	b.Spent = append(b.Spent, time.Now())
	return err
}

// nextCode reserves a TOTP code that no other device has had, and waits until it is valid.
func (p *Permit) nextCode(ctx context.Context, seed secret.Value) (code secret.Value, err error) {
	if seed, err = vault.CleanTOTP(seed); err != nil {
		return code, fmt.Errorf("%w: %w", errDenied, err)
	}
	v, row := p.access.Vault, p.row(vault.TOTPStep, false)
	var start time.Time
	err = p.commit(ctx, func(tx *store.Tx) error {
		used, err := vault.Load[time.Time](v, tx, row)
		if err != nil {
			return err
		}
		if code, start, err = vault.NextCode(seed, time.Now(), used); err != nil {
			return err
		}
		if used != nil && start.Before(*used) { // another device waits for the next code already
			return outcome.RetryAfter(outcome.VelocityExceeded, time.Until(*used))
		}
		return v.Save(tx, row, start)
	})
	if err != nil {
		return secret.Value{}, err
	}
	select {
	case <-time.After(time.Until(start)):
		return code, nil
	case <-ctx.Done():
		return secret.Value{}, context.Cause(ctx)
	}
}
