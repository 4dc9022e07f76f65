//go:build bench

package bench

import (
	"context"
	"fmt"
	"net/url"
	"os/exec"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"usher/test/harness"
)

// toolServer is an MCP server on stdio, driven by the official client.
type toolServer struct {
	t       *testing.T
	name    string
	session *mcp.ClientSession
	// How it begins its tools' names, and what it calls going to a URL and a click's element.
	prefix, open, target string
}

func startTools(t *testing.T, s toolServer, cmd *exec.Cmd) *toolServer {
	t.Helper()
	var err error
	s.t = t
	s.session, err = mcp.NewClient(&mcp.Implementation{Name: "bench"}, nil).
		Connect(context.Background(), &mcp.CommandTransport{Command: cmd}, &mcp.ClientSessionOptions{ProtocolVersion: "2025-06-18"})
	check(t, err)
	t.Cleanup(func() { s.session.Close() })
	return &s
}

func usherTools(t *testing.T, u *harness.Usher, bot *harness.Agent) *toolServer {
	cmd := u.Command(context.Background(), "mcp")
	cmd.Env = append(cmd.Env, bot.Direct().Env()...)
	return startTools(t, toolServer{name: "usher", open: "navigate", prefix: "browser_", target: "target"}, cmd)
}

func (ab *agentBrowser) tools() *toolServer {
	cmd := exec.Command(ab.path, "mcp")
	cmd.Env = ab.env
	return startTools(ab.t, toolServer{name: "agent-browser MCP", open: "open", prefix: "agent_browser_", target: "selector"}, cmd)
}

// playwrightTools runs Playwright MCP at its fastest: no settling delay, and no snapshot after an action.
func playwrightTools(t *testing.T) *toolServer {
	cmd := harness.NodeCommand(context.Background(), t, "bench/playwright-mcp.mjs", t.TempDir())
	return startTools(t, toolServer{name: "Playwright MCP, no settling", open: "navigate", prefix: "browser_", target: "target"}, cmd)
}

// call returns the text of a tool that must succeed.
func (s *toolServer) call(tool string, args harness.Args) string {
	s.t.Helper()
	result, err := s.session.CallTool(s.t.Context(), &mcp.CallToolParams{Name: s.prefix + tool, Arguments: args})
	check(s.t, err)
	var text strings.Builder
	for _, content := range result.Content {
		if part, ok := content.(*mcp.TextContent); ok {
			text.WriteString(part.Text)
		}
	}
	if result.IsError {
		s.t.Fatalf("%s, %s: %s", s.name, tool, &text)
	}
	return text.String()
}

// wholeSnapshot asks for every page of a snapshot, where the server pages it.
func (s *toolServer) wholeSnapshot() string {
	text := s.call("snapshot", harness.Args{})
	for page := 2; strings.HasSuffix(text, fmt.Sprintf("with page: %d]", page)); page++ {
		text += "\n" + s.call("snapshot", harness.Args{"page": page})
	}
	return text
}

func portOf(t *testing.T, address string) string {
	parsed, err := url.Parse(address)
	check(t, err)
	return parsed.Port()
}

// toolSides are usher, agent-browser and Playwright MCP, with the pages at address open to all.
func toolSides(t *testing.T, address string) []*toolServer {
	u := harness.New(t)
	bot := u.AddAgent("bot")
	u.Serve("--allow-loopback", portOf(t, address))
	return []*toolServer{usherTools(t, u, bot), startAgentBrowser(t).tools(), playwrightTools(t)}
}
