// Package gate is the CDP door. It lets any stock client drive an agent's own
// tabs, and nothing else in the browser that they share with other agents.
//
// The server authenticates a request, then passes it to [Gate.ServeCDP] or
// [ServeFiles]. What a client may send is the table in methods.go; what it may
// hear is in events.go. Which hosts a page can reach is not decided here, but by
// the proxy of its context.
package gate

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"

	"usher/internal/outcome"
	"usher/internal/scope"
)

// Limits, besides the scope's on tabs, contexts and files.
const (
	maxConnections = 64 // of one agent
	maxSessions    = 4096
	// maxMessage is below the 100 MiB at which Chromium closes its pipe, for everyone.
	maxMessage      = 80 << 20
	maxQueued       = 256 << 20 // bytes that a client has not yet read
	fullQueues      = 4         // times that, for all an agent's clients
	maxPending      = 20_000    // commands not yet answered
	maxPendingBytes = 256 << 20 // of all an agent's connections
)

// Caller is an authenticated agent, and what the server does on its behalf.
type Caller struct {
	Scope *scope.Scope
	// Call runs a tool in a context and returns its result, a JSON object. The
	// text of an error is shown to the agent.
	Call func(ctx context.Context, in *scope.Context, tool string, args []byte) ([]byte, error)
	// SignIn signs a context in to a site, or fails with an outcome.Outcome.
	SignIn func(ctx context.Context, in *scope.Context, siteID string) error
}

// Gate serves every agent's CDP connections.
type Gate struct {
	log    *slog.Logger
	copies tempCopies

	mu     sync.Mutex
	conns  map[*scope.Scope][]*conn
	shares map[*scope.Scope]*share
	claims map[*scope.Context]*conn // contexts that end with a connection
}

// New returns a gate. home is usher's own folder, which no client may name as its own.
func New(home string, log *slog.Logger) *Gate {
	return &Gate{log: log, copies: tempCopies{home: home, limit: maxTempCopies, byAgent: map[string][]tempCopy{}},
		conns: map[*scope.Scope][]*conn{}, shares: map[*scope.Scope]*share{}, claims: map[*scope.Context]*conn{}}
}

// ServeCDP serves a request for an agent's CDP URL. endpoint is that URL as the
// client should dial it, and rest is the request's path below it.
func (g *Gate) ServeCDP(w http.ResponseWriter, r *http.Request, endpoint, rest string, caller Caller) {
	// Some clients append to the whole URL, and so to its query.
	siteID, appended, _ := strings.Cut(r.URL.Query().Get("site"), "/")
	rest = strings.Trim(rest+"/"+appended, "/")
	switch {
	case r.URL.Query().Has("site") && siteID == "":
		http.Error(w, "?site= needs the id of a site", http.StatusBadRequest)
	case rest == "json/version":
		serveVersion(w, r, withSite(endpoint, siteID), caller.Scope)
	case rest == "json" || rest == "json/list":
		serveList(w, siteID, caller.Scope)
	// Unless it is told to, chromedp takes a URL as it is only if it looks like Chromium's own.
	case rest != "" && !strings.HasPrefix(rest, "devtools/browser"):
		http.Error(w, "not found: the CDP URL has /json/version and /json/list below it", http.StatusNotFound)
	case !strings.EqualFold(r.Header.Get("Upgrade"), "websocket"):
		w.Header().Set("Upgrade", "websocket")
		http.Error(w, "this is a CDP endpoint: connect to it with a WebSocket client", http.StatusUpgradeRequired)
	default:
		g.connect(w, r, siteID, caller)
	}
}

func (g *Gate) connect(w http.ResponseWriter, r *http.Request, siteID string, caller Caller) {
	c := newConn(g, caller, siteID)
	if !g.admit(c) {
		c.end(errHungUp)
		http.Error(w, fmt.Sprintf("an agent may have %d CDP connections: close one first", maxConnections), http.StatusTooManyRequests)
		return
	}
	defer c.clearUp()
	if err := c.open(r.Context()); err != nil {
		fail(w, err)
		return
	}
	c.serve(w, r)
}

// fail reports why there is no connection. A failed sign-in is its outcome.
func fail(w http.ResponseWriter, err error) {
	o, ok := errors.AsType[outcome.Outcome](err)
	switch {
	case !ok:
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	case o.Status == outcome.Error:
		writeJSON(w, http.StatusBadGateway, o)
	default:
		writeJSON(w, http.StatusForbidden, o)
	}
}

func writeJSON(w http.ResponseWriter, status int, v any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, v, lenient) // the client has gone
}

func (g *Gate) admit(c *conn) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.conns[c.Scope]) >= maxConnections {
		return false
	}
	g.conns[c.Scope] = append(g.conns[c.Scope], c)
	return true
}

func (g *Gate) forget(c *conn) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.conns[c.Scope] = slices.DeleteFunc(g.conns[c.Scope], func(other *conn) bool { return other == c })
	if len(g.conns[c.Scope]) == 0 {
		delete(g.conns, c.Scope)
	}
}

// claim makes a context end with a connection.
func (g *Gate) claim(in *scope.Context, c *conn) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.claims[in] = c
	stop := context.AfterFunc(c.life, in.Close)
	context.AfterFunc(in.Life(), func() {
		stop()
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.claims, in)
	})
}

func (g *Gate) claimant(in *scope.Context) *conn {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.claims[in]
}

// dismissOrphanDialog frees a tab from a dialog that no client is left to answer.
func (g *Gate) dismissOrphanDialog(tab *scope.Target) {
	g.mu.Lock()
	conns := slices.Clone(g.conns[tab.Context.Scope])
	g.mu.Unlock()
	if !slices.ContainsFunc(conns, func(c *conn) bool { return len(c.sessionsOn(tab.ID)) > 0 }) {
		tab.DismissDialog()
	}
}
