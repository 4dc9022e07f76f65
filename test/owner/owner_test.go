// Package owner tests a person's commands against a running server.
package owner

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"usher/test/fixture"
	"usher/test/harness"
	"usher/test/wire"
)

// serveLocked starts the server with no way to the passphrase.
func serveLocked(u *harness.Usher) {
	env := u.Env
	u.Env = append(slices.Clone(env), "USHER_PASSPHRASE_FILE=")
	u.Serve()
	u.Env = env
}

// awaited starts a get_approval_status that waits, runs the person's command, and returns the call's result.
func awaited(t *testing.T, u *harness.Usher, bot *harness.Agent, id string, command ...string) string {
	result := make(chan string, 1)
	go func() {
		got, err := bot.Try("get_approval_status", harness.Args{"approval_id": id, "wait": 60})
		if err != nil {
			t.Error(err)
		}
		result <- got.String()
	}()
	u.Run(command...)
	return <-result
}

func TestCommandsReachARunningServer(t *testing.T) {
	u, app := harness.New(t), fixture.Start(t, "plain")
	app.Policy += "approval: first\n"
	app.AddTo(u, "app")
	bot, other := u.AddAgent("bot", "app"), u.AddAgent("other", "app")
	fill := harness.Args{"binding_id": "app"}
	serveLocked(u)

	var late struct {
		MCPURL string `json:"mcp_url"`
	}
	if u.JSON(&late, "agent", "add", "late"); late.MCPURL != "http://"+u.Addr()+"/mcp" {
		t.Errorf("mcp_url is %s, and the server is at %s", late.MCPURL, u.Addr())
	}
	if out := u.Try("", "restore", "--replace", u.File("backup", "")); !strings.Contains(out.Stderr, "a server is running") {
		t.Errorf("restore under a server: %+v", out)
	}

	id := bot.Want("awaiting_approval/vault_locked", "request_fill", fill).ApprovalID
	if got := awaited(t, u, bot, id, "unlock"); got != "awaiting_approval/policy" {
		t.Fatalf("after unlock: %s", got)
	}
	var queue []struct{ ID, Agent, Site string }
	if u.JSON(&queue, "approvals", "list"); len(queue) != 1 || queue[0].Agent != "bot" || queue[0].Site != "app" || app.Submissions() != 0 {
		t.Fatalf("queue %+v, after %d submissions", queue, app.Submissions())
	}
	if got := awaited(t, u, bot, queue[0].ID, "approvals", "approve", queue[0].ID); got != "filled" {
		t.Fatalf("after a yes: %s", got)
	}

	// The stored session needs a yes of its own.
	id = other.Want("awaiting_approval/policy", "request_fill", fill).ApprovalID
	if got := awaited(t, u, other, id, "approvals", "deny", id); got != "denied/policy_denied" {
		t.Errorf("after a no: %s", got)
	}
	if log := u.Run("audit", "--csv", "--site", "app"); !strings.Contains(log, ",bot,sign_in,app,filled,") || !strings.Contains(log, ",deny,app,") {
		t.Errorf("the audit log:\n%s", log)
	}
	if list := u.Run("site", "list"); !strings.Contains(list, "signed in ") {
		t.Errorf("the list:\n%s", list)
	}

	client := wire.Dial(t, bot.CDPURL)
	page := client.NewPage("about:blank")
	greeted := func() bool {
		page.Goto(app.HomeURL)
		return strings.Contains(page.Eval("document.body.innerText"), fixture.User)
	}
	if !greeted() {
		t.Fatal("the agent is not signed in")
	}
	if u.Run("approvals", "deny", queue[0].ID); greeted() {
		t.Error("the agent kept the session after its yes was taken back")
	}

	u.Run("agent", "rm", "bot")
	_ = client.Ended()
	if status, _, err := bot.Do(http.MethodPost, "/v1/tools/list_sites", []byte("{}")); status != http.StatusUnauthorized {
		t.Errorf("a revoked token got %d, %v", status, err)
	}
	u.AssertHidden(fixture.Password, harness.Passphrase)
}
