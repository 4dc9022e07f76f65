// Package local is the backend that keeps secrets and audit in usher's own
// vault, on disk or in memory, and reads `command` slots from a password manager.
// Nobody else has to agree to a use.
package local

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"usher/internal/secret"
	"usher/internal/store"
	"usher/internal/vault"
)

type backend struct{ vault *vault.Vault }

// New returns the backend for v.
func New(v *vault.Vault) vault.Backend { return backend{v} }

func (backend) Capabilities() vault.Capabilities {
	return vault.Capabilities{Signup: true, Capture: true, Approvals: true}
}

func (backend) Agree(context.Context, vault.Use) error { return nil }

func (b backend) Secret(ctx context.Context, use vault.Use, slot string) (secret.Value, error) {
	e := use.Entry
	source, ok := e.Site.Secrets[slot]
	if !ok {
		return b.vault.Secret(b.vault.DB, e, slot)
	}
	value, err := vault.FromCommand(ctx, source.Command, source.Limit())
	if err != nil {
		return value, fmt.Errorf("the %s of %s: %w", slot, e.Site.ID, err)
	}
	return value, nil
}

func (backend) Slots(r store.Reader, e *vault.Entry) ([]string, error) {
	slots, err := vault.Slots(r, e)
	slots = slices.AppendSeq(slots, maps.Keys(e.Site.Secrets))
	slices.Sort(slots)
	return slices.Compact(slots), err
}

func (b backend) PutSecret(tx *store.Tx, e *vault.Entry, slot string, value secret.Value) error {
	return b.vault.PutSecret(tx, e, slot, value)
}

func (backend) Audit(tx *store.Tx, event store.Event) error { return tx.Log(event) }
