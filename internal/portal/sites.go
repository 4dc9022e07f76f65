package portal

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"usher/internal/owner"
	"usher/internal/secret"
	"usher/internal/site"
	"usher/internal/vault"
)

// mostSites is how many a list shows. An import can bring thousands, which the search reaches.
const mostSites = 200

// mostNotable returns up to n sites, those that were used last or are granted first, and how many it left out.
func mostNotable(sites []owner.SiteInfo, n int) (shown []owner.SiteInfo, more int) {
	used := func(s owner.SiteInfo) time.Time {
		if s.Last == nil {
			return time.Time{}
		}
		return s.Last.At
	}
	slices.SortStableFunc(sites, func(a, b owner.SiteInfo) int {
		return cmp.Or(used(b).Compare(used(a)), min(len(b.Agents), 1)-min(len(a.Agents), 1))
	})
	return sites[:min(len(sites), n)], max(len(sites)-n, 0)
}

func (c *call) sitesPage() error {
	sites, err := c.Sites(c.ctx)
	if err != nil {
		return err
	}
	total, search := len(sites), c.text("q")
	shown, more := mostNotable(slices.DeleteFunc(sites, func(s owner.SiteInfo) bool {
		return !strings.Contains(strings.ToLower(s.ID+" "+s.URL+" "+s.Username), strings.ToLower(search))
	}), mostSites)
	slices.SortFunc(shown, func(a, b owner.SiteInfo) int { return strings.Compare(a.ID, b.ID) })
	return c.show("sites", data{"Sites": shown, "More": more, "Total": total, "Search": search})
}

// slot is a place for a secret. ID is the site's, or a capture's.
type slot struct {
	ID, Name        string
	Filled, Command bool
}

func (c *call) sitePage() error {
	info, filled, err := c.Site(c.ctx, c.id())
	if err != nil {
		return err
	}
	s := info.Policy
	var slots []slot
	for _, name := range s.Slots() {
		if _, command := s.Secrets[name]; command || c.CheckSlot(s.ID, name) == nil {
			slots = append(slots, slot{s.ID, name, slices.Contains(filled, name), command})
		}
	}
	for _, capture := range s.Captures {
		slots = append(slots, slot{ID: capture.ID, Name: owner.SlotKey, Filled: slices.Contains(filled, vault.CaptureSlot(capture.ID))})
	}
	filter := recentEvents
	filter.Site = s.ID
	events, err := c.newestEvents(filter)
	if err != nil {
		return err
	}
	return c.show("site", data{"Site": info, "Slots": slots, "Trial": c.trials.of(c.Person, s.ID), "Events": events})
}

func (c *call) newSitePage() error { return c.show("new-site", nil) }

func (c *call) editSitePage() error {
	info, _, err := c.Site(c.ctx, c.id())
	if err != nil {
		return err
	}
	return c.show("edit-site", data{"Policy": info.Policy, "File": string(info.Policy.YAML())})
}

// readSite sets the fields of s that the form has, and leaves the rest.
func (c *call) readSite(s *site.Site) (err error) {
	s.LoginURL, s.Username, s.Approval = c.text("login_url"), c.text("username"), site.Approval(c.text("approval"))
	s.AllowHTTP = c.text("allow_http") != ""
	for name, hosts := range map[string]*site.Hosts{"hosts": &s.Hosts, "sso_hosts": &s.SSOHosts, "app_hosts": &s.AppHosts} {
		if *hosts, err = site.ParseHosts(c.list(name)); err != nil {
			return fmt.Errorf("%s %w", name, err)
		}
	}
	return s.Normalize()
}

// addSite also tries the sign-in, or with no password opens the page for the person.
func (c *call) addSite() error {
	s, password := site.Site{ID: c.text("id")}, c.secret("password")
	if err := c.readSite(&s); err != nil {
		return err
	}
	if err := c.AddSite(c.ctx, s, password); err != nil {
		return err
	}
	page := "/sites/" + s.ID
	if c.text("first") != "" {
		page = "/start"
	}
	if !password.IsZero() {
		c.startTrial(s.ID, test)
	}
	return c.done(nil, page, "Added "+s.ID+".")
}

func (c *call) editSite() error {
	info, _, err := c.Site(c.ctx, c.id())
	if err == nil {
		err = c.readSite(&info.Policy)
	}
	if err == nil {
		_, err = c.Apply(c.ctx, []site.Site{info.Policy})
	}
	return c.done(err, "/sites/"+c.id(), "Saved.")
}

func (c *call) applySiteFile() error {
	me, err := c.Me()
	if err != nil {
		return err
	}
	dir := "" // in which no file can be read
	if me.Admin {
		dir = c.Home
	}
	sites, err := site.Parse([]byte(c.r.PostFormValue("file")), dir)
	if err != nil {
		return err
	}
	page := "/sites"
	if len(sites) == 1 {
		page += "/" + sites[0].ID
	}
	_, err = c.Apply(c.ctx, sites)
	return c.done(err, page, "Saved.")
}

func (c *call) trustOrigins() error {
	err := c.TrustOrigins(c.ctx, c.id(), c.list("origin"))
	if err == nil {
		c.startTrial(c.id(), test)
	}
	return c.done(err, "", "Saved.")
}

func (c *call) setSecret() error {
	value := c.secret("value")
	if value.IsZero() || len(c.r.PostFormValue("value")) > secret.MaxSize {
		return errors.New("give a value of at most 64 KiB")
	}
	return c.done(c.SetSecret(c.ctx, c.id(), c.text("slot"), value), "", "Stored.")
}

func (c *call) removeSecret() error {
	return c.done(c.RemoveSecret(c.ctx, c.id(), c.text("slot")), "", "Removed.")
}

func (c *call) removeSite() error {
	err := c.RemoveSite(c.ctx, c.id())
	if err == nil {
		c.trials.forget(c.Person, c.id())
	}
	return c.done(err, "/sites", "Removed "+c.id()+".")
}

func (c *call) logOut() error {
	err := c.Logout(c.ctx, c.id())
	if err == nil {
		c.trials.forget(c.Person, c.id())
	}
	return c.done(err, "", "The session is forgotten, here and in every agent's browser.")
}

func (c *call) reset() error {
	if err := c.confirmIfPinned(); err != nil {
		return err
	}
	return c.done(c.Reset(c.ctx, c.id()), "", "The next request may sign in.")
}

func (c *call) confirmIfPinned() error {
	info, _, err := c.Site(c.ctx, c.id())
	if err == nil && !info.Policy.PinForm && info.Policy.Via != "" {
		info, _, err = c.Site(c.ctx, info.Policy.Via)
	}
	if err == nil && info.Policy.PinForm {
		err = c.confirm()
	}
	return err
}
