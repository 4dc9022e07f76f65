package server

import (
	"context"

	"usher/internal/access"
	"usher/internal/scope"
	"usher/internal/site"
)

// savedState keeps agents' default contexts in the vault.
func (s *Server) savedState() scope.StateConfig {
	return scope.StateConfig{
		Load: func(agentID string) ([]byte, error) {
			agent, err := s.access.Agent(agentID)
			if err != nil {
				return nil, err
			}
			return s.access.State(agent)
		},
		Save: func(ctx context.Context, agentID string, data []byte) error {
			agent, err := s.access.Agent(agentID)
			if err != nil {
				return err
			}
			return s.access.SaveState(ctx, agent, data)
		},
		Unwanted: func(agentID string) (site.Hosts, func(context.Context) error, error) {
			agent, err := s.access.Agent(agentID)
			if err != nil {
				return nil, nil, err
			}
			return s.access.Unwanted(agent)
		},
	}
}

// reconcile takes a logout or a lost grant to agents' browsers, and after an
// unlock their saved state. An agent with no scope yet gets both with its first context.
func (s *Server) reconcile(d *desk, c access.Change) {
	for _, each := range d.scopes.Scopes() {
		if c.Kind != access.Unlocked && (c.Kind != access.MustForget || c.Name != each.AgentID) {
			continue
		}
		if err := each.Reconcile(d.life); err != nil && d.life.Err() == nil && each.Life().Err() == nil && !s.access.Locked() {
			s.log.Error("an agent's browser was not brought up to date", "agent", each.Grants().Name, "error", err)
		}
	}
}
