package owner

import (
	"context"
	"fmt"
	"reflect"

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

// retire removes what was true only under a site's old policy.
func (e *Edit) retire(old, now *vault.Entry) error {
	var gone []string
	for _, c := range old.Site.Captures {
		if _, kept := now.Site.Capture(c.ID); !kept {
			gone = append(gone, c.ID)
		}
	}
	if err := e.withdrawAll(gone); err != nil {
		return err
	}
	switch {
	case !vault.SameIdentity(old.Site, now.Site):
		return e.signOut(old, now, vault.OnNewIdentity)
	case old.Site.ExportSession && !now.Site.ExportSession:
		// Agents could read the stored session's cookies, so the next one must be new.
		return e.signOut(old, now, vault.OnLogout)
	case old.Site.LoginURL != now.Site.LoginURL || !reflect.DeepEqual(old.Site.Session, now.Site.Session):
		return e.owner.Vault.Drop(e.Tx, now, vault.OnNewLogin)
	}
	return nil
}

// signOut drops a site's sessions, and those of the sites that sign in through it.
// Agents' browsers forget the hosts that the site had before the change.
func (e *Edit) signOut(before, now *vault.Entry, why vault.Occasion) error {
	agents, err := e.owner.Access.Agents(e.Tx, e.owner.Person)
	if err != nil {
		return err
	}
	for _, agent := range agents {
		if agent.Granted(now.Site.ID) {
			if err := e.owner.Access.TakeBack(e.Tx, agent, before); err != nil {
				return err
			}
		}
	}
	if err := e.owner.Vault.Drop(e.Tx, now, why); err != nil || before.Site.Via != "" {
		return err
	}
	dependants, err := e.dependantsOf(now.Site.ID)
	if err != nil {
		return err
	}
	for _, d := range dependants {
		e.linked = append(e.linked, d.Site.ID)
		if err := e.signOut(d, d, why); err != nil {
			return err
		}
	}
	return nil
}

func (e *Edit) dependantsOf(provider string) (found []*vault.Entry, err error) {
	if e.dependants == nil {
		if e.dependants, err = e.owner.Vault.Dependants(e.Tx, e.owner.Person); err != nil {
			return nil, err
		}
	}
	for _, id := range e.dependants[provider] {
		d, err := e.Find(id)
		if err != nil {
			return nil, err
		}
		if d != nil && d.Site.Via == provider {
			found = append(found, d)
		}
	}
	return found, nil
}

// checkLinks runs last, so that a file may list a provider after the sites that use it.
func (e *Edit) checkLinks() error {
	for _, id := range e.linked {
		entry, err := e.Site(id)
		if err != nil {
			return err
		}
		if entry.Site.Via == "" {
			continue
		}
		provider, err := e.owner.Vault.Site(e.Tx, e.owner.Person, entry.Site.Via)
		switch {
		case err != nil:
			return err
		case provider == nil:
			return fmt.Errorf("site %s: via names %s, which is not a site; add that first, or in the same file", id, entry.Site.Via)
		case provider.Site.Via != "":
			return fmt.Errorf("site %s: via names %s, which has a via itself; name the site that holds the password", id, entry.Site.Via)
		}
	}
	return nil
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
