package tools_test

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"usher/internal/access"
	"usher/internal/tools"
)

type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(r)
}

// client is the official client, with what it has been told.
type client struct {
	*mcp.ClientSession
	t                 *testing.T
	changed, progress chan string
}

func connect(t *testing.T, transport mcp.Transport, version string) client {
	c := client{t: t, changed: make(chan string, 99), progress: make(chan string, 99)}
	var err error
	c.ClientSession, err = mcp.NewClient(&mcp.Implementation{Name: "test"}, &mcp.ClientOptions{
		ToolListChangedHandler:      func(context.Context, *mcp.ToolListChangedRequest) { c.changed <- "changed" },
		ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) { c.progress <- r.Params.Message },
	}).Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: version})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

func overHTTP(url, token string) mcp.Transport {
	return &mcp.StreamableClientTransport{Endpoint: url + "/mcp", HTTPClient: &http.Client{Transport: bearer(token)}, MaxRetries: -1}
}

func overRelay(t *testing.T, url, token string) mcp.Transport {
	host, relayEnd := mcp.NewInMemoryTransports()
	relay := &tools.Relay{URL: url + "/mcp", Token: token, Standby: tools.Browser(nil), Say: func(string) {}}
	var running sync.WaitGroup
	running.Go(func() { _ = relay.Run(t.Context(), relayEnd) }) // it ends with the test's context
	t.Cleanup(running.Wait)
	return host
}

func (w *world) serve(t *testing.T, address string) *httptest.Server {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	s := &httptest.Server{Listener: listener, Config: &http.Server{Handler: w.handler}}
	s.Start()
	t.Cleanup(func() { w.Close(); s.Close() })
	return s
}

func (c client) names() string {
	c.t.Helper()
	list, err := c.ListTools(c.t.Context(), nil)
	if err != nil {
		c.t.Fatal(err)
	}
	var names []string
	for _, tool := range list.Tools {
		names = append(names, tool.Name)
	}
	return strings.Join(names, " ")
}

// call returns the whole result as JSON.
func (c client) call(tool string, args any) string {
	c.t.Helper()
	result, err := c.CallTool(c.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: args})
	if err != nil {
		c.t.Fatal(err)
	}
	encoded, _ := json.Marshal(result)
	return string(encoded)
}

func await(t *testing.T, what string, events <-chan string) {
	t.Helper()
	select {
	case <-events:
	case <-time.After(time.Minute):
		t.Fatalf("no %s", what)
	}
}

func TestMCP(t *testing.T) {
	for _, version := range []string{"2025-06-18", "2026-07-28"} {
		for _, door := range []string{"http", "relay"} {
			t.Run(door+" "+version, func(t *testing.T) {
				t.Parallel()
				w := newWorld(t)
				url := w.serve(t, "127.0.0.1:0").URL
				transport := overHTTP(url, "a")
				if door == "relay" {
					transport = overRelay(t, url, "a")
				}
				converse(t, w, connect(t, transport, version))
			})
		}
	}
}

func converse(t *testing.T, w *world, c client) {
	list, err := c.ListTools(t.Context(), nil)
	if err != nil || c.names() != "break echo hang prose" {
		t.Fatal(c.names(), err)
	}
	described, _ := json.Marshal(list.Tools[1])
	for _, want := range []string{`"readOnlyHint":true`, `"additionalProperties":false`, `"required":["word"]`, `"outputSchema":{"properties"`} {
		if !strings.Contains(string(described), want) {
			t.Errorf("no %s in %s", want, described)
		}
	}
	if got := c.call("echo", map[string]any{"word": "hi"}); !strings.Contains(got, `"structuredContent":{"word":"hi"}`) {
		t.Errorf("echo: %s", got)
	}
	if got := c.call("echo", map[string]any{"word": "hi", "url": "x"}); !strings.Contains(got, `"isError":true`) {
		t.Errorf("an extra argument: %s", got)
	}
	if got := c.call("prose", nil); strings.Count(got, "only-once") != 1 || strings.Contains(got, "structuredContent") {
		t.Errorf("prose: %s", got)
	}
	if _, err := c.CallTool(t.Context(), &mcp.CallToolParams{Name: "fleet"}); err == nil {
		t.Error("a tool that is not offered can be called")
	}

	ctx, cancel := context.WithCancel(t.Context())
	long := &mcp.CallToolParams{Name: "hang"}
	long.SetProgressToken("p")
	go c.CallTool(ctx, long) //nolint:errcheck // It is cancelled.
	await(t, "call", w.began)
	await(t, "progress", c.progress)
	cancel()
	await(t, "cancellation", w.finished)

	w.change(func(o map[string]access.Offers) { o["a"] = access.Offers{Fleet: true} })
	await(t, "list_changed", c.changed)
	if got := c.names(); got != "break echo fleet hang prose" {
		t.Errorf("after a grant: %s", got)
	}

	go c.CallTool(t.Context(), &mcp.CallToolParams{Name: "hang"}) //nolint:errcheck // It is cut off.
	await(t, "call", w.began)
	w.change(func(o map[string]access.Offers) { delete(o, "a") })
	await(t, "end of a revoked agent's call", w.finished)
	if result, err := c.CallTool(t.Context(), &mcp.CallToolParams{Name: "prose"}); err == nil && !result.IsError {
		t.Error("a revoked agent is answered")
	}
}

func TestASessionBelongsToOneAgentAndEndsWithIt(t *testing.T) {
	w := newWorld(t)
	url := w.serve(t, "127.0.0.1:0").URL
	c := connect(t, overHTTP(url, "a"), "2025-06-18")
	for token, want := range map[bearer]int{"a": http.StatusOK, "b": http.StatusNotFound} {
		r, _ := http.NewRequest(http.MethodPost, url+"/mcp", strings.NewReader(`{"jsonrpc":"2.0","id":"x","method":"tools/list"}`))
		r.Header = http.Header{"Mcp-Session-Id": {c.ID()}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
		resp, err := token.RoundTrip(r)
		if err != nil || resp.StatusCode != want {
			t.Fatalf("as %s: %v, %v", token, resp, err)
		}
		resp.Body.Close()
	}
	ended := make(chan string)
	go func() { c.Wait(); close(ended) }() //nolint:errcheck // Any end will do.
	w.change(func(o map[string]access.Offers) { delete(o, "a") })
	await(t, "end of the session", ended)
}

func TestTheRelayOutlivesServers(t *testing.T) {
	first := newWorld(t).serve(t, "127.0.0.1:0")
	first.Close()
	c := connect(t, overRelay(t, first.URL, "a"), "2025-06-18")
	if !strings.Contains(c.names(), "browser_navigate") {
		t.Errorf("with no server it lists %q", c.names())
	}
	for range 2 {
		if got := c.call("prose", nil); !strings.Contains(got, "usher serve") {
			t.Fatalf("with no server: %s", got)
		}
		w := newWorld(t)
		s := w.serve(t, first.Listener.Addr().String())
		await(t, "list_changed", c.changed)
		if got := c.call("prose", nil); !strings.Contains(got, "only-once") || c.names() != "break echo hang prose" {
			t.Fatalf("with a server: %s", got)
		}
		w.Close()
		s.Close()
	}
	// A call straight after a restart does not wait for the relay to notice.
	newWorld(t).serve(t, first.Listener.Addr().String())
	if got := c.call("prose", nil); !strings.Contains(got, "only-once") {
		t.Fatalf("after a restart: %s", got)
	}
	if got := connect(t, overRelay(t, first.URL, "stranger"), "").call("prose", nil); !strings.Contains(got, "USHER_TOKEN") {
		t.Fatalf("with a bad token: %s", got)
	}
}
