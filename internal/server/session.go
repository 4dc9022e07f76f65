package server

import (
	"usher/internal/access"
	"usher/internal/cleanroom"
	"usher/internal/config"
	"usher/internal/egress"
	"usher/internal/session"
	"usher/internal/site"
	"usher/internal/tools"
)

// furnishSessions adds the credential tools.
func (s *Server) furnishSessions(d *desk) {
	d.sessions = session.New(session.Config{
		Access: s.access, Guard: d.guard, Browser: s.browser, Scopes: d.scopes, Agents: d.keeper,
		Portal: s.publicURL(), Unattended: s.config.Unattended, Log: s.log,
	})
	d.onClose(d.sessions.Close)
	d.tools.Add(tools.Credentials(d.sessions)...)
	s.trustAuthorities(d)
}

// trustAuthorities has the agents' browser trust their sites' private authorities.
func (s *Server) trustAuthorities(d *desk) {
	if s.access.Locked() {
		return
	}
	agents, err := s.access.Agents(s.access.Vault.DB, d.person)
	var sites []*site.Site
	seen := map[string]bool{}
	for i := 0; i < len(agents) && err == nil; i++ {
		var grants []access.Grant
		grants, err = s.access.Grants(agents[i].ID)
		for _, g := range grants {
			if g.Site.TLS.CA != "" && !seen[g.Site.ID] {
				seen[g.Site.ID], sites = true, append(sites, g.Site)
			}
		}
	}
	if err != nil {
		s.log.Error("sites' certificate authorities cannot be read", "error", err)
		return
	}
	d.keeper.SetAnchors(cleanroom.Anchors(sites...))
}

// NewGuard is a person's egress guard, for a command that runs a clean room without a server.
func NewGuard(c *config.Config, a *access.Access, person string) (*egress.Guard, error) {
	guard, err := newGuard(c, egress.Config{}, nil)
	if err != nil {
		return nil, err
	}
	bound, err := boundOf(a, person)
	return guard.Within(func() *egress.Bound { return bound }), err
}
