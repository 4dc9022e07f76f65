package scope

import (
	"context"
	"errors"
	"slices"
	"time"

	"usher/internal/browser"
	"usher/internal/page"
	"usher/internal/site"
)

// Holding records whose session a context was given.
type Holding struct {
	Site string `json:"site"`
	// Version is the caller's name for the session. It is emptied when some of
	// the hosts are given to another site, or forgotten.
	Version string     `json:"version"`
	Hosts   site.Hosts `json:"hosts"`
}

type holding struct {
	Holding
	// Shared are its cookies for a whole domain, which a sibling site is sent too.
	Shared []string `json:"shared,omitempty"`
}

// Holdings lists the sites whose sessions are in the context.
func (c *Context) Holdings() []Holding {
	c.state.mu.Lock()
	defer c.state.mu.Unlock()
	all := make([]Holding, len(c.state.holdings))
	for i, h := range c.state.holdings {
		all[i] = h.Holding
	}
	return all
}

// Install gives the context a site's session, in place of all that its hosts had
// there. Any part of the state that is not the hosts' is left out. With no
// storage on either side it costs two calls.
func (c *Context) Install(ctx context.Context, h Holding, state page.State) error {
	// Otherwise an older logout, or the saved state, would come on top of this.
	if !c.state.current.Load() {
		if err := c.Scope.Reconcile(ctx); err != nil {
			return err
		}
	}
	return c.replace(ctx, h, state)
}

// Forget removes the hosts' cookies and storage, from open tabs too.
func (c *Context) Forget(ctx context.Context, hosts site.Hosts) error {
	return c.replace(ctx, Holding{Hosts: hosts}, page.State{})
}

// replaceLimit keeps a tab that never starts from holding the context's state for good.
const replaceLimit = time.Minute

func (c *Context) replace(ctx context.Context, h Holding, state page.State) error {
	s := &c.state
	if err := s.changing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.changing.Release(1)
	ctx, cancel := context.WithTimeout(ctx, replaceLimit)
	defer cancel()
	jar, err := c.Cookies(ctx)
	if err != nil {
		return err
	}
	fresh := page.State{Cookies: bind(state.Cookies, h.Hosts)}
	for _, o := range state.Origins {
		if !o.Empty() && h.Hosts.MatchOrigin(o.Origin) {
			fresh.Origins = append(fresh.Origins, o)
		}
	}

	s.mu.Lock()
	// The site's last session may have covered more hosts than this one.
	hosts := h.Hosts
	for _, held := range s.holdings {
		if held.Site == h.Site {
			hosts = hosts.With(held.Hosts...)
		}
	}
	old := slices.DeleteFunc(jar, func(cookie browser.Cookie) bool { return !belongs(cookie, hosts, s.holdings) })
	// Until all is done the records promise nothing, but still say what to forget.
	doubt(s.holdings, hosts)
	s.hold(Holding{Site: h.Site, Hosts: hosts}, slices.Concat(old, fresh.Cookies))
	s.mu.Unlock()

	err = errors.Join(page.WriteCookies(ctx, c.Context, replacing(old, fresh.Cookies)), c.replaceStorage(ctx, hosts, fresh.Origins))

	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		s.holdings = release(s.holdings, hosts)
		s.hold(h, fresh.Cookies)
	}
	s.touched.Store(true)
	return err
}

// belongs reports whether a cookie is the hosts' to lose. One for a whole domain
// is not, if it came only with the session of a site on other hosts.
func belongs(c browser.Cookie, hosts site.Hosts, holdings []holding) bool {
	ours, others := false, false
	for _, h := range holdings {
		if forDomain(c) && slices.Contains(h.Shared, cookieKey(c)) {
			same := overlap(h.Hosts, hosts)
			ours, others = ours || same, others || !same
		}
	}
	return reaches(c, hosts) && (ours || !others)
}

// covers reports whether the hosts include h's own origin.
func covers(hosts site.Hosts, h site.Host) bool {
	if h.Port != 0 {
		return hosts.MatchAddr(h.Name, h.Port)
	}
	return h.Scheme != "http" && hosts.MatchAddr(h.Name, 443) || h.Scheme != "https" && hosts.MatchAddr(h.Name, 80)
}

func overlap(a, b site.Hosts) bool {
	return slices.ContainsFunc(a, func(h site.Host) bool { return covers(b, h) }) ||
		slices.ContainsFunc(b, func(h site.Host) bool { return covers(a, h) })
}

// hold records a site's session in place of its last. The caller holds mu.
func (s *contextState) hold(h Holding, cookies []browser.Cookie) {
	if h.Site == "" {
		return
	}
	held := holding{Holding: h}
	for _, c := range cookies {
		if forDomain(c) {
			held.Shared = append(held.Shared, cookieKey(c))
		}
	}
	s.holdings = append(slices.DeleteFunc(s.holdings, func(old holding) bool { return old.Site == h.Site }), held)
}

// doubt empties the version of each session that has some of the hosts.
func doubt(holdings []holding, hosts site.Hosts) {
	for i, held := range holdings {
		if overlap(held.Hosts, hosts) {
			holdings[i].Version = ""
		}
	}
}

// release takes the hosts out of every record.
func release(holdings []holding, hosts site.Hosts) []holding {
	doubt(holdings, hosts)
	for i, held := range holdings {
		holdings[i].Hosts = slices.DeleteFunc(slices.Clone(held.Hosts), func(h site.Host) bool {
			return slices.Contains(hosts, h) || !h.Subdomains && covers(hosts, h)
		})
	}
	return slices.DeleteFunc(holdings, func(held holding) bool { return len(held.Hosts) == 0 })
}

func (c *Context) replaceStorage(ctx context.Context, hosts site.Hosts, fresh []page.OriginState) error {
	s := &c.state
	s.mu.Lock()
	old := s.originsOf(hosts)
	for _, origin := range old {
		s.adopt(page.OriginState{Origin: origin})
	}
	for _, o := range fresh {
		s.adopt(o)
	}
	var seeded []<-chan struct{}
	for _, origin := range s.originsOf(hosts) {
		for tab := range s.tabs {
			seeded = append(seeded, tab.Seed(origin, s.origins[origin].seed, true))
		}
	}
	s.mu.Unlock()

	stub := c.newStub()
	defer stub.Close()
	for _, origin := range old {
		if slices.ContainsFunc(fresh, func(o page.OriginState) bool { return o.Origin == origin }) {
			continue
		}
		if tabs := s.openTabs(); len(tabs) > 0 && tabs[0].Clear(ctx, origin) == nil {
			continue
		}
		if err := stub.Clear(ctx, origin); err != nil {
			return err
		}
	}
	for _, o := range fresh {
		write := stub.Write
		if slices.Contains(old, o.Origin) {
			write = stub.Replace
		}
		if err := write(ctx, o); err != nil {
			return err
		}
	}
	s.settle(old, fresh)

	// A tab that is stuck, behind a dialog say, takes its seed when it next runs.
	soon, cancel := context.WithTimeout(ctx, tabPatience)
	defer cancel()
	for _, done := range seeded {
		select {
		case <-done:
		case <-soon.Done():
		}
	}
	return nil
}

// settle voids whatever the saver read while the origins were half written, and
// drops those that are empty and unvisited, so that the next change skips them.
func (s *contextState) settle(cleared []string, written []page.OriginState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	stored := map[string]page.OriginState{}
	for _, origin := range cleared {
		stored[origin] = page.OriginState{Origin: origin}
	}
	for _, o := range written {
		stored[o.Origin] = o
	}
	for origin, o := range stored {
		if o.Empty() && len(s.tabs) == 0 {
			delete(s.origins, origin)
			continue
		}
		var settled originState
		if known := s.origins[origin]; known != nil {
			settled = *known
		}
		settled.lasting, settled.lasting.Session = o, nil
		s.origins[origin] = &settled
	}
}
