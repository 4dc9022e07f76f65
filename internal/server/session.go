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

// mountSession adds the credential tools, and keeps the agents' browser trusting their sites' authorities.
func (s *Server) mountSession() {
	s.sessions = session.New(session.Config{
		Access: s.access, Guard: s.guard, Browser: s.browser, Scopes: s.scopes, Agents: s.keeper,
		Portal: s.URL, Unattended: s.config.Unattended, Log: s.log,
	})
	s.onClose(s.sessions.Close)
	s.signIn = s.sessions.OnTheWay
	s.tools.Add(tools.Credentials(s.sessions)...)

	s.trustAuthorities()
	s.onClose(s.access.Watch(func(c access.Change) {
		if c.Kind == access.SiteChanged {
			s.sessions.SiteChanged(c.Person, c.Name)
		}
		if c.Kind == access.AgentChanged || c.Kind == access.SiteChanged || c.Kind == access.Unlocked {
			s.trustAuthorities()
		}
	}))
}

func (s *Server) trustAuthorities() {
	if s.access.Locked() {
		return
	}
	agents, err := s.access.Agents(s.access.Vault.DB, s.access.Vault.Person())
	var sites []*site.Site
	seen := map[string]bool{}
	for i := 0; i < len(agents) && err == nil; i++ {
		var grants []access.Grant
		grants, err = s.access.Grants(agents[i].ID)
		for _, g := range grants {
			if g.Site.TLS.CA != "" && !seen[g.Site.ID] {
				seen[g.Site.ID], sites = true, append(sites, &g.Site)
			}
		}
	}
	if err != nil {
		s.log.Error("sites' certificate authorities cannot be read", "error", err)
		return
	}
	s.keeper.SetAnchors(cleanroom.Anchors(sites...))
}

// NewGuard is the server's egress guard, for a command that runs a clean room without a server.
func NewGuard(c *config.Config) (*egress.Guard, error) { return newGuard(c, egress.Config{}, nil) }
