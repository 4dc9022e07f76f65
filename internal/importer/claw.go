package importer

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"usher/internal/secret"
	"usher/internal/site"
)

// A clawRecord is an entry, a registration or a capture: their keys do not clash.
type clawRecord struct {
	ID, Secret, LoginURL, Username                     string
	AllowedHosts, SSOHosts                             []string
	UsernameSelector, PasswordSelector, SubmitSelector string

	SignupURL string
	Success   struct {
		URLChanges              bool
		Selector, ErrorSelector string
	}
	PasswordPolicy site.PasswordPolicy
	ExtraFields    []site.Field

	CaptureURL, ValueSelector, GenerateSelector, ValueAttr, EntryID string
}

func (f *File) readClaw(data []byte, options Options) error {
	plain, err := openClaw(data, options)
	if err != nil {
		return err
	}
	defer clear(plain)
	return f.readClawPlain(plain)
}

func (f *File) readClawPlain(plain []byte) error {
	var v struct{ Entries, Registrations, Captures []clawRecord }
	var into any = &v
	if bytes.HasPrefix(plain, []byte("[")) { // the oldest files
		into = &v.Entries
	}
	if json.Unmarshal(plain, into) != nil {
		return errClawDamaged
	}
	keys := map[string]string{} // a captured key is an entry that only its id marks, and it must never become a password
	for _, c := range v.Captures {
		keys[cmp.Or(c.EntryID, c.ID)] = ""
	}
	for i, e := range v.Entries {
		if _, captured := keys[e.ID]; captured {
			keys[e.ID] = e.Secret
			continue
		}
		item := clawItem(fmt.Sprintf("entry %d", i+1), e)
		if e.Secret != "" {
			item.Secrets = map[string]secret.Value{site.SlotPassword: secret.New([]byte(e.Secret))}
		}
		if e.UsernameSelector != "" || e.SubmitSelector != "" {
			item.Notes = append(item.Notes, "its selectors are left out, since usher finds the form; write steps if it does not")
		}
		f.add(item)
	}
	for i, r := range v.Registrations {
		f.addClawSignup(fmt.Sprintf("registration %d", i+1), r)
	}
	for i, c := range v.Captures {
		f.addClawCapture(fmt.Sprintf("capture %d", i+1), c, keys[cmp.Or(c.EntryID, c.ID)])
	}
	return nil
}

func clawItem(where string, r clawRecord) Item {
	item := Item{Where: where, Title: r.ID, named: true}
	s := &item.Site
	s.LoginURL, s.Username = r.LoginURL, r.Username
	if u := webURL(r.LoginURL); u != nil {
		item.upgrade(u)
		s.LoginURL = u.String()
	}
	s.ID = givenID(r.ID, hostSlug(s.URL()))
	s.Hosts, s.SSOHosts = item.hosts(r.AllowedHosts), item.hosts(r.SSOHosts)
	if len(s.Hosts) > 0 && !s.AllHosts().MatchName(s.URL().Hostname()) {
		s.AppHosts = s.Hosts.With(site.HostOf(s.URL())) // 1Claw opened it, but typed nothing there
	}
	return item
}

// hosts keeps the entries that usher accepts.
func (item *Item) hosts(texts []string) (hosts site.Hosts) {
	for _, text := range texts {
		h, err := site.ParseHost(text)
		if err != nil {
			item.Notes = append(item.Notes, "a host is left out, because it "+err.Error())
		}
		hosts = hosts.With(h)
	}
	return hosts
}

// amend applies a change to a copy of an item, and keeps it if the site is still valid.
func (f *File) amend(i int, where string, change func(*Item)) {
	item := f.Items[i]
	change(&item)
	if err := item.Site.Normalize(); err != nil {
		f.skip(where, "its "+err.Error())
		return
	}
	f.Items[i] = item
}

func (f *File) addClawSignup(where string, r clawRecord) {
	signUp := func(item *Item) {
		s := &item.Site
		s.Username = cmp.Or(s.Username, r.Username) // a finished sign-up's entry has none
		s.Signup = &site.Signup{
			URL: r.SignupURL, Fields: r.ExtraFields, Password: r.PasswordPolicy,
			Selectors: site.Selectors{Username: r.UsernameSelector, Password: r.PasswordSelector, Submit: r.SubmitSelector},
			Success:   site.Success{Selector: r.Success.Selector, URLChanges: r.Success.URLChanges},
			Error:     site.Signal{Selector: r.Success.ErrorSelector},
		}
		s.Signup.Email = site.Site{Username: r.Username}.Recipient()
	}
	if i := slices.IndexFunc(f.Items, func(item Item) bool { return item.Title == r.ID }); i >= 0 {
		f.amend(i, where, signUp)
		return
	}
	item := clawItem(where, r)
	signUp(&item)
	f.add(item)
}

// addClawCapture gives the capture to the one account with its login page, or else to a site of its own.
func (f *File) addClawCapture(where string, r clawRecord, key string) {
	own := clawItem(where, r)
	owner := f.onlyItem(func(s site.Site) bool { return s.LoginURL == own.Site.LoginURL })
	if owner < 0 {
		owner = f.onlyItem(func(s site.Site) bool { return site.HostOf(s.URL()) == site.HostOf(own.Site.URL()) })
	}
	capture := site.Capture{
		ID: own.Site.ID, URL: r.CaptureURL, Value: site.Value{Selector: r.ValueSelector, Attr: r.ValueAttr},
		Inject: &site.Inject{Hosts: own.Site.Hosts},
	}
	if r.GenerateSelector != "" {
		capture.Steps = []site.Step{{Click: r.GenerateSelector}}
	}
	notes := append(own.Notes, "1Claw does not say how a captured key is sent, so it is sent as `Authorization: Bearer`; change inject if the API differs")
	if r.EntryID != "" && r.EntryID != r.ID {
		notes = append(notes, "a captured key goes by its capture's id, not by entryId")
	}
	if owner < 0 {
		own.Site.ID += "-login"
		own.Notes = []string{"no single entry signs in for this capture; give its site a username and `usher secret set ID password`"}
		owner = len(f.Items)
		if f.add(own); owner == len(f.Items) {
			return
		}
	}
	f.amend(owner, where, func(item *Item) {
		s := &item.Site
		if capture.ID == s.ID { // 1Claw's ids are unique only within a list
			capture.ID += "-key"
			notes = append(notes, "a capture had its site's id, and now ends in -key")
		}
		if u := webURL(r.CaptureURL); u != nil && !s.AllHosts().Match(u) && own.Site.Hosts.MatchName(u.Hostname()) {
			s.AppHosts = s.Apps().With(site.HostOf(u))
		}
		if item.Keys == nil {
			item.Keys = map[int]secret.Value{}
		}
		item.Keys[len(s.Captures)] = secret.New([]byte(key))
		s.Captures, item.Notes = append(slices.Clip(s.Captures), capture), slices.Concat(item.Notes, notes)
	})
}

// onlyItem returns the index of the one item that matches, or -1.
func (f *File) onlyItem(matches func(site.Site) bool) int {
	found := -1
	for i, item := range f.Items {
		if matches(item.Site) {
			if found >= 0 {
				return -1
			}
			found = i
		}
	}
	return found
}
