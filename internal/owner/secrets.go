package owner

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"usher/internal/secret"
	"usher/internal/site"
	"usher/internal/store"
	"usher/internal/vault"
)

// SlotKey is the one slot of a capture.
const SlotKey = "key"

// CheckSlot fails if a secret could not be set in this slot of a site or a capture.
func (o *Owner) CheckSlot(id, slot string) error {
	_, _, err := o.findSlot(o.Vault.DB, id, slot, false)
	return err
}

// findSlot returns the entry and its own name for the slot. Any slot that is filled can be emptied.
func (o *Owner) findSlot(r store.Reader, id, slot string, emptying bool) (*vault.Entry, string, error) {
	entry, err := o.Vault.Find(r, o.Person, id)
	if err != nil {
		return nil, "", err
	}
	if entry == nil {
		return nil, "", errNoSite(id)
	}
	s := entry.Site
	_, command := s.Secrets[slot]
	switch {
	case s.ID != id && slot != SlotKey:
		return nil, "", fmt.Errorf("%s is a capture, whose only slot is %s", id, SlotKey)
	case s.ID != id:
		return entry, vault.CaptureSlot(id), nil
	case emptying:
	case command:
		return nil, "", fmt.Errorf("the %s of %s comes from a command; change it in your password manager, or take secrets.%s out of the site", slot, id, slot)
	case slot != site.SlotAPIKey && !slices.Contains(s.Slots(), slot):
		// The slot is not quoted: it may be the password itself, given as an argument.
		return nil, "", fmt.Errorf("%s has no such slot; use one of %s, or name it in the site's steps first", id, strings.Join(s.Slots(), ", "))
	case s.Via != "" && slot != site.SlotAPIKey && (s.Inject == nil || s.Inject.Slot != slot):
		return nil, "", fmt.Errorf("%s signs in via %s, which holds the secrets; run `usher secret set %s %s`", id, s.Via, s.Via, slot)
	}
	return entry, slot, nil
}

// SetSecret fills a slot of a site or a capture. A new value lifts the account's cooldown.
func (o *Owner) SetSecret(ctx context.Context, id, slot string, value secret.Value) error {
	if value.IsZero() {
		return fmt.Errorf("the %s is empty; type it at the prompt or pipe it to stdin", slot)
	}
	return o.Change(ctx, func(e *Edit) error {
		entry, name, err := o.findSlot(e.Tx, id, slot, false)
		if err != nil {
			return err
		}
		before, _ := o.Vault.Secret(e.Tx, entry, name) // a damaged one is replaced
		if err := e.PutSecret(entry, name, value); err != nil {
			return err
		}
		if now, _ := o.Vault.Secret(e.Tx, entry, name); !now.Equal(before) && id == entry.Site.ID {
			if err := o.Access.LiftCooldown(e.Tx, entry); err != nil {
				return err
			}
		}
		return e.Log("secret_set", id, slot)
	})
}

// RemoveSecret empties a slot of a site or a capture.
func (o *Owner) RemoveSecret(ctx context.Context, id, slot string) error {
	return o.Change(ctx, func(e *Edit) error {
		entry, name, err := o.findSlot(e.Tx, id, slot, true)
		if err != nil {
			return err
		}
		filled, err := vault.Slots(e.Tx, entry)
		if err != nil {
			return err
		}
		if !slices.Contains(filled, name) {
			return fmt.Errorf("that slot of %s is empty; see `usher site show %s`", id, entry.Site.ID)
		}
		if err := e.PutSecret(entry, name, secret.Value{}); err != nil {
			return err
		}
		return e.Log("secret_rm", id, slot)
	})
}

// PutSecret fills a slot, or empties it with the zero value. It checks a TOTP
// seed, but not the slot's name, and writes no audit row.
func (e *Edit) PutSecret(entry *vault.Entry, slot string, value secret.Value) (err error) {
	if slot == site.SlotTOTP && !value.IsZero() {
		if value, err = vault.CleanTOTP(value); err != nil {
			return err
		}
	}
	return e.owner.Access.Backend.PutSecret(e.Tx, entry, slot, value)
}
