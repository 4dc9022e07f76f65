package vault

import (
	"time"

	"usher/internal/site"
	"usher/internal/store"
)

const kindBinding = "binding"

// Binding lets a site's secrets leave for a paired device. It can narrow the site's policy, never widen it.
type Binding struct {
	ID      string    `json:"id"`
	Label   string    `json:"label"`
	Site    string    `json:"site"`
	Created time.Time `json:"created"`
	// LoginURL, Hosts and SSOHosts are empty in a binding that follows its site's.
	LoginURL string     `json:"login_url,omitzero"`
	Hosts    site.Hosts `json:"hosts,omitempty"`
	SSOHosts site.Hosts `json:"sso_hosts,omitempty"`
	// FormPath is a pattern for path.Match, and FormFields must all be in the form that takes the password.
	FormPath   string   `json:"form_path,omitzero"`
	FormFields []string `json:"form_fields,omitempty"`
}

// Lists reports whether the binding lets a host's name through.
func (b *Binding) Lists(name string) bool {
	return len(b.Hosts) == 0 || b.Hosts.MatchName(name) || b.SSOHosts.MatchName(name)
}

func bindingRow(person, siteID string) Row {
	return Row{Person: person, Kind: kindBinding, Name: siteID}
}

// Binding returns a site's binding, or nil.
func (v *Vault) Binding(r store.Reader, person, siteID string) (*Binding, error) {
	return Load[Binding](v, r, bindingRow(person, siteID))
}

// Bindings returns a person's bindings in the order of their sites.
func (v *Vault) Bindings(r store.Reader, person string) ([]*Binding, error) {
	return LoadAll[Binding](v, r, person, kindBinding, "")
}

// PutBinding stores a site's binding. Nil removes it.
func (v *Vault) PutBinding(tx *store.Tx, person, siteID string, b *Binding) (err error) {
	if b == nil {
		err = v.Put(tx, bindingRow(person, siteID), nil)
	} else {
		err = v.Save(tx, bindingRow(person, siteID), b)
	}
	if err != nil {
		return err
	}
	return tx.Changed(store.Change{Person: person, Kind: kindBinding, Name: siteID})
}
