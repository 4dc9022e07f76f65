package harness

import (
	"context"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// MCP is the official client, talking to "usher mcp" as an agent's host does.
type MCP struct {
	*mcp.ClientSession
	// Changed gets a value each time the list of tools changes.
	Changed chan struct{}

	t testing.TB
}

// MCP starts "usher mcp" with the agent's token. It ends with the test, and must then exit 0.
func (a *Agent) MCP() *MCP {
	t := a.u.t
	t.Helper()
	cmd := a.u.Command(context.Background(), "mcp")
	cmd.Env = append(cmd.Env, a.Env()...)
	cmd.Env = append(cmd.Env, "USHER_PASSPHRASE_FILE=", "USHER_HOME="+t.TempDir())
	m := &MCP{Changed: make(chan struct{}, 100), t: t}
	var err error
	m.ClientSession, err = mcp.NewClient(&mcp.Implementation{Name: "test"}, &mcp.ClientOptions{
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { m.Changed <- struct{}{} },
	}).Connect(t.Context(), &mcp.CommandTransport{Command: cmd, TerminateDuration: Patience}, nil)
	check(t, err)
	t.Cleanup(func() {
		if err := m.Close(); err != nil {
			t.Errorf("usher mcp ended with %v", err)
		}
	})
	return m
}

// Names returns the names of the tools on offer.
func (m *MCP) Names() (names []string) {
	m.t.Helper()
	for tool, err := range m.Tools(m.t.Context(), nil) {
		check(m.t, err)
		names = append(names, tool.Name)
	}
	return names
}

// Try calls a tool, and returns its text and whether it is marked as an error.
func (m *MCP) Try(tool string, args Args) (text string, failed bool) {
	m.t.Helper()
	result, err := m.CallTool(m.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: args})
	check(m.t, err)
	return result.Content[0].(*mcp.TextContent).Text, result.IsError
}

// Want calls a tool, which must succeed with each of want in its text.
func (m *MCP) Want(tool string, args Args, want ...string) string {
	m.t.Helper()
	text, failed := m.Try(tool, args)
	for _, w := range want {
		failed = failed || !strings.Contains(text, w)
	}
	if failed {
		m.t.Fatalf("%s %v: want %q, got\n%s", tool, args, want, text)
	}
	return text
}
