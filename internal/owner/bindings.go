package owner

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"time"
	"uuid"

	"usher/internal/site"
	"usher/internal/vault"
)

// Bind completes and stores b, which lets its site's secrets leave for the person's paired devices.
func (o *Owner) Bind(ctx context.Context, b *vault.Binding) error {
	b.ID, b.Label, b.Created = uuid.NewV4().String(), cmp.Or(b.Label, b.Site), time.Now().UTC()
	if err := checkLabel("a binding's label", b.Label); err != nil {
		return err
	}
	if _, err := path.Match(b.FormPath, ""); err != nil || b.FormPath != "" && b.FormPath[0] != '/' {
		return mistake(Invalid, "the form's path must be a pattern such as /login or /realms/*/login")
	}
	return o.Change(ctx, func(e *Edit) error {
		entry, err := o.Vault.Site(e.Tx, o.Person, b.Site)
		if entry == nil {
			return cmp.Or[error](err, Mistake{Missing, errNoSite(b.Site)})
		}
		if err := e.checkNarrows(b, entry.Site); err != nil {
			return err
		}
		if old, err := o.Vault.Binding(e.Tx, o.Person, b.Site); old != nil || err != nil {
			return cmp.Or(err, mistake(Taken, "site %s has a binding; remove that first with `usher binding rm %[1]s`", b.Site))
		}
		return errors.Join(o.Vault.PutBinding(e.Tx, o.Person, b.Site, b), e.Log("binding_add", b.Site, b.Label))
	})
}

// checkNarrows refuses a binding that names what its site does not, since no fill could ever pass there.
func (e *Edit) checkNarrows(b *vault.Binding, s site.Site) error {
	hosts := s.AllHosts()
	if s.Via != "" {
		provider, err := e.Site(s.Via)
		if err != nil {
			return err
		}
		hosts = hosts.With(provider.Site.AllHosts()...)
	}
	for _, h := range b.Hosts.With(b.SSOHosts...) {
		if h.Scheme != "" || h.Port != 0 {
			return mistake(Invalid, "a binding's hosts are names alone, such as example.com or .example.com, with no scheme or port")
		}
		if !hosts.MatchName(h.Name) {
			return mistake(Invalid, "%s is not among the hosts of site %s; add it there first", h, s.ID)
		}
	}
	if u, err := site.ParseURL(cmp.Or(b.LoginURL, s.LoginURL)); err != nil || !s.Secure(u) || !hosts.Match(u) || !b.Lists(u.Hostname()) {
		return mistake(Invalid, "the login URL must be https, and on a host that both the binding and site %s list", s.ID)
	}
	return nil
}

// Bindings returns the person's bindings. One that follows its site has the site's login URL and host names filled in.
func (o *Owner) Bindings() ([]*vault.Binding, error) {
	all, err := o.Vault.Bindings(o.Vault.DB, o.Person)
	for _, b := range all {
		entry, err := o.Vault.Site(o.Vault.DB, o.Person, b.Site)
		if entry == nil {
			return nil, cmp.Or(err, errNoSite(b.Site))
		}
		if b.LoginURL = cmp.Or(b.LoginURL, entry.Site.LoginURL); len(b.Hosts) == 0 {
			b.Hosts, b.SSOHosts = namesOf(entry.Site.Hosts), namesOf(entry.Site.SSOHosts)
		}
	}
	return all, err
}

func namesOf(hosts site.Hosts) (names site.Hosts) {
	for _, h := range hosts {
		names = names.With(site.Host{Name: h.Name, Subdomains: h.Subdomains})
	}
	return names
}

// Unbind removes a binding, named by its id or its site's. The site and its secrets stay.
func (o *Owner) Unbind(ctx context.Context, name string) error {
	return o.Change(ctx, func(e *Edit) error {
		all, err := o.Vault.Bindings(e.Tx, o.Person)
		i := slices.IndexFunc(all, func(b *vault.Binding) bool { return b.ID == name || b.Site == name })
		if i < 0 {
			return cmp.Or(err, mistake(Missing, "there is no binding %.200q; see `usher binding list`", name))
		}
		return errors.Join(o.Vault.PutBinding(e.Tx, o.Person, all[i].Site, nil), e.Log("binding_rm", all[i].Site, all[i].Label))
	})
}
