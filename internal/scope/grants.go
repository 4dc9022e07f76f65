package scope

import (
	"slices"
	"strings"

	"usher/internal/browser"
	"usher/internal/egress"
	"usher/internal/site"
)

// Grants are what the owner has given one agent.
type Grants struct {
	// Name is the agent's, for advice on how to allow what was refused.
	Name string
	// Sites are those it may sign in to. A site of which it holds only a capture
	// is not among them, and so opens no address. A site that changes is a new value.
	Sites     []*site.Site
	Allow     site.Hosts
	OnlyHosts site.Hosts
}

// Named returns the hosts that the owner has named for the agent, which are open even if local.
func (g Grants) Named() site.Hosts {
	var ofSites site.Hosts
	for _, s := range g.Sites {
		ofSites = append(append(ofSites, s.Hosts...), s.AppHosts...)
	}
	return g.Allow.With(ofSites...)
}

func (g Grants) same(other Grants) bool {
	return g.Name == other.Name && slices.Equal(g.Sites, other.Sites) && slices.Equal(g.Allow, other.Allow) && slices.Equal(g.OnlyHosts, other.OnlyHosts)
}

func (g Grants) authorities() (all []string) {
	for _, s := range g.Sites {
		if s.TLS.CA != "" {
			all = append(all, s.TLS.CA)
		}
	}
	return all
}

func (g Grants) rules() egress.Rules {
	return egress.Rules{Agent: g.Name, Local: g.Named(), Only: g.OnlyHosts}
}

// MayRead reports whether a client may see a cookie. One that is HttpOnly must
// belong to a site that exports its session, and could belong to no other.
func (g Grants) MayRead(c browser.Cookie) bool {
	if !c.HTTPOnly {
		return true
	}
	claimed := func(exports bool) bool {
		return slices.ContainsFunc(g.Sites, func(s *site.Site) bool { return s.ExportSession == exports && mayBelongTo(c, s) })
	}
	return claimed(true) && !claimed(false)
}

// CookieGrants are the grants by which to judge the context's cookies. A site that
// has been taken from the agent counts, unexported, until its session is gone too:
// meanwhile its cookies would pass for those of a sibling that exports its own.
func (c *Context) CookieGrants() Grants {
	grants := c.Scope.Grants()
	c.state.mu.Lock()
	defer c.state.mu.Unlock()
	for _, held := range c.state.holdings {
		if !slices.ContainsFunc(grants.Sites, func(s *site.Site) bool { return s.ID == held.Site }) {
			grants.Sites = append(slices.Clip(grants.Sites), &site.Site{ID: held.Site, AppHosts: held.Hosts})
		}
	}
	return grants
}

// mayBelongTo takes the whole registrable domain as a site's, since a sign-in
// may land anywhere in it. Two servers on one host are told apart by port.
func mayBelongTo(c browser.Cookie, s *site.Site) bool {
	name := strings.Trim(c.Domain, ".[]")
	hostOnly := !strings.HasPrefix(c.Domain, ".")
	return slices.ContainsFunc(s.AllHosts(), func(h site.Host) bool {
		otherServer := hostOnly && h.Name == name && h.Port != 0 && c.SourcePort > 0 && c.SourcePort != h.Port
		return !otherServer && site.SameSite(h.Name, name)
	})
}
