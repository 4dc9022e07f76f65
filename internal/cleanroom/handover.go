package cleanroom

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"

	"usher/internal/browser"
	"usher/internal/page"
	"usher/internal/site"
	"usher/internal/view"
)

// appHosts are those whose state the agent gets, for a sign-in that landed at u.
func (r *run) appHosts(u *url.URL) site.Hosts {
	s := r.job.Site
	hosts := s.Apps()
	nearby := slices.ContainsFunc(hosts, func(h site.Host) bool { return site.SameSite(h.Name, u.Hostname()) })
	if len(s.AppHosts) == 0 && nearby && !hosts.Match(u) && s.Secure(u) {
		hosts = hosts.With(site.HostOf(u))
	}
	return slices.DeleteFunc(slices.Clone(hosts), func(h site.Host) bool {
		return !h.Subdomains && r.providers().MatchAddr(h.Name, cmp.Or(h.Port, defaultPort(h.Scheme)))
	})
}

func defaultPort(scheme string) int {
	if scheme == "http" {
		return 80
	}
	return 443
}

// collect reads the context, keeps the provider's part for the next run, and returns the app's.
func (r *run) collect(ctx context.Context, tab *view.Tab, hosts site.Hosts) (page.State, error) {
	all, err := r.cell.read(ctx, hosts.With(r.providers()...), r.job.Remembered.Origins)
	if err != nil {
		return all, err
	}
	if !tab.Top().Document.Live() {
		return all, page.ErrGone
	}
	r.report.Provider = page.State{
		Cookies: slices.DeleteFunc(slices.Clone(all.Cookies), func(c browser.Cookie) bool { return !r.providersCookie(c) }),
		Origins: slices.DeleteFunc(slices.Clone(all.Origins), func(o page.OriginState) bool { return !matchOrigin(r.providers(), o.Origin) }),
	}.Without(r.typed.heldBy)
	app := r.appState(all, hosts)
	r.signing.proof.leftBehind = slices.ContainsFunc(all.Cookies, func(c browser.Cookie) bool { return reaches(c, hosts) && !slices.Contains(app.Cookies, c) })
	return app, nil
}

// appState is the part of a context's state that may go to an agent.
func (r *run) appState(all page.State, hosts site.Hosts) page.State {
	return page.State{
		Cookies: slices.DeleteFunc(slices.Clone(all.Cookies), func(c browser.Cookie) bool { return !reaches(c, hosts) || r.providersCookie(c) }),
		Origins: slices.DeleteFunc(slices.Clone(all.Origins), func(o page.OriginState) bool {
			return !matchOrigin(hosts, o.Origin) || matchOrigin(r.providers(), o.Origin) || o.Empty() && !o.Unportable
		}),
	}.Without(r.typed.heldBy)
}

// providersCookie reports whether a provider set a cookie or would be sent it.
// Where it shares a host name with the app, the port that set the cookie decides,
// since that is the only port to which the agents' browser sends it.
func (r *run) providersCookie(c browser.Cookie) bool {
	if !reaches(c, r.providers()) {
		return false
	}
	name := strings.Trim(c.Domain, "[]")
	return strings.HasPrefix(name, ".") || c.SourcePort <= 0 || r.providers().MatchAddr(name, c.SourcePort) ||
		!r.job.Site.Apps().MatchAddr(name, c.SourcePort)
}

// reaches reports whether any of the hosts would be sent a cookie.
func reaches(c browser.Cookie, hosts site.Hosts) bool {
	return hosts.MatchName(strings.Trim(c.Domain, ".[]")) || slices.ContainsFunc(hosts, func(h site.Host) bool { return c.ForHost(h.Name) })
}

func matchOrigin(hosts site.Hosts, origin string) bool {
	u, err := url.Parse(origin)
	return err == nil && hosts.Match(u)
}

// restore puts a state into a cell that has loaded nothing yet.
func (c *cell) restore(ctx context.Context, state page.State) error {
	for _, o := range state.Origins {
		if len(o.Session) > 0 {
			c.storage.Seed(o.Origin, o.Session, true)
		}
	}
	return page.WriteState(ctx, c.context, state)
}

// read returns every cookie, and the storage of those of the hosts' origins that
// the cell has written to or was given.
func (c *cell) read(ctx context.Context, hosts site.Hosts, given []page.OriginState) (page.State, error) {
	var state page.State
	c.wasRead.Store(true)
	cookies := make(chan error, 1)
	go func() {
		var err error
		state.Cookies, err = c.context.Cookies(ctx)
		cookies <- err
	}()
	origins, err := c.readOrigins(ctx, hosts, given)
	err = cmp.Or(<-cookies, err)
	state.Origins = origins
	return state, err
}

func (c *cell) readOrigins(ctx context.Context, hosts site.Hosts, given []page.OriginState) ([]page.OriginState, error) {
	var all []page.OriginState
	has := func(origin string) bool {
		return slices.ContainsFunc(all, func(o page.OriginState) bool { return o.Origin == origin })
	}
	// Opening an origin's storage is slow, and most sites never touch theirs. A popup's writes are not seen.
	written := c.written()
	untouched := func(origin string) bool {
		return !c.hadPopups() && !slices.Contains(written, origin) && !slices.ContainsFunc(given, func(o page.OriginState) bool { return o.Origin == origin })
	}
	// A cross-site frame sees only a partition, which no other page can use.
	for _, f := range c.main.Frames() {
		document := f.Current()
		u, err := url.Parse(f.State().URL)
		if err != nil || document == nil || document.Session != c.main.Session || !hosts.Match(u) || has(site.Origin(u)) || untouched(site.Origin(u)) {
			continue
		}
		stored, err := document.ReadStorage(ctx)
		if err != nil && f == c.main.Main() {
			return nil, err
		}
		if err == nil {
			all = append(all, stored)
		}
	}
	left := slices.DeleteFunc(written, func(origin string) bool { return has(origin) || !matchOrigin(hosts, origin) })
	more, err := page.ReadOrigins(ctx, c.context, left...)
	all = append(all, more...)
	for _, o := range given {
		if !has(o.Origin) {
			all = append(all, o)
		}
	}
	return all, err
}
