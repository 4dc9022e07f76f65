package owner

import (
	"context"
	"slices"
	"strings"

	"usher/internal/access"
	"usher/internal/site"
	"usher/internal/vault"
)

// SiteInfo is a site as the person sees it.
type SiteInfo struct {
	ID       string       `json:"id"`
	URL      string       `json:"url"`
	Username string       `json:"username"`
	State    string       `json:"state"`
	Agents   []string     `json:"agents"`
	Last     *access.Last `json:"last,omitempty"`

	Policy site.Site `json:"-"`
}

// Sites describes every site, in the order of their ids.
func (o *Owner) Sites(ctx context.Context) ([]SiteInfo, error) {
	entries, err := o.Vault.Sites(o.Vault.DB, o.Person)
	if err != nil {
		return nil, err
	}
	lasts, err := vault.LoadAll[access.Last](o.Vault, o.Vault.DB, o.Person, string(vault.Status), "")
	if err != nil {
		return nil, err
	}
	return o.describe(ctx, entries, lasts)
}

// Site describes one site, and names its slots that are filled.
func (o *Owner) Site(ctx context.Context, id string) (info SiteInfo, slots []string, err error) {
	db := o.Vault.DB
	entry, err := o.Vault.Site(db, o.Person, id)
	if err != nil {
		return info, nil, err
	}
	if entry == nil {
		return info, nil, errNoSite(id)
	}
	lasts, err := vault.LoadAll[access.Last](o.Vault, db, o.Person, string(vault.Status), id)
	if err != nil {
		return info, nil, err
	}
	infos, err := o.describe(ctx, []*vault.Entry{entry}, lasts)
	if err != nil {
		return info, nil, err
	}
	slots, err = o.Access.Backend.Slots(db, entry)
	return infos[0], slots, err
}

// describe needs lasts in the order of their sites.
func (o *Owner) describe(ctx context.Context, entries []*vault.Entry, lasts []*access.Last) ([]SiteInfo, error) {
	agents, err := o.Agents()
	if err != nil {
		return nil, err
	}
	states, err := o.Access.SiteStates(ctx, entries)
	if err != nil {
		return nil, err
	}
	infos := make([]SiteInfo, len(entries))
	for i, entry := range entries {
		s := entry.Site
		info := SiteInfo{ID: s.ID, URL: s.LoginURL, Username: s.Username, State: states[i], Agents: []string{}, Policy: s}
		if at, ok := slices.BinarySearchFunc(lasts, s.ID, func(l *access.Last, id string) int { return strings.Compare(l.Site, id) }); ok {
			info.Last = lasts[at]
		}
		for _, agent := range agents {
			if agent.Granted(s.ID) {
				info.Agents = append(info.Agents, agent.Name)
			}
		}
		infos[i] = info
	}
	return infos, nil
}
