package server

import (
	"usher/internal/bus"
	"usher/internal/fleet"
)

// mountFleet serves the bus.
func (s *Server) mountFleet() {
	s.fleet = fleet.New(s.access, s.log)
	door := bus.New(s.fleet, s.log)
	s.onClose(s.fleet.Close)
	s.onClose(door.Wait)
	s.agents.Handle("/api/", door.REST())
	s.nodes.HandleFunc("GET /socket/websocket", door.ServeSocket)
}
