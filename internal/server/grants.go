package server

import (
	"context"
	"errors"

	"usher/internal/access"
	"usher/internal/scope"
)

// grants tells package scope what an agent may do now.
func (s *Server) grants(_ context.Context, agentID string) (scope.Grants, error) {
	agent, err := s.access.Agent(agentID)
	var granted []access.Grant
	if err == nil {
		granted, err = s.access.Grants(agentID)
	}
	if errors.Is(err, access.ErrUnknownAgent) {
		err = scope.ErrRevoked
	}
	if err != nil {
		return scope.Grants{}, err
	}
	grants := scope.Grants{Name: agent.Name, Allow: agent.Allow, OnlyHosts: agent.OnlyHosts}
	for _, g := range granted {
		if !g.Capture {
			grants.Sites = append(grants.Sites, g.Site)
		}
	}
	return grants, nil
}

// onChange returns once the change has had its effect, and the owner's command only then.
func (s *Server) onChange(c access.Change) {
	if c.Kind != access.AgentChanged && c.Kind != access.SiteChanged && c.Kind != access.Unlocked {
		return
	}
	s.tools.Refresh()
	if err := s.scopes.Refresh(s.life); err != nil && s.life.Err() == nil {
		s.log.Error("agents' grants cannot be read again", "error", err)
	}
}
