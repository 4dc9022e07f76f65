package server

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"usher/internal/access"
	"usher/internal/site"
	"usher/internal/tools"
)

// route hands a request to its kind of caller's routes, by the first word of its
// path. No path is ever logged, since the gate's holds a token.
func (s *Server) route(w http.ResponseWriter, r *http.Request) {
	mark(w)
	first, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	origins := r.Header.Values("Origin")
	from := s.transport.peerOf(r)
	if from.encrypted {
		w.Header().Set("Strict-Transport-Security", "max-age=31536000")
	}
	if r.Method == http.MethodPost {
		s.ops.posts.add(1)
		defer s.ops.posts.add(-1)
	}
	switch {
	case first == "healthz" || first == "metrics": // a load balancer or a scraper asks by address
		s.operators.ServeHTTP(w, r)
	case !s.transport.private(from):
		s.refuse(w, "plain_http", http.StatusForbidden, "plain http is refused from your address, and any token that you sent was exposed; use https")
	case !s.goesBy(r.Host):
		s.refuse(w, "host", http.StatusForbidden, "this server does not go by that name; use 127.0.0.1, or set public_url in its config.yaml")
	case s.ops.draining.Load():
		w.Header().Set("Connection", "close")
		w.Header().Set("Retry-After", "1")
		s.refuse(w, "draining", http.StatusServiceUnavailable, "this server is stopping, and has done nothing with the request; send it again")
	case first == "cdp" || first == "mcp" || first == "v1" || first == "api":
		s.admit(w, r, "agent", s.agents, len(origins) == 0)
	case first == "socket":
		s.admit(w, r, "node", s.nodes, len(origins) == 0 || len(origins) == 1 && strings.HasPrefix(origins[0], "chrome-extension://"))
	default:
		s.admit(w, r, "person", s.people, true)
	}
}

// mark sets the headers that every answer has.
func mark(w http.ResponseWriter) {
	w.Header().Set("X-Robots-Tag", "noindex, nofollow, noarchive, nosnippet, noimageindex")
	w.Header().Set("X-Usher-Portal", "1") // a lent browser keeps its tasks off any origin that says this
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
}

func (s *Server) admit(w http.ResponseWriter, r *http.Request, caller string, routes http.Handler, originAllowed bool) {
	if !originAllowed {
		s.refuse(w, "origin", http.StatusForbidden, "a request with an Origin header comes from a web page, and is refused")
		return
	}
	s.ops.requests.WithLabelValues(caller).Inc()
	routes.ServeHTTP(w, r)
}

// goesBy refuses the name of a page that has rebound its own to this address.
func (s *Server) goesBy(host string) bool {
	name := hostname(host)
	return site.IsLoopback(name) || slices.Contains(s.names, name)
}

func hostname(host string) string { return strings.ToLower((&url.URL{Host: host}).Hostname()) }

// authenticate returns the agent that holds a token, or answers the request itself.
func (s *Server) authenticate(w http.ResponseWriter, token string) (*access.Agent, bool) {
	agent, err := s.access.Authenticate(token)
	switch {
	case err == nil:
		return agent, true
	case errors.Is(err, access.ErrUnknownAgent):
		w.Header().Set("WWW-Authenticate", `Bearer realm="usher"`)
		why := access.ErrUnknownAgent.Error()
		if token == "" {
			why = "send the header Authorization: Bearer TOKEN, with a token from `usher agent add`"
		}
		s.refuse(w, "token", http.StatusUnauthorized, why)
	default:
		s.log.Error("a token cannot be checked", "error", err)
		tools.Refuse(w, http.StatusServiceUnavailable, "the vault cannot be read; the server's log says why")
	}
	return nil, false
}

// withAgent serves requests that carry an agent's token as a bearer.
func (s *Server) withAgent(serve func(http.ResponseWriter, *http.Request, *access.Agent)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if agent, ok := s.authenticate(w, access.TokenIn(r.Header.Get("Authorization"))); ok {
			serve(w, r, agent)
		}
	})
}
