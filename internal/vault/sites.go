package vault

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"usher/internal/seal"
	"usher/internal/site"
	"usher/internal/store"
)

// Kinds of record that belong to a site.
const (
	KindSite    = "site"
	kindCapture = "capture" // names the site that a capture's id belongs to
	kindSecret  = "secret"
	kindVia     = "via" // an index of the sites that have a provider
)

// Entry is a stored site. Entries are shared: never change one.
type Entry struct {
	Person string    `json:"person"`
	Site   site.Site `json:"site"`

	// Bond is new with each version of the policy and is sealed into the site's
	// secrets, so an old policy that is put back cannot open today's password.
	Bond string `json:"bond"`
	// Epoch is new whenever stored sessions are dropped, so a sign-in that was
	// under way cannot bring one back.
	Epoch string `json:"epoch"`
}

func siteRow(person, id string) Row    { return Row{Person: person, Kind: KindSite, Name: id} }
func captureRow(person, id string) Row { return Row{Person: person, Kind: kindCapture, Name: id} }

// Site returns a site, or nil if there is none.
func (v *Vault) Site(r store.Reader, person, id string) (*Entry, error) {
	return Load[Entry](v, r, siteRow(person, id))
}

// Sites returns a person's sites in the order of their ids.
func (v *Vault) Sites(r store.Reader, person string) ([]*Entry, error) {
	return LoadAll[Entry](v, r, person, KindSite, "")
}

// Find returns the site that has this id or has a capture with it, or nil.
func (v *Vault) Find(r store.Reader, person, id string) (*Entry, error) {
	if e, err := v.Site(r, person, id); e != nil || err != nil {
		return e, err
	}
	parent, err := v.Get(r, captureRow(person, id))
	if parent == nil {
		return nil, err
	}
	e, err := v.Site(r, person, string(parent))
	if e == nil {
		return nil, err
	}
	if _, ok := e.Site.Capture(id); !ok {
		return nil, nil
	}
	return e, nil
}

// PutSite stores a normalised site in place of old, which is nil for a new one.
// It keeps the secrets, and leaves it to the caller to [Vault.Drop] sessions.
func (v *Vault) PutSite(tx *store.Tx, person string, s site.Site, old *Entry) (*Entry, error) {
	e := &Entry{Person: person, Site: s, Bond: rand.Text(), Epoch: rand.Text()}
	if old != nil {
		e.Epoch = old.Epoch
		if err := errors.Join(v.rebond(tx, old, e), v.unlistCaptures(tx, old)); err != nil {
			return nil, err
		}
	}
	for _, c := range s.Captures {
		if err := v.Put(tx, captureRow(person, c.ID), []byte(s.ID)); err != nil {
			return nil, err
		}
	}
	if s.Via != "" || old != nil && old.Site.Via != "" {
		if err := v.Put(tx, Row{Person: person, Kind: kindVia, Name: s.ID}, []byte(s.Via)); err != nil {
			return nil, err
		}
	}
	return e, v.saveEntry(tx, e)
}

// Dependants lists, by provider, the sites that have `via`.
func (v *Vault) Dependants(r store.Reader, person string) (map[string][]string, error) {
	dependants := map[string][]string{}
	return dependants, v.each(r, person, kindVia, "", func(row Row, provider []byte) error {
		dependants[string(provider)] = append(dependants[string(provider)], row.Name)
		return nil
	})
}

func (v *Vault) saveEntry(tx *store.Tx, e *Entry) error {
	if err := v.Save(tx, siteRow(e.Person, e.Site.ID), e); err != nil {
		return err
	}
	return tx.Changed(store.Change{Person: e.Person, Kind: KindSite, Name: e.Site.ID})
}

func (v *Vault) unlistCaptures(tx *store.Tx, e *Entry) error {
	for _, c := range e.Site.Captures {
		if err := v.Put(tx, captureRow(e.Person, c.ID), nil); err != nil {
			return err
		}
	}
	return nil
}

// SiteToRemove is [Vault.Site], but stands a bare entry in for one that no longer opens.
func (v *Vault) SiteToRemove(r store.Reader, person, id string) (*Entry, error) {
	e, err := v.Site(r, person, id)
	if errors.Is(err, seal.ErrBroken) {
		return &Entry{Person: person, Site: site.Site{ID: id}}, nil
	}
	return e, err
}

// RemoveSite removes a site with its secrets and blobs.
func (v *Vault) RemoveSite(tx *store.Tx, e *Entry) error {
	kinds := []string{KindSite, kindSecret, kindVia, kindBinding}
	for kind := range blobKinds {
		kinds = append(kinds, string(kind))
	}
	for _, kind := range kinds {
		if err := Clear(tx, e.Person, kind, e.Site.ID); err != nil {
			return err
		}
	}
	if err := v.unlistCaptures(tx, e); err != nil {
		return err
	}
	return tx.Changed(store.Change{Person: e.Person, Kind: KindSite, Name: e.Site.ID})
}

// SameIdentity reports whether a session made under one policy is good under
// the other: it is for the same user, on the same hosts.
func SameIdentity(a, b site.Site) bool {
	same := func(x, y site.Hosts) bool {
		return slices.Equal(slices.Sorted(slices.Values(x.Strings())), slices.Sorted(slices.Values(y.Strings())))
	}
	return a.Username == b.Username && a.Via == b.Via && a.Account() == b.Account() &&
		fmt.Sprint(a.Fields) == fmt.Sprint(b.Fields) && // such as an account number
		same(a.Hosts, b.Hosts) && same(a.SSOHosts, b.SSOHosts) && same(a.AppHosts, b.AppHosts)
}
