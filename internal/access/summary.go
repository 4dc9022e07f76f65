package access

import (
	"context"
	"errors"
	"slices"

	"usher/internal/outcome"
	"usher/internal/vault"
)

// The states of a site or a capture.
const (
	StateSignedIn  = "signed_in" // a session is stored; the site may have ended it since
	StateSignedOut = "signed_out"
	StateNoAccount = "not_registered"
	StateNoSecret  = "no_password"
	StateCooldown  = "cooldown"
	StateRejected  = "rejected"
	StateCaptured  = "captured"
	StateNoKey     = "not_captured"
)

// StateOf sums a grant up in a word that is fit for its agent.
func (a *Access) StateOf(ctx context.Context, g Grant) (string, error) {
	if !g.Capture {
		return a.siteState(ctx, g.entry, func(vault.Row) bool { return true })
	}
	if has, err := a.has(a.Vault.DB, g.entry, vault.CaptureSlot(g.ID)); has || err != nil {
		return StateCaptured, err
	}
	return StateNoKey, nil
}

// StatesOf is StateOf for each of one agent's grants.
func (a *Access) StatesOf(ctx context.Context, grants []Grant) ([]string, error) {
	entries := make([]*vault.Entry, len(grants))
	for i, g := range grants {
		entries[i] = g.entry
	}
	states, err := a.SiteStates(ctx, entries)
	for i, g := range grants {
		if g.Capture && err == nil {
			states[i], err = a.StateOf(ctx, g)
		}
	}
	return states, err
}

// SiteStates sums up each of one person's sites. It contacts no site and runs no password manager.
func (a *Access) SiteStates(ctx context.Context, entries []*vault.Entry) ([]string, error) {
	if len(entries) == 0 {
		return nil, nil
	}
	// Most sites of a large vault have never been used, which one query shows for all.
	used, err := vault.Names(a.Vault.DB, entries[0].Person, string(vault.Session), kindBudget)
	states := make([]string, len(entries))
	for i := 0; i < len(entries) && err == nil; i++ {
		states[i], err = a.siteState(ctx, entries[i], func(row vault.Row) bool { return used[row] })
	}
	return states, err
}

// siteState skips the look-up of a record that mayExist rules out.
func (a *Access) siteState(ctx context.Context, e *vault.Entry, mayExist func(vault.Row) bool) (state string, err error) {
	db, holder := a.Vault.DB, e
	if session := vault.BlobRow(e, vault.Session, ""); mayExist(session) {
		if stored, err := vault.Any(db, session); stored || err != nil {
			return StateSignedIn, err
		}
	}
	if e.Site.Via != "" {
		if holder, err = a.Vault.Site(db, e.Person, e.Site.Via); holder == nil {
			return StateNoSecret, err
		}
	}
	if row, err := a.budgetRow(holder); err != nil || mayExist(row) {
		if state, err := a.blocked(ctx, e, holder); state != "" || err != nil {
			return state, err
		}
	}
	slots, err := a.Backend.Slots(db, holder)
	switch {
	case slices.ContainsFunc(slots, func(slot string) bool { return slot != vault.SlotPending }):
		return StateSignedOut, err
	case e.Site.Signup != nil:
		return StateNoAccount, err
	}
	return StateNoSecret, err
}

// blocked returns the state that stops a new sign-in, or "".
func (a *Access) blocked(ctx context.Context, e, holder *vault.Entry) (string, error) {
	b, err := a.budget(a.Vault.DB, holder)
	if err != nil {
		return "", err
	}
	rejected, err := a.rejects(b, holder.Site, a.storedOnly(ctx, holder))
	if errors.Is(err, vault.ErrUnseen) {
		var last *Last
		last, err = vault.Load[Last](a.Vault, a.Vault.DB, vault.BlobRow(e, vault.Status, ""))
		rejected = last != nil && last.Reason == outcome.WrongCredentials
	}
	switch {
	case rejected || b.Locked:
		return StateRejected, err
	case b.refusal(holder.Site.Attempts) != nil:
		return StateCooldown, err
	}
	return "", err
}
