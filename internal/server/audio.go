package server

import (
	"cmp"
	"errors"
	"strings"

	"usher/internal/access"
	"usher/internal/audio"
	"usher/internal/hands"
	"usher/internal/tools"
)

// voiceFlags are what the agents' browser needs for calls.
func (s *Server) voiceFlags() []string {
	if !s.config.Voice {
		return nil
	}
	return []string{audio.BrowserFlag}
}

// mountAudio serves the routes of calls. With voice off there is never one, and they say so.
func (s *Server) mountAudio() {
	s.calls = audio.New(s.life, s.log)
	s.calls.Mount(s.agents)
}

// furnishAudio adds the tools, if the owner has turned voice on.
func (s *Server) furnishAudio(d *desk, h *hands.Hands) {
	if s.config.Voice {
		d.tools.Add(tools.Audio(h, s.calls, strings.TrimRight(cmp.Or(s.config.PublicURL, s.URL), "/"))...)
	}
}

// hostOfCall returns the person at whose home a call's address is served, or "" if it names nobody.
func (s *Server) hostOfCall(person string) (string, error) {
	_, err := s.access.Person(person)
	if errors.Is(err, access.ErrUnknownPerson) {
		return "", nil
	}
	return person, err
}
