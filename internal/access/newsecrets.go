package access

import (
	"context"
	"errors"
	"fmt"
	"time"

	"usher/internal/outcome"
	"usher/internal/secret"
	"usher/internal/site"
	"usher/internal/store"
	"usher/internal/vault"
)

// ErrOccupied means that a run would have overwritten a credential.
var ErrOccupied = errors.New("a credential is stored already")

// Pending returns the password that an earlier sign-up stored and never settled,
// to be typed now, or an error that is [vault.ErrNoSecret]. The account may
// exist: sign in with it, and Promote it if that works.
func (r *Run) Pending() (secret.Value, error) { return r.PendingAt(nil) }

// PendingAt is Pending for a place that the clean room has observed.
func (r *Run) PendingAt(seen *vault.Sighting) (secret.Value, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	value, err := r.read(r.ctx, r.holder, vault.SlotPending, seen)
	if err == nil {
		err = r.ready()
	}
	if err != nil {
		return secret.Value{}, err
	}
	r.pending = value
	return value, nil
}

// SetPending stores a new password, durably, before it is typed into a sign-up
// form. It fails with [ErrOccupied] if the site has a password, or has a pending
// one that was not discarded.
func (r *Run) SetPending(password secret.Value) error {
	if r.request.Action != SignUp || password.IsZero() {
		return errDenied
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.ready(); err != nil {
		return err
	}
	r.pending = password
	return r.commit(r.ctx, func(tx *store.Tx) error {
		if err := errors.Join(r.renew(tx), r.vacant(tx, r.holder, site.SlotPassword)); err != nil {
			return err
		}
		return r.fill(tx, r.holder, vault.SlotPending, password)
	})
}

// Promote makes the pending password the site's password.
func (r *Run) Promote() error {
	return r.keep(r.holder, func(tx *store.Tx, e *vault.Entry) error {
		password, err := r.access.Vault.Secret(tx, e, vault.SlotPending)
		if r.Witnessed() { // it is not kept here
			password, err = r.pending, nil
		}
		if err != nil {
			return err
		}
		if err := r.fill(tx, e, site.SlotPassword, password); err != nil {
			return err
		}
		return r.access.Backend.PutSecret(tx, e, vault.SlotPending, secret.Value{})
	})
}

// Discard removes the pending password. Call it only when the site has said that no account was made.
func (r *Run) Discard() error {
	return r.keep(r.holder, func(tx *store.Tx, e *vault.Entry) error {
		return errors.Join(r.renew(tx), r.access.Backend.PutSecret(tx, e, vault.SlotPending, secret.Value{}))
	})
}

// A site shows a key once, so a store that cannot be reached is asked again for keyPatience.
const (
	keyPatience = 5 * time.Minute
	keyRetry    = time.Second
)

// StoreKey seals the key that the capture read. It fails with [ErrOccupied] if there is one.
func (r *Run) StoreKey(key secret.Value) error {
	if r.request.Action != Capture || key.IsZero() {
		return errDenied
	}
	deadline := time.Now().Add(keyPatience)
	for again := false; ; again = true {
		err := r.keep(r.entry, func(tx *store.Tx, e *vault.Entry) error {
			return r.fill(tx, e, vault.CaptureSlot(r.Capture.ID), key)
		})
		if again && errors.Is(err, ErrOccupied) { // it was stored, and only the answer was lost
			return nil
		}
		stopping := errors.Is(err, store.ErrClosed) || errors.Is(context.Cause(r.ctx), context.Canceled)
		if !outcome.Is(err, outcome.BackendUnavailable) || stopping || time.Now().After(deadline) {
			return err
		}
		time.Sleep(keyRetry)
	}
}

// StorePasskey seals a passkey: a new one for the person, or for anyone the
// stored one with its counter moved on.
func (r *Run) StorePasskey(passkey secret.Value) error {
	r.mu.Lock()
	_, used := r.given[vault.SlotPasskey]
	r.mu.Unlock()
	if r.Agent != nil && !used || passkey.IsZero() {
		return errDenied
	}
	return r.keep(r.holder, func(tx *store.Tx, e *vault.Entry) error {
		return r.access.Backend.PutSecret(tx, e, vault.SlotPasskey, passkey)
	})
}

// keep stores what the site now expects. That must not be lost to a deadline or
// a revocation, so it asks only that the entry is still the same account's.
func (r *Run) keep(was *vault.Entry, f func(*store.Tx, *vault.Entry) error) error {
	return asOutcome(r.access.write(context.WithoutCancel(r.ctx), func(tx *store.Tx) error {
		e, err := r.access.Vault.Site(tx, was.Person, was.Site.ID)
		if err != nil {
			return err
		}
		if e == nil || e.Site.Account() != was.Site.Account() {
			return errDenied
		}
		return f(tx, e)
	}))
}

func (r *Run) vacant(tx *store.Tx, e *vault.Entry, slot string) error {
	taken, err := r.access.has(tx, e, slot)
	if taken {
		return fmt.Errorf("%w: %w", errDenied, ErrOccupied)
	}
	return err
}

func (r *Run) fill(tx *store.Tx, e *vault.Entry, slot string, value secret.Value) error {
	if err := r.vacant(tx, e, slot); err != nil {
		return err
	}
	return r.access.Backend.PutSecret(tx, e, slot, value)
}
