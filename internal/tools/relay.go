package tools

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"usher/internal/config"
)

const (
	relayRetry   = time.Second
	relayConnect = 10 * time.Second
)

// Relay is an MCP server that passes tool calls on to a running usher. It holds
// nothing but an agent's token, and outlives any number of servers.
type Relay struct {
	// URL is the server's /mcp.
	URL, Token string
	// Standby is listed while there is no server: many hosts ask only once, and
	// would otherwise have no tool to call when the server is back.
	Standby []Tool
	// Say tells the person about the server's absence.
	Say func(string)

	server *mcp.Server
	status atomic.Int32 // of the server's last refusal of the connection
	listed atomic.Bool  // the host holds a list that a new server may make stale

	mu       sync.Mutex
	upstream *mcp.ClientSession
}

// Run serves until the host hangs up or ctx ends.
func (r *Relay) Run(ctx context.Context, host mcp.Transport) error {
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel()
	r.server = newMCPServer()
	r.server.AddReceivingMiddleware(listBriefly, r.forward)
	watching.Go(func() { r.watch(ctx) })
	return r.server.Run(ctx, host)
}

// watch stays connected, so that the host hears of changes without calling.
func (r *Relay) watch(ctx context.Context) {
	said := ""
	for {
		if s, err := r.connect(ctx); err == nil {
			said = ""
			stop := context.AfterFunc(ctx, func() { r.drop(s) })
			_ = s.Wait() // why it ended shows when connecting again
			stop()
			r.drop(s)
		} else if err.Error() != said && ctx.Err() == nil {
			said = err.Error()
			r.Say(said)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(relayRetry):
		}
	}
}

// RoundTrip adds the token to each request.
func (r *Relay) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", "Bearer "+r.Token)
	resp, err := http.DefaultTransport.RoundTrip(req)
	if err == nil {
		r.status.Store(int32(resp.StatusCode))
	} else {
		r.status.Store(0)
	}
	return resp, err
}

func (r *Relay) connect(ctx context.Context) (*mcp.ClientSession, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.upstream != nil {
		return r.upstream, nil
	}
	ctx, cancel := context.WithTimeout(ctx, relayConnect)
	defer cancel()
	client := mcp.NewClient(&mcp.Implementation{Name: "usher mcp", Version: config.Version()}, &mcp.ClientOptions{
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { r.announce() },
	})
	// A redirect would carry the token elsewhere.
	web := &http.Client{Transport: r, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	s, err := client.Connect(ctx, &mcp.StreamableClientTransport{Endpoint: r.URL, HTTPClient: web, MaxRetries: -1, MaxEventSize: -1}, nil)
	if err != nil {
		return nil, r.absence()
	}
	if r.upstream = s; r.listed.Load() {
		r.announce()
	}
	return s, nil
}

// absence says why the server cannot be used, and what its owner must do.
func (r *Relay) absence() error {
	switch status := int(r.status.Load()); status {
	case 0, http.StatusOK:
		return fmt.Errorf("usher is not running at %s: start it with `usher serve` (or `usher service install`), then call again", r.URL)
	case http.StatusUnauthorized:
		return errors.New("usher does not know this USHER_TOKEN: it may have been revoked; `usher agent add NAME` prints a new one")
	default:
		return fmt.Errorf("%s answered %d %s: set USHER_URL to the address that `usher serve` prints", r.URL, status, http.StatusText(status))
	}
}

func (r *Relay) drop(s *mcp.ClientSession) {
	r.mu.Lock()
	if r.upstream == s {
		r.upstream = nil
	}
	r.mu.Unlock()
	_ = s.Close() // the server may be gone
}

// announce sends the host list_changed. The SDK does so only when its own list
// changes, and forward keeps that list from being seen.
func (r *Relay) announce() {
	r.server.AddTool(&mcp.Tool{Name: "changed", InputSchema: map[string]any{"type": "object"}}, nil)
}

func (r *Relay) forward(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		switch req := req.(type) {
		case *mcp.ListToolsRequest:
			return r.list(ctx), nil
		case *mcp.CallToolRequest:
			return r.call(ctx, req)
		}
		return next(ctx, method, req)
	}
}

func (r *Relay) list(ctx context.Context) *mcp.ListToolsResult {
	defer r.listed.Store(true)
	if s, err := r.connect(ctx); err == nil {
		if list, err := s.ListTools(ctx, nil); err == nil {
			return &mcp.ListToolsResult{Tools: list.Tools}
		}
		r.drop(s)
	}
	list := &mcp.ListToolsResult{}
	for i := range r.Standby {
		list.Tools = append(list.Tools, r.Standby[i].describe())
	}
	return list
}

func (r *Relay) call(ctx context.Context, req *mcp.CallToolRequest) (mcp.Result, error) {
	s, err := r.connect(ctx)
	if err != nil {
		return refusal(err.Error()), nil
	}
	defer reportProgress(ctx, req)()
	params := &mcp.CallToolParams{Name: req.Params.Name}
	if len(req.Params.Arguments) > 0 {
		params.Arguments = req.Params.Arguments
	}
	result, err := s.CallTool(ctx, params)
	if err == nil {
		return &mcp.CallToolResult{Content: result.Content, StructuredContent: result.StructuredContent, IsError: result.IsError}, nil
	}
	if refused, ok := errors.AsType[*jsonrpc.Error](err); ok && refused.Code == jsonrpc.CodeInvalidParams {
		return nil, refused
	}
	if ctx.Err() != nil {
		return nil, err
	}
	// The call may have had its effect, so it is not sent again.
	r.drop(s)
	if _, err := r.connect(ctx); err != nil {
		return refusal(err.Error()), nil
	}
	return refusal("usher restarted during this call, which may or may not have had its effect; look, then call again"), nil
}
