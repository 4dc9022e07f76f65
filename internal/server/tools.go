package server

import (
	"context"

	"usher/internal/access"
	"usher/internal/hands"
	"usher/internal/scope"
	"usher/internal/tools"
)

// mountTools adds the browser tools, and serves the table as MCP and REST.
func (s *Server) mountTools() {
	s.tools.Add(tools.Browser(hands.New(s.access, s.scopes, s.signIn))...)
	s.agents.Handle("/mcp", s.withAgent(s.tools.ServeMCP))
	s.agents.Handle("/mcp/{$}", s.withAgent(s.tools.ServeMCP))
	s.agents.Handle("GET /v1/tools", s.withAgent(s.tools.ServeList))
	s.agents.Handle("POST /v1/tools/{name}", s.withAgent(s.tools.ServeCall))
}

// callTool is the table as the gate's Usher.call. A nil context means the agent's
// default one. An error is a mistake in the call, and its text is for the agent.
func (s *Server) callTool(ctx context.Context, agent *access.Agent, in *scope.Context, tool string, args []byte) ([]byte, error) {
	return s.tools.Call(ctx, tools.Call{Agent: agent, Context: in}, tool, args)
}
