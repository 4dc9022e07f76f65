package server

import (
	"usher/internal/bus"
	"usher/internal/fleet"
	"usher/internal/tools"
)

// mountFleet serves the bus and a master's tools.
func (s *Server) mountFleet() {
	f := fleet.New(s.access, s.log)
	door := bus.New(f, s.log)
	s.onClose(f.Close)
	s.onClose(door.Wait)
	s.tools.Add(tools.Fleet(f)...)
	s.agents.Handle("/api/", door.REST())
	s.nodes.HandleFunc("GET /socket/websocket", door.ServeSocket)
}
