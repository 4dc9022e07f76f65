package server

import (
	"net/http"

	"usher/internal/access"
	"usher/internal/tools"
)

// mountTools serves each person's table as MCP and REST.
func (s *Server) mountTools() {
	for pattern, serve := range map[string]func(*tools.Table, http.ResponseWriter, *http.Request, *access.Agent){
		"/mcp":                  (*tools.Table).ServeMCP,
		"/mcp/{$}":              (*tools.Table).ServeMCP,
		"GET /v1/tools":         (*tools.Table).ServeList,
		"POST /v1/tools/{name}": (*tools.Table).ServeCall,
	} {
		s.agents.Handle(pattern, s.withDesk(func(w http.ResponseWriter, r *http.Request, agent *access.Agent, d *desk) {
			serve(d.tools, w, r, agent)
		}))
	}
}
