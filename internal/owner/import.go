package owner

import (
	"context"
	"fmt"
	"time"

	"usher/internal/importer"
	"usher/internal/session"
	"usher/internal/site"
	"usher/internal/store"
	"usher/internal/vault"
)

// Import adds a file's new sites with their secrets, all or none, and grants them to nobody. It leaves in f what was
// added, or with dryRun what would be. See [importer.File.Plan] for only.
func (o *Owner) Import(ctx context.Context, f *importer.File, only []string, dryRun bool) error {
	if dryRun {
		return o.plan(o.Vault.DB, f, only)
	}
	return o.Change(ctx, func(e *Edit) error {
		if err := o.plan(e.Tx, f, only); err != nil {
			return err
		}
		for _, item := range f.Items {
			if err := e.putItem(item); err != nil {
				return fmt.Errorf("%s: %w; nothing was imported", item.Where, err)
			}
		}
		return nil
	})
}

func (o *Owner) plan(r store.Reader, f *importer.File, only []string) error {
	entries, err := o.Vault.Sites(r, o.Person)
	if err != nil {
		return err
	}
	existing := make([]site.Site, len(entries))
	for i, entry := range entries {
		existing[i] = entry.Site
	}
	return f.Plan(existing, only)
}

// putItem relies on Plan, which has checked the site and found its ids free in this transaction.
func (e *Edit) putItem(item importer.Item) error {
	if err := e.mayStore(item.Site); err != nil {
		return err
	}
	entry, err := e.owner.Vault.PutSite(e.Tx, e.owner.Person, item.Site, nil)
	if err != nil {
		return err
	}
	for slot, value := range item.Secrets {
		if err := e.PutSecret(entry, slot, value); err != nil {
			return err
		}
	}
	for i, capture := range item.Site.Captures {
		if err := e.PutSecret(entry, vault.CaptureSlot(capture.ID), item.Keys[i]); err != nil {
			return err
		}
	}
	return e.Log("site_import", item.Site.ID, "")
}

// ImportCookies makes a cookie file the site's stored session, in place of any that it had.
func (o *Owner) ImportCookies(ctx context.Context, id string, data []byte, dryRun bool) (*importer.Session, error) {
	entry, err := o.Vault.Site(o.Vault.DB, o.Person, id)
	if err != nil {
		return nil, err
	}
	if entry == nil {
		return nil, errNoSite(id)
	}
	s := entry.Site
	if s.Via != "" {
		provider, err := o.Vault.Site(o.Vault.DB, o.Person, s.Via)
		if err != nil {
			return nil, err
		}
		if provider == nil {
			return nil, errNoSite(s.Via)
		}
		s.SSOHosts = s.SSOHosts.With(provider.Site.AllHosts()...)
	}
	brought, err := importer.Cookies(data, s, time.Now())
	if err != nil || dryRun {
		return brought, err
	}
	blob, err := session.Imported(entry.Site, brought.State)
	if err != nil {
		return nil, err
	}
	return brought, o.PutSession(ctx, id, blob)
}
