package access

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"usher/internal/outcome"
	"usher/internal/secret"
	"usher/internal/site"
	"usher/internal/store"
	"usher/internal/vault"
)

// budget is an account's record of attempts. It belongs to the account and not
// to a site, so it outlives the site and is shared by a second entry.
type budget struct {
	Spent    []time.Time `json:"spent"` // in the last hour, oldest first
	Cooldown time.Time   `json:"cooldown,omitzero"`
	Locked   bool        `json:"locked,omitzero"` // the site said so
	Rejected []rejection `json:"rejected,omitempty"`
}

// rejection recognises credentials that the site refused, without holding them.
type rejection struct {
	Hashes map[string]string `json:"hashes"` // keyed, by slot
}

const kindBudget = "budget"

// maxRejections is more than an hour's attempts, so two entries cannot take turns for ever.
const maxRejections = 32

// accountName hides the user name and host from a reader of the database.
func (a *Access) accountName(s site.Site) (string, error) {
	key, err := a.Vault.Key()
	if err != nil {
		return "", err
	}
	return key.Hash(secret.Value{}, "account", s.Account()), nil
}

func (a *Access) budgetRow(holder *vault.Entry) (vault.Row, error) {
	name, err := a.accountName(holder.Site)
	return vault.Row{Person: holder.Person, Kind: kindBudget, Name: name}, err
}

// budget returns the budget of the account that a site holds the secrets of.
func (a *Access) budget(r store.Reader, holder *vault.Entry) (*budget, error) {
	row, err := a.budgetRow(holder)
	if err != nil {
		return nil, err
	}
	b, err := vault.Load[budget](a.Vault, r, row)
	if b == nil {
		return &budget{}, err
	}
	b.Spent = slices.DeleteFunc(b.Spent, func(at time.Time) bool { return time.Since(at) >= time.Hour })
	return b, nil
}

// ResetBudget is a person's way to lift everything that stops an account's sign-ins.
func (a *Access) ResetBudget(tx *store.Tx, holder *vault.Entry) error {
	row, err := a.budgetRow(holder)
	if err != nil {
		return err
	}
	return a.Vault.Put(tx, row, nil)
}

// LiftCooldown is for a person who has just given the account a new secret. The count of attempts stands.
func (a *Access) LiftCooldown(tx *store.Tx, holder *vault.Entry) error {
	return a.editBudget(tx, holder, func(b *budget) error {
		b.Cooldown, b.Locked = time.Time{}, false
		return nil
	})
}

func (a *Access) editBudget(tx *store.Tx, holder *vault.Entry, edit func(*budget) error) error {
	b, err := a.budget(tx, holder)
	if err != nil {
		return err
	}
	if err := edit(b); err != nil {
		return err
	}
	row, err := a.budgetRow(holder)
	if err != nil {
		return err
	}
	return a.Vault.Save(tx, row, b)
}

// refusal returns the outcome that stops an attempt now, or nil. It does not
// cover rejected credentials, which take reading the secrets.
func (b *budget) refusal(limits site.Attempts) error {
	var full time.Duration
	if over := len(b.Spent) - limits.PerHour; over >= 0 && over < len(b.Spent) {
		full = time.Until(b.Spent[over].Add(time.Hour))
	}
	switch cooling := time.Until(b.Cooldown); {
	case b.Locked:
		return outcome.Because(outcome.AccountLocked)
	case cooling > 0 && cooling >= full:
		return outcome.RetryAfter(outcome.Cooldown, cooling)
	case full > 0:
		return outcome.RetryAfter(outcome.VelocityExceeded, full)
	}
	return nil
}

func (b *budget) cool(limits site.Attempts) {
	if until := time.Now().Add(time.Duration(limits.Cooldown)); until.After(b.Cooldown) {
		b.Cooldown = until
	}
}

// hash covers the form's other fields too: a wrong account number is put right by changing that.
func (a *Access) hash(holder site.Site, value secret.Value) (string, error) {
	key, err := a.Vault.Key()
	if err != nil {
		return "", err
	}
	return key.Hash(value, "rejected", holder.Account(), fmt.Sprint(holder.Fields)), nil
}

// rejects reports whether the site has refused the credentials that read gives now.
func (a *Access) rejects(b *budget, holder site.Site, read func(slot string) (secret.Value, error)) (bool, error) {
	for _, r := range b.Rejected {
		same := true
		for slot, refused := range r.Hashes {
			value, err := read(slot)
			if err != nil {
				return false, err
			}
			hash, err := a.hash(holder, value)
			if err != nil {
				return false, err
			}
			same = same && hash == refused
		}
		if same {
			return true, nil
		}
	}
	return false, nil
}

// DeadOnFirstUse starts the cooldown, for a sign-in that succeeded but whose session never worked.
func (p *Permit) DeadOnFirstUse(ctx context.Context) error {
	return asOutcome(p.access.write(context.WithoutCancel(ctx), func(tx *store.Tx) error {
		if p.recheck(p.access.within(tx)) == nil {
			last := Last{Site: p.Site.ID, At: time.Now(), Status: outcome.Denied, Reason: outcome.SessionExpired, Why: "the new session was dead on its first use"}
			if err := p.access.Vault.Save(tx, p.row(vault.Status, false), last); err != nil {
				return err
			}
		}
		return p.access.editBudget(tx, p.holder, func(b *budget) error {
			b.cool(p.Holder.Attempts)
			return nil
		})
	}))
}

// storedOnly reads slots for rejects without running a password manager.
func (a *Access) storedOnly(ctx context.Context, holder *vault.Entry) func(string) (secret.Value, error) {
	return func(slot string) (secret.Value, error) {
		if _, ok := holder.Site.Secrets[slot]; ok {
			return secret.Value{}, vault.ErrUnseen
		}
		value, err := a.Backend.Secret(ctx, vault.Use{Entry: holder}, slot)
		if errors.Is(err, vault.ErrNoSecret) {
			err = nil
		}
		return value, err
	}
}
