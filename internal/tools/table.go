package tools

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"

	"usher/internal/access"
	"usher/internal/outcome"
)

// MaxRequest is the largest request body, in bytes.
const MaxRequest = 16 << 20

// Table holds the tools, and each agent's calls and MCP sessions.
type Table struct {
	log    *slog.Logger
	offers func(agentID string) (access.Offers, error)
	tools  []Tool

	// Observe, if it is set, is told when a call starts, and what it returns is told how it ended.
	Observe func(tool string) (ended func(outcome.Outcome))

	mu      sync.Mutex
	callers map[string]*caller
	closed  bool
}

// caller is an agent that has used the table. Its calls end with ctx.
type caller struct {
	ctx    context.Context
	cancel context.CancelFunc
	mcp    *endpoint // made on first use, under Table.mu
}

// NewTable returns an empty table. The errors that agents are not shown go to log.
func NewTable(offers func(agentID string) (access.Offers, error), log *slog.Logger) *Table {
	return &Table{log: log, offers: offers, callers: map[string]*caller{}}
}

// Add adds tools. Call it before the table is used.
func (t *Table) Add(tools ...Tool) { t.tools = append(t.tools, tools...) }

// Call runs a tool and returns its result as JSON. An error is a *RequestError;
// every other failure is a result.
func (t *Table) Call(ctx context.Context, c Call, name string, args jsontext.Value) (jsontext.Value, error) {
	result, err := t.call(ctx, c, name, args)
	if err != nil {
		return nil, err
	}
	return t.encode(result), nil
}

func (t *Table) encode(result any) jsontext.Value {
	encoded, err := json.Marshal(result, lenient, json.Deterministic(true))
	if err != nil {
		t.log.Error("a tool's result cannot be encoded", "error", err)
		return t.encode(outcome.Because(outcome.BrowserError))
	}
	return encoded
}

func (t *Table) call(ctx context.Context, c Call, name string, args jsontext.Value) (any, error) {
	for i := range t.tools {
		if tool := &t.tools[i]; tool.Name == name && (tool.Offered == nil || tool.Offered(t.offersTo(c.Agent))) {
			return t.run(ctx, &c, tool, args)
		}
	}
	return nil, &RequestError{NoSuchTool: true, text: fmt.Sprintf("unknown tool %.60q", name)}
}

// offersTo offers nothing to an agent that cannot be looked up.
func (t *Table) offersTo(agent *access.Agent) access.Offers {
	o, err := t.offers(agent.ID)
	if err != nil {
		return access.Offers{}
	}
	return o
}

func (t *Table) run(ctx context.Context, c *Call, tool *Tool, args jsontext.Value) (result any, err error) {
	if t.Observe != nil {
		ended := t.Observe(tool.Name)
		defer func() { ended(outcomeOf(result, err)) }()
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.caller(c.Agent.ID).ctx, cancel)()
	defer func() {
		if p := recover(); p != nil {
			t.log.Error("a tool panicked", "tool", tool.Name, "panic", p, "stack", string(debug.Stack()))
			result, err = outcome.Because(outcome.BrowserError), nil
		}
	}()

	result, err = tool.run(ctx, c, args)
	if err == nil {
		return result, nil
	}
	if mistake, ok := errors.AsType[*RequestError](err); ok {
		return nil, mistake
	}
	if _, known := errors.AsType[outcome.Outcome](err); !known && ctx.Err() == nil {
		t.log.Warn("a tool failed", "tool", tool.Name, "agent", c.Agent.Name, "error", err)
	}
	o := outcome.Of(err, outcome.BrowserError)
	if tool.output == nil {
		return Text{Outcome: o, Text: string(t.encode(o))}, nil
	}
	return o, nil
}

func outcomeOf(result any, err error) outcome.Outcome {
	if r, ok := result.(interface{ Summary() outcome.Outcome }); ok {
		return r.Summary()
	}
	if err != nil {
		return outcome.Outcome{Status: "bad_request"}
	}
	return outcome.Outcome{Status: outcome.OK}
}

func (t *Table) caller(id string) *caller {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := t.callers[id]
	if c == nil {
		c = &caller{}
		c.ctx, c.cancel = context.WithCancel(context.Background())
		if t.callers[id] = c; t.closed {
			c.cancel()
		}
	}
	return c
}

// Refresh looks at each agent again. It cancels the calls and ends the MCP
// sessions of one that is revoked, and tells the others if their tools have changed.
func (t *Table) Refresh() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, c := range t.callers {
		switch offers, err := t.offers(id); {
		case errors.Is(err, access.ErrUnknownAgent):
			c.cancel()
			delete(t.callers, id)
		case err == nil && c.mcp != nil:
			c.mcp.offer(offers)
		}
	}
}

// Close cancels every call and ends every MCP session.
func (t *Table) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	for _, c := range t.callers {
		c.cancel()
	}
}
