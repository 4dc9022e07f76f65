package access

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"usher/internal/outcome"
	"usher/internal/secret"
	"usher/internal/site"
	"usher/internal/store"
	"usher/internal/vault"
)

// Permit is leave for one action. Each method that yields or stores something
// decides the request again first, so a revocation or a change of policy stops
// a call that is under way. Every error carries an outcome.
type Permit struct {
	Agent *Agent // nil for the person
	Site  site.Site
	// Holder is the site whose user name, secrets, hosts and budget a sign-in
	// uses: the provider if Site has `via`, and otherwise Site itself.
	Holder  site.Site
	Capture *site.Capture // set if the request named one

	access        *Access
	request       Request
	entry, holder *vault.Entry
	version       string
	recorded      atomic.Bool
}

// Generation changes when the policy does or stored sessions are dropped. What
// was cached under another generation is stale.
func (p *Permit) Generation() string { return p.version + p.entry.Epoch + p.holder.Epoch }

// Account names the account whose attempts a sign-in spends.
func (p *Permit) Account() string { return p.Holder.Account() }

func (p *Permit) agentID() string {
	if p.Agent == nil {
		return ""
	}
	return p.Agent.ID
}

// recheck decides the request again.
func (p *Permit) recheck(s source) error {
	now, err := s.decide(p.request)
	switch {
	case errors.Is(err, errUnapproved) && now.version == p.version:
		return outcome.Because(outcome.SessionExpired)
	case err != nil && !errors.Is(err, errUnapproved):
		return err
	case p.entry != nil && now.Generation() != p.Generation():
		return outcome.Because(outcome.GenerationStale)
	}
	return nil
}

// commit runs f in one write with a fresh decision and, the first time, the row that allows the action.
func (p *Permit) commit(ctx context.Context, f func(*store.Tx) error) error {
	err := p.access.Audited(ctx, func(tx *store.Tx) error {
		if err := p.recheck(p.access.within(tx)); err != nil {
			return err
		}
		if !p.recorded.Load() {
			if err := p.access.Backend.Audit(tx, p.request.event(outcome.Outcome{Status: "allowed"})); err != nil {
				return err
			}
		}
		return f(tx)
	})
	if err == nil {
		p.recorded.Store(true)
	}
	return asOutcome(err)
}

func (p *Permit) record(ctx context.Context) error {
	return p.commit(ctx, func(*store.Tx) error { return nil })
}

// Check returns nil if the permit still holds and its audit row is durable.
func (p *Permit) Check(ctx context.Context) error {
	if !p.recorded.Load() {
		return p.record(ctx)
	}
	return asOutcome(p.access.cached(p.recheck))
}

// Done audits the action's result, which is an outcome, another error, or nil
// for ok. If it fails, tell the agent its error in place of the result.
func (p *Permit) Done(ctx context.Context, result error) error {
	o := outcome.Outcome{Status: outcome.OK}
	if result != nil {
		o = outcome.Of(result, outcome.BrowserError)
	}
	event := p.request.event(o)
	if p.recorded.Load() || o.Reason != "" {
		p.access.Note(event)
		return nil
	}
	p.recorded.Store(true) // the result's own row says that it was allowed
	return p.commit(ctx, func(tx *store.Tx) error { return p.access.Backend.Audit(tx, event) })
}

// Blob is opaque data that is kept, sealed, with a site.
type Blob struct {
	Kind vault.BlobKind
	Own  bool   // the calling agent's copy, not the one that all share
	Data []byte // nil removes it
}

func (p *Permit) row(kind vault.BlobKind, own bool) vault.Row {
	e, agent := p.entry, ""
	if kind.OnProvider() {
		e = p.holder
	}
	if own {
		agent = p.agentID()
	}
	return vault.BlobRow(e, kind, agent)
}

// Load returns the shared blob of a kind, or the agent's own, or nil. Nothing
// in it may reach the agent before [Permit.HandOver] has succeeded.
func (p *Permit) Load(kind vault.BlobKind, own bool) ([]byte, error) {
	data, err := p.access.Vault.Get(p.access.Vault.DB, p.row(kind, own))
	if err == nil {
		err = p.access.cached(p.recheck) // after the read, so that a logout cannot slip between
	}
	if err != nil {
		return nil, asOutcome(err)
	}
	return data, nil
}

// Save stores blobs, durably and together.
func (p *Permit) Save(ctx context.Context, blobs ...Blob) error {
	return p.commit(ctx, func(tx *store.Tx) error { return p.save(tx, blobs) })
}

func (p *Permit) save(tx *store.Tx, blobs []Blob) error {
	for _, b := range blobs {
		if err := p.access.Vault.Put(tx, p.row(b.Kind, b.Own), b.Data); err != nil {
			return err
		}
	}
	return nil
}

// MayHandOver reports whether the site's session may be put in the agent's browser.
// A capture's permit signs in only inside the clean room.
func (p *Permit) MayHandOver() bool { return p.Agent != nil && p.Capture == nil }

// HandOver must succeed before the state of these hosts goes into the agent's
// browser. It remembers them, so that a logout knows what to take back.
func (p *Permit) HandOver(ctx context.Context, hosts site.Hosts) error {
	if !p.MayHandOver() {
		return errDenied
	}
	v, row := p.access.Vault, p.row(vault.Handed, true)
	before, err := loadHosts(v, v.DB, row)
	if err != nil {
		return asOutcome(err)
	}
	// A logout takes back the policy's own hosts in any case.
	if known := before.With(p.Site.Apps()...); len(known.With(hosts...)) == len(known) {
		return p.Check(ctx)
	}
	return p.commit(ctx, func(tx *store.Tx) error { return v.Save(tx, row, before.With(hosts...)) })
}

// Has reports whether the holder's slot has a value or a command, without reading it.
func (p *Permit) Has(slot string) (bool, error) {
	return p.access.has(p.access.Vault.DB, p.holder, slot)
}

func (a *Access) has(r store.Reader, e *vault.Entry, slot string) (bool, error) {
	slots, err := a.Backend.Slots(r, e)
	return slices.Contains(slots, slot), asOutcome(err)
}

// Inject says how this site or capture puts its key into a request. It is nil if it has none.
func (p *Permit) Inject() *site.Inject {
	if p.Capture != nil {
		return p.Capture.Inject
	}
	return p.Site.Inject
}

// Key returns the key that [Permit.Inject] describes. Only an HTTPRequest permit
// has one, and this is the only way to a captured key.
func (p *Permit) Key(ctx context.Context) (secret.Value, error) {
	if p.request.Action != HTTPRequest || p.Inject() == nil {
		return secret.Value{}, errDenied
	}
	slot := p.Inject().Slot
	if p.Capture != nil {
		slot = vault.CaptureSlot(p.Capture.ID)
	}
	return p.read(ctx, p.entry, slot, nil)
}

func (p *Permit) useOf(e *vault.Entry, seen *vault.Sighting) vault.Use {
	return vault.Use{Agent: p.agentID(), Action: string(p.request.Action), ID: p.request.ID, Entry: e, Seen: seen}
}

// read checks the permit after reading too, since a password manager can take its time.
func (p *Permit) read(ctx context.Context, e *vault.Entry, slot string, seen *vault.Sighting) (secret.Value, error) {
	if err := p.Check(ctx); err != nil {
		return secret.Value{}, err
	}
	value, err := p.access.Backend.Secret(ctx, p.useOf(e, seen), slot)
	if err := p.Check(ctx); err != nil {
		return secret.Value{}, err
	}
	if errors.Is(err, vault.ErrNoSecret) {
		err = fmt.Errorf("%w: %s has no %s", err, e.Site.ID, slot)
	}
	return value, asOutcome(err)
}

// Captured reports whether the capture's key is stored already.
func (p *Permit) Captured() (bool, error) {
	if p.Capture == nil {
		return false, errDenied
	}
	return p.access.has(p.access.Vault.DB, p.entry, vault.CaptureSlot(p.Capture.ID))
}

// Mailbox returns the person's mailbox settings, or an error that is [vault.ErrNoSecret].
func (p *Permit) Mailbox(ctx context.Context) (secret.Value, error) {
	if err := p.Check(ctx); err != nil {
		return secret.Value{}, err
	}
	settings, err := p.access.Vault.Mailbox(p.access.Vault.DB, p.request.Person)
	return settings, asOutcome(err)
}
