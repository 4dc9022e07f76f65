package session

import (
	"context"
	"errors"

	"usher/internal/access"
	"usher/internal/egress"
	"usher/internal/outcome"
	"usher/internal/secret"
	"usher/internal/site"
	"usher/internal/vault"
)

// keys gives one run its secrets. It implements cleanroom.Keys.
type keys struct {
	run   *access.Run
	guard *egress.Guard
	// pending is set once the run has been given a password that has yet to be proved.
	pending bool
}

func absentIsZero(value secret.Value, err error) (secret.Value, error) {
	if errors.Is(err, vault.ErrNoSecret) {
		return secret.Value{}, nil
	}
	return value, err
}

func (k *keys) Secret(_ context.Context, slot string, seen *vault.Sighting) (secret.Value, error) {
	if slot != site.SlotPassword {
		return absentIsZero(k.run.SecretAt(slot, seen))
	}
	value, err := k.run.SecretAt(slot, seen)
	if errors.Is(err, vault.ErrNoSecret) {
		value, err = k.run.PendingAt(seen)
		k.pending = k.pending || err == nil
	}
	if err == nil { // a sign-up or a capture's steps may submit it a second time
		err = k.run.SpendAgain()
	}
	return absentIsZero(value, err)
}

// promote makes a pending password the site's own, once it has worked.
func (k *keys) promote() error {
	if !k.pending {
		return nil
	}
	k.pending = false
	return k.run.Promote()
}

func (k *keys) Submitted() { k.run.Submitted() }

func (k *keys) Passkey(context.Context) (secret.Value, error) {
	if has, err := k.run.Has(vault.SlotPasskey); !has {
		return secret.Value{}, err
	}
	passkey, err := k.run.Secret(vault.SlotPasskey)
	if outcome.Is(err, outcome.VelocityExceeded) || outcome.Is(err, outcome.Cooldown) {
		return secret.Value{}, nil // a remembered session may still do
	}
	return passkey, err
}

func (k *keys) StorePasskey(passkey secret.Value) error { return k.run.StorePasskey(passkey) }
