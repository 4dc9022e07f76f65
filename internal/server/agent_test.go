package server_test

import (
	"context"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"usher/test/fixture"
	"usher/test/harness"
)

const greeting = "Signed in as " + fixture.User

func awaitChange(t *testing.T, m *harness.MCP) {
	t.Helper()
	select {
	case <-m.Changed:
	case <-time.After(harness.Patience):
		t.Fatal("no list_changed")
	}
}

func TestAnAgentsLifeThroughUsherMCP(t *testing.T) {
	t.Parallel()
	u, site := harness.New(t), fixture.Start(t, "plain")
	site.AddTo(u, "app")
	bot := u.AddAgent("bot")
	m := bot.MCP()
	home := harness.Args{"url": site.HomeURL}

	m.Names()
	if text, failed := m.Try("list_sites", nil); !failed || !strings.Contains(text, "usher serve") {
		t.Fatalf("with no server: %s", text)
	}
	u.Serve()
	awaitChange(t, m)
	if slices.Contains(m.Names(), "request_fill") {
		t.Error("request_fill is offered to an agent with no site")
	}
	if text, failed := m.Try("browser_navigate", home); !failed || !strings.HasPrefix(text, "blocked:") {
		t.Errorf("before the grant: %s", text)
	}

	u.Run("agent", "grant", "bot", "app")
	for !slices.Contains(m.Names(), "request_fill") {
		awaitChange(t, m)
	}
	m.Want("list_sites", nil, `"id":"app"`)
	m.Want("browser_navigate", home, "Signed in to app.", greeting)
	m.Want("request_fill", harness.Args{"binding_id": "app", "target_id": "1", "selector": "#x"}, `"status":"filled"`)
	index, _, _ := strings.Cut(m.Want("browser_network_requests", harness.Args{"filter": "/home"}, "=> 200"), ".")
	m.Want("browser_network_request", harness.Args{"index": json.Number(index)}, "User-Agent") // and no cookie, as the end checks

	site.KillSessions()
	m.Want("browser_navigate", home, greeting)
	u.Restart()
	m.Want("browser_navigate", home, greeting)
	if got := site.Submissions(); got != 2 {
		t.Errorf("the site was sent %d passwords, want one for each of two sessions", got)
	}

	u.Run("agent", "rm", "bot")
	if text, failed := m.Try("browser_snapshot", nil); !failed || !strings.Contains(text, "revoked") {
		t.Errorf("once revoked: %s", text)
	}
	u.AssertHidden(fixture.Password)
	u.AssertNotReceived(site.Cookies()...)
}

func TestSigningInOnTheWay(t *testing.T) {
	t.Parallel()
	u, shared, guarded, wrong := harness.New(t), fixture.Start(t, "plain"), fixture.Start(t, "named-host"), fixture.Start(t, "named-host")
	shared.AddTo(u, "ada")
	u.AddSite("grace", shared.LoginURL, fixture.OtherUser, fixture.OtherPassword)
	guarded.Policy += "approval: first\n"
	guarded.AddTo(u, "guarded")
	u.AddSite("wrong", wrong.LoginURL, fixture.User, fixture.WrongPassword)
	agent := u.AddAgent("bot", "ada", "grace", "guarded", "wrong")
	u.Serve()

	t.Run("two sites match", func(t *testing.T) {
		bot := agent.With(t)
		got := bot.Want("error/several_sites", "browser_navigate", harness.Args{"url": shared.HomeURL})
		if !strings.Contains(got.Text, "ada, grace") || shared.Submissions() != 0 {
			t.Fatalf("%d passwords were sent: %s", shared.Submissions(), got.Text)
		}
		bot.Want("filled", "request_fill", harness.Args{"binding_id": "grace"})
		if got := bot.Want("ok", "browser_navigate", harness.Args{"url": shared.HomeURL}); !strings.Contains(got.Text, fixture.OtherUser) {
			t.Fatal(got.Text)
		}
	})
	t.Run("approval", func(t *testing.T) {
		bot := agent.With(t)
		got := bot.Want("awaiting_approval/policy", "browser_navigate", harness.Args{"url": guarded.HomeURL})
		if !strings.Contains(got.Text, got.ApprovalID) || guarded.Submissions() != 0 {
			t.Fatalf("%d passwords were sent: %s", guarded.Submissions(), got.Text)
		}
		u.With(t).Run("approvals", "approve", got.ApprovalID)
		if got := bot.Want("ok", "browser_navigate", harness.Args{"url": guarded.HomeURL}); !strings.Contains(got.Text, greeting) {
			t.Fatal(got.Text)
		}
	})
	t.Run("a wrong password is tried once", func(t *testing.T) {
		for range 2 {
			agent.With(t).Want("rejected/wrong_credentials", "browser_navigate", harness.Args{"url": wrong.HomeURL})
		}
		if wrong.Submissions() != 1 {
			t.Fatalf("%d passwords were sent", wrong.Submissions())
		}
	})
	t.Run("an endless script ends when its call is cancelled", func(t *testing.T) {
		m := agent.With(t).MCP()
		ctx, cancel := context.WithCancel(t.Context())
		shared.Handle("GET /looping", func(http.ResponseWriter, *http.Request) { cancel() })
		m.Want("browser_navigate", harness.Args{"url": shared.HomeURL})
		const loop = "() => { const r = new XMLHttpRequest(); r.open('GET', '/looping', false); r.send(); for (;;); }"
		if _, err := m.CallTool(ctx, &mcp.CallToolParams{Name: "browser_evaluate", Arguments: harness.Args{"function": loop}}); err == nil {
			t.Fatal("the call returned")
		}
		m.Want("browser_snapshot", nil, fixture.OtherUser)
	})
	t.Run("the browser crashes", func(t *testing.T) {
		for _, b := range u.Browsers() {
			if p, err := os.FindProcess(b.PID); err == nil {
				_ = p.Kill() // it is this server's child, and may have stopped by itself
			}
			harness.Eventually(t, "the browser to end", func() bool { return !b.Alive() })
		}
		harness.Eventually(t, "a new browser", func() bool {
			return strings.Contains(agent.With(t).Call("browser_navigate", harness.Args{"url": guarded.HomeURL}).Text, greeting)
		})
	})
}

func TestEveryToolFitsInTenKilobytes(t *testing.T) {
	u, site := harness.New(t), fixture.Start(t, "signup")
	site.Policy += site.CapturePolicy("key")
	site.AddTo(u, "app")
	bot := u.AddAgentWith("bot", "--sites", "app", "--fleet")
	u.Serve()
	r, _ := http.NewRequest(http.MethodPost, bot.MCPURL, strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/list","params":{"_meta":{
		"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}`))
	_, list := do(t, r, "Authorization", "Bearer "+bot.Token, "Content-Type", "application/json", "Accept", "application/json, text/event-stream",
		"Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", "tools/list")
	for _, name := range []string{"begin_credential_registration", "begin_credential_capture", "fleet_run", "browser_type"} {
		if !strings.Contains(list, name) {
			t.Fatalf("no %s in %s", name, list)
		}
	}
	if len(list) >= 10<<10 {
		t.Errorf("tools/list is %d bytes: %s", len(list), list)
	}
}

func TestLockedStartWithSettingsFromTheFile(t *testing.T) {
	u, site := harness.New(t), fixture.Start(t, "plain")
	site.AddTo(u, "app")
	bot := u.AddAgent("bot", "app")
	// The flag that the harness gives must win over this listen.
	settings := "listen: nowhere.invalid:1\npublic_url: https://usher.example.test\n"
	if err := os.WriteFile(filepath.Join(u.Home, "config.yaml"), []byte(settings), 0o600); err != nil {
		t.Fatal(err)
	}
	unlocked := u.Env
	u.Env = append(slices.Clone(unlocked), "USHER_PASSPHRASE_FILE=")
	u.Serve()
	u.Env = unlocked

	resp, list := send(t, http.MethodGet, "http://"+u.Addr()+"/v1/tools", "Authorization", "Bearer "+bot.Token, "Host", "usher.example.test")
	if resp.StatusCode != http.StatusOK || !strings.Contains(list, "request_fill") {
		t.Fatalf("while locked: %s", list)
	}
	if got := bot.Call("browser_navigate", harness.Args{"url": site.HomeURL}); !strings.Contains(got.Text, "usher unlock") {
		t.Error(got.Text)
	}
	waiting := bot.Want("awaiting_approval/vault_locked", "request_fill", harness.Args{"binding_id": "app"})
	u.Run("unlock")
	bot.Want("filled", "get_approval_status", harness.Args{"approval_id": waiting.ApprovalID, "wait": 30})
}
