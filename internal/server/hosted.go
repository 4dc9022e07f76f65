package server

import "usher/internal/hosted"

func (s *Server) isBridge() bool { return s.access.Backend.Capabilities().Witness }

// mountHosted lets paired bridges use this vault. A bridge has none of its own to offer.
func (s *Server) mountHosted() {
	if !s.isBridge() {
		hosted.Mount(s.agents, s.access, s.log)
	}
}
