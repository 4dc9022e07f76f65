package importer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"usher/internal/site"
)

type workbenchAuth struct {
	Type, LoginURL, TargetDomain string
	CookieDomains                []string
	Session                      struct {
		Probe *site.Probe
		Dead  *struct {
			Status     []int
			RedirectTo string
		}
	}
	Reconnect struct {
		TimeoutMs  int32
		AllowHosts []string
		Steps      []struct {
			Goto, Click, Fill, Value, Press, WaitFor, WaitURL string
			Optional                                          bool
			TimeoutMs                                         int32
		}
	}
}

func milliseconds(n int32) site.Duration { return site.Duration(time.Duration(n) * time.Millisecond) }

// readWorkbench takes a plugin's manifest, or its auth object alone.
func (f *File) readWorkbench(data []byte, options Options) error {
	var manifest struct {
		workbenchAuth
		Name string
		Auth *workbenchAuth
	}
	if err := decodeJSON(data, &manifest); err != nil {
		return err
	}
	auth := cmp.Or(manifest.Auth, &manifest.workbenchAuth)
	if auth.Type != "cookie" {
		return errors.New(`only a manifest whose auth type is "cookie" describes a sign-in; for an API key, write a site with inject`)
	}
	target, err := site.ParseHost(strings.TrimPrefix(auth.TargetDomain, "."))
	if err != nil {
		return fmt.Errorf("the manifest's targetDomain %w", err)
	}
	item := Item{Where: "the manifest", Title: manifest.Name, named: true}
	s := &item.Site
	*s = site.Site{
		ID: cmp.Or(options.ID, givenID(manifest.Name, slug(target.Name))), LoginURL: auth.LoginURL, Username: options.Username,
		Hosts: site.Hosts{target}, SSOHosts: item.hosts(auth.Reconnect.AllowHosts), Timeout: milliseconds(auth.Reconnect.TimeoutMs),
	}
	for _, h := range append(item.hosts(auth.CookieDomains), target) { // workbench matches these by suffix
		if wide, err := site.ParseHost("." + h.Name); err == nil && h.Port == 0 {
			h = wide
		}
		s.AppHosts = s.AppHosts.With(h)
	}
	if login := s.URL(); !s.AllHosts().MatchName(login.Hostname()) {
		s.SSOHosts = s.SSOHosts.With(site.HostOf(login))
	}
	// In workbench a path is on the target, and in usher on the login URL's host.
	onTarget := func(ref string) string {
		if strings.HasPrefix(ref, "/") && !strings.HasPrefix(ref, "//") && s.URL().Hostname() != target.Name {
			return site.Host{Scheme: "https", Name: target.Name, Port: target.Port}.String() + ref
		}
		return ref
	}
	if s.Session.Probe = auth.Session.Probe; s.Session.Probe != nil {
		s.Session.Probe.Path = onTarget(s.Session.Probe.Path)
	}
	if dead := auth.Session.Dead; dead != nil {
		s.Session.Dead = &site.Dead{Status: dead.Status, RedirectTo: dead.RedirectTo}
	}
	item.addRecipe(auth, onTarget)
	if err := s.Normalize(); err != nil {
		return fmt.Errorf("the manifest does not make a valid site: %w", err)
	}
	f.Items = append(f.Items, item)
	return nil
}

func (item *Item) addRecipe(auth *workbenchAuth, onTarget func(string) string) {
	s := &item.Site
	var slots []string
	for i, from := range auth.Reconnect.Steps {
		step := site.Step{
			Goto: onTarget(from.Goto), Click: from.Click, Fill: from.Fill, Value: from.Value, Press: from.Press,
			WaitFor: from.WaitFor, WaitURL: from.WaitURL, Optional: from.Optional, Timeout: milliseconds(from.TimeoutMs),
		}
		for _, ref := range []*string{&step.Goto, &step.WaitURL} {
			if *ref == "loginUrl" {
				*ref = s.LoginURL
			}
		}
		if s.Username == "" { // workbench keeps even the user name in its vault
			step.Value = strings.ReplaceAll(step.Value, "{{cred:username}}", "{{cred:user}}")
		}
		if step.Kind() == "" {
			item.Notes = append(item.Notes, fmt.Sprintf("step %d is of no known kind, and is left out", i+1))
			continue
		}
		for _, part := range step.Parts() {
			if site.ValidSlot(part.Slot) && !slices.Contains(slots, part.Slot) {
				slots = append(slots, part.Slot)
			}
		}
		s.Steps = append(s.Steps, step)
	}
	if len(slots) > 0 {
		item.Notes = append(item.Notes, "a manifest holds no secrets; run `usher secret set ID SLOT` for "+strings.Join(slots, ", "))
	}
}
