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

// refresh has a desk read its agents' grants again, which cuts off any that was revoked.
func (s *Server) refresh(d *desk) {
	d.tools.Refresh()
	if err := d.scopes.Refresh(d.life); err != nil && d.life.Err() == nil {
		s.log.Error("agents' grants cannot be read again", "error", err)
	}
}
