package owner

import (
	"cmp"
	"context"
	"fmt"

	"usher/internal/secret"
	"usher/internal/site"
	"usher/internal/vault"
)

// Effect says what storing a site did.
type Effect string

// The effects.
const (
	Added     Effect = "added"
	Changed   Effect = "changed"
	Unchanged Effect = "unchanged"
)

func errNoSite(id string) error { return fmt.Errorf("there is no site %q; see `usher site list`", id) }

// CheckNew fails if a site could not be added under id.
func (o *Owner) CheckNew(id string) error {
	taken, err := o.Vault.Find(o.Vault.DB, o.Person, id)
	return errTaken(id, taken, err)
}

func errTaken(id string, by *vault.Entry, err error) error {
	switch {
	case by == nil:
		return err
	case by.Site.ID != id:
		return fmt.Errorf("%s is the id of a capture of %s; choose another", id, by.Site.ID)
	}
	return fmt.Errorf("site %s exists; change it with `usher site apply` or `usher secret set`, or choose another id", id)
}

// AddSite stores a new site with its password, which may be zero.
func (o *Owner) AddSite(ctx context.Context, s site.Site, password secret.Value) error {
	return o.Change(ctx, func(e *Edit) error {
		if taken, err := e.Find(s.ID); taken != nil || err != nil {
			return errTaken(s.ID, taken, err)
		}
		entry, _, err := e.PutSite(s)
		if err != nil || password.IsZero() {
			return err
		}
		return e.PutSecret(entry, site.SlotPassword, password)
	})
}

// Apply adds or replaces sites, all or none, and keeps their secrets.
func (o *Owner) Apply(ctx context.Context, sites []site.Site) (effects []Effect, err error) {
	effects = make([]Effect, len(sites))
	return effects, o.Change(ctx, func(e *Edit) (err error) {
		for i, s := range sites {
			if _, effects[i], err = e.PutSite(s); err != nil {
				return err
			}
		}
		return nil
	})
}

// Find returns the site that has this id or has a capture with it, or nil.
func (e *Edit) Find(id string) (*vault.Entry, error) {
	return e.owner.Vault.Find(e.Tx, e.owner.Person, id)
}

// Site returns a site, or an error that says there is none.
func (e *Edit) Site(id string) (*vault.Entry, error) {
	entry, err := e.owner.Vault.Site(e.Tx, e.owner.Person, id)
	if entry == nil && err == nil {
		err = errNoSite(id)
	}
	return entry, err
}

// PutSite checks, stores and audits a site. If its user name or hosts change, its sessions are dropped.
func (e *Edit) PutSite(s site.Site) (*vault.Entry, Effect, error) {
	if err := s.Normalize(); err != nil {
		return nil, "", err
	}
	if err := cmp.Or(e.mayStore(s), e.mayName(s.AllHosts()...)); err != nil {
		return nil, "", err
	}
	old, err := e.Find(s.ID)
	if err != nil || old != nil && old.Site.ID != s.ID {
		return nil, "", errTaken(s.ID, old, err)
	}
	if old != nil && old.Site.Version() == s.Version() {
		return old, Unchanged, nil
	}
	for _, c := range s.Captures {
		other, err := e.Find(c.ID)
		if err != nil {
			return nil, "", err
		}
		if other != nil && other.Site.ID != s.ID {
			return nil, "", fmt.Errorf("site %s: the capture id %s is taken by site %s; choose another", s.ID, c.ID, other.Site.ID)
		}
	}
	entry, err := e.owner.Vault.PutSite(e.Tx, e.owner.Person, s, old)
	if err != nil {
		return nil, "", err
	}
	if s.Via != "" {
		e.linked = append(e.linked, s.ID)
	}
	if old == nil {
		return entry, Added, e.Log("site_add", s.ID, "")
	}
	if err := e.retire(old, entry); err != nil {
		return nil, "", err
	}
	return entry, Changed, e.Log("site_change", s.ID, "")
}

// RemoveSite removes a site with its secrets, sessions and grants. Its account's attempts stay.
func (o *Owner) RemoveSite(ctx context.Context, id string) error {
	return o.Change(ctx, func(e *Edit) error {
		entry, err := o.Vault.SiteToRemove(e.Tx, o.Person, id)
		if err != nil {
			return err
		}
		if entry == nil {
			return errNoSite(id)
		}
		dependants, err := e.dependantsOf(id)
		if err != nil {
			return err
		}
		if len(dependants) > 0 {
			return fmt.Errorf("site %s signs in via %s; remove or change it first", dependants[0].Site.ID, id)
		}
		if err := e.signOut(entry, entry, vault.OnLogout); err != nil {
			return err
		}
		// A later site or capture with the same id must not inherit the grants.
		ids := []string{id}
		for _, c := range entry.Site.Captures {
			ids = append(ids, c.ID)
		}
		if err := e.withdrawAll(ids); err != nil {
			return err
		}
		if err := o.Vault.RemoveSite(e.Tx, entry); err != nil {
			return err
		}
		return e.Log("site_rm", id, "")
	})
}

func (o *Owner) changeSite(ctx context.Context, action, id string, f func(*Edit, *vault.Entry) error) error {
	return o.Change(ctx, func(e *Edit) error {
		entry, err := e.Site(id)
		if err != nil {
			return err
		}
		if err := f(e, entry); err != nil {
			return err
		}
		return e.Log(action, id, "")
	})
}

// Logout forgets a site's session, in the vault and in every agent's browser, but not the attempts.
func (o *Owner) Logout(ctx context.Context, id string) error {
	return o.changeSite(ctx, "site_logout", id, func(e *Edit, entry *vault.Entry) error {
		return e.signOut(entry, entry, vault.OnLogout)
	})
}

// PutSession replaces a site's sessions with one that the person brought.
func (o *Owner) PutSession(ctx context.Context, id string, session []byte) error {
	return o.changeSite(ctx, "session_import", id, func(e *Edit, entry *vault.Entry) error {
		if err := e.signOut(entry, entry, vault.OnLogout); err != nil {
			return err
		}
		return o.Vault.Put(e.Tx, vault.BlobRow(entry, vault.Session, ""), session)
	})
}

// Reset lifts whatever stops sign-ins to a site's account, and forgets the pinned form and the learned probe.
func (o *Owner) Reset(ctx context.Context, id string) error {
	return o.changeSite(ctx, "site_reset", id, func(e *Edit, entry *vault.Entry) (err error) {
		holder := entry
		if entry.Site.Via != "" {
			if holder, err = e.Site(entry.Site.Via); err != nil {
				return err
			}
		}
		if err := o.Access.ResetBudget(e.Tx, holder); err != nil {
			return err
		}
		return o.Vault.Drop(e.Tx, entry, vault.OnReset)
	})
}
