package server

import (
	"errors"
	"io"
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
	w.Header().Set("X-Robots-Tag", "noindex, nofollow, noarchive, nosnippet, noimageindex")
	w.Header().Set("X-Usher-Portal", "1") // a lent browser keeps its tasks off any origin that says this
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	first, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	origins := r.Header.Values("Origin")
	switch {
	case first == "healthz": // a load balancer asks by address
		s.people.ServeHTTP(w, r)
	case !s.goesBy(r.Host):
		tools.Refuse(w, http.StatusForbidden, "this server does not go by that name; use 127.0.0.1, or set public_url in its config.yaml")
	case first == "cdp" || first == "mcp" || first == "v1" || first == "api":
		admit(w, r, s.agents, len(origins) == 0)
	case first == "socket":
		admit(w, r, s.nodes, len(origins) == 0 || len(origins) == 1 && strings.HasPrefix(origins[0], "chrome-extension://"))
	default:
		s.people.ServeHTTP(w, r)
	}
}

func admit(w http.ResponseWriter, r *http.Request, routes http.Handler, notFromAPage bool) {
	if !notFromAPage {
		tools.Refuse(w, http.StatusForbidden, "a request with an Origin header comes from a web page, and is refused")
		return
	}
	routes.ServeHTTP(w, r)
}

// goesBy refuses the name of a page that has rebound its own to this address.
func (s *Server) goesBy(host string) bool {
	name := strings.ToLower((&url.URL{Host: host}).Hostname())
	return site.IsLoopback(name) || slices.Contains(s.names, name)
}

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
		tools.Refuse(w, http.StatusUnauthorized, why)
	default:
		s.log.Error("a token cannot be checked", "error", err)
		tools.Refuse(w, http.StatusServiceUnavailable, "the vault cannot be read; the server's log says why")
	}
	return nil, false
}

// withAgent serves requests that carry an agent's token as a bearer.
func (s *Server) withAgent(serve func(http.ResponseWriter, *http.Request, *access.Agent)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if !strings.EqualFold(scheme, "Bearer") {
			token = ""
		}
		if agent, ok := s.authenticate(w, strings.TrimSpace(token)); ok {
			serve(w, r, agent)
		}
	})
}

func (s *Server) mountOperations() {
	for path, text := range map[string]string{"/healthz": "ok\n", "/robots.txt": "User-agent: *\nDisallow: /\n"} {
		s.people.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
			_, _ = io.WriteString(w, text) // a client that has left needs no answer
		})
	}
}
