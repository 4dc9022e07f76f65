package server

import (
	"context"
	"encoding/json/v2"
	"net/http"
	"net/url"
	"strings"

	"usher/internal/access"
	"usher/internal/gate"
	"usher/internal/outcome"
	"usher/internal/scope"
	"usher/internal/tools"
)

// mountGate serves CDP and agents' folders.
func (s *Server) mountGate() {
	door := gate.New(s.config.Home, s.log)
	connect := func(w http.ResponseWriter, r *http.Request, agent *access.Agent, d *desk) {
		if own, ok := s.scopeOf(w, r, agent, d); ok {
			door.ServeCDP(w, r, s.cdpURL(r), r.PathValue("rest"), s.caller(agent, d, own))
		}
	}
	serveCDP := func(w http.ResponseWriter, r *http.Request) {
		if agent, ok := s.authenticate(w, r.PathValue("token")); ok {
			s.atDesk(w, r, agent, connect)
		}
	}
	s.agents.HandleFunc("GET /cdp/{token}", serveCDP)
	s.agents.HandleFunc("GET /cdp/{token}/{rest...}", serveCDP)

	files := s.withDesk(func(w http.ResponseWriter, r *http.Request, agent *access.Agent, d *desk) {
		if own, ok := s.scopeOf(w, r, agent, d); ok {
			gate.ServeFiles(w, r, own.Files, r.PathValue("name"))
		}
	})
	s.agents.Handle("/v1/files", files)
	s.agents.Handle("/v1/files/{name...}", files)
}

// scopeOf returns an agent's scope, or answers the request itself.
func (s *Server) scopeOf(w http.ResponseWriter, r *http.Request, agent *access.Agent, d *desk) (*scope.Scope, bool) {
	own, err := d.scopes.For(r.Context(), agent.ID)
	if err != nil {
		s.log.Warn("an agent's grants cannot be read", "agent", agent.Name, "error", err)
		tools.Refuse(w, http.StatusServiceUnavailable, "this agent's grants cannot be read; the server's log says why")
	}
	return own, err == nil
}

// cdpURL is the request's CDP URL, by the name under which the client reached the server.
func (s *Server) cdpURL(r *http.Request) string {
	endpoint := url.URL{Scheme: "ws", Host: r.Host, Path: "/cdp/" + r.PathValue("token")}
	if public, err := url.Parse(s.config.PublicURL); err == nil && public.Scheme == "https" && strings.EqualFold(public.Host, r.Host) {
		endpoint.Scheme = "wss"
	}
	return endpoint.String()
}

func (s *Server) caller(connected *access.Agent, d *desk, own *scope.Scope) gate.Caller {
	call := func(ctx context.Context, in *scope.Context, tool string, args []byte) ([]byte, error) {
		// A connection lasts, so the agent is read again for each call.
		agent, err := s.access.Agent(connected.ID)
		if err != nil {
			return nil, outcome.Because(outcome.BackendUnavailable)
		}
		return d.tools.Call(ctx, tools.Call{Agent: agent, Context: in}, tool, args)
	}
	signIn := func(ctx context.Context, in *scope.Context, siteID string) error {
		var result []byte
		args, err := json.Marshal(map[string]string{"binding_id": siteID})
		if err == nil {
			result, err = call(ctx, in, "request_fill", args)
		}
		if err != nil { // such as that an agent with no site has no such tool
			return outcome.Of(err, outcome.PolicyDenied)
		}
		var got outcome.Outcome
		if err := json.Unmarshal(result, &got); err != nil || got.Status == outcome.Filled {
			return err
		}
		return got
	}
	return gate.Caller{Scope: own, Call: call, SignIn: signIn}
}
