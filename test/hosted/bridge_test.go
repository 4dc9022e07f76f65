// Package hosted tests a bridge and a hosted vault as two real processes.
package hosted

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"usher/test/fixture"
	"usher/test/harness"
)

const ownersPassword = "the owner's own password"

func TestThroughTwoBinaries(t *testing.T) {
	far, near := harness.New(t), harness.Bare(t)
	sites := map[string]*fixture.Site{}
	for id, shape := range map[string]string{"app": "totp", "sso": "sso-redirect", "new": "signup", "keys": "named-host", "ask": "plain", "pinned": "plain", "wrong": "plain"} {
		sites[id] = fixture.Start(t, shape)
	}
	sites["keys"].Policy += sites["keys"].CapturePolicy("key")
	sites["ask"].Policy += "approval: first\n"
	sites["wrong"].Secrets = map[string]string{"password": fixture.WrongPassword}
	for id, s := range sites {
		s.AddTo(far, id)
		if id != "pinned" {
			far.Run("binding", "add", id)
		}
	}
	remote := far.AddAgent("bot", "app", "sso", "new", "keys", "ask", "pinned", "wrong")
	far.RunWith(ownersPassword+"\n", "person", "passwd", "owner")
	far.Serve()
	url := "http://" + far.Addr()

	if out := near.Try("", "serve", "--listen", "127.0.0.1:0", "--vault", url); out.Code != 2 ||
		!strings.Contains(out.Stderr, "USHER_DEVICE_CREDENTIAL, USHER_PERSON_TOKEN, USHER_AGENT_TOKEN, USHER_AGENT_ID") {
		t.Errorf("with no credentials: %+v", out)
	}
	if out := near.Try("not the password\n", "pair", url, "--as", "owner"); out.Code != 1 || !strings.Contains(out.Stderr, "wrong name or password") {
		t.Errorf("with a wrong password: %+v", out)
	}
	printed := strings.Fields(near.RunWith(ownersPassword+"\n", "pair", url, "--as", "owner", "--label", "box", "--agent", "bot"))
	near.Env = slices.Concat(near.Env, printed, []string{"USHER_AGENT_TOKEN=usher_wrong"})
	if out := near.Try("", "serve", "--listen", "127.0.0.1:0", "--vault", url); out.Code != 1 || !strings.Contains(out.Stderr, "unknown or revoked token") {
		t.Errorf("with a wrong agent's token: %+v", out)
	}
	near.Env = append(near.Env, "USHER_AGENT_TOKEN_FILE="+near.File("token", remote.Token+"\r\n"))
	near.Serve("--vault", url)
	bot := near.AgentWithToken(remote.Token)
	fill := func(t *testing.T, want, id string) harness.Result {
		t.Helper()
		return bot.With(t).Want(want, "request_fill", harness.Args{"binding_id": id})
	}
	signedIn := func(t *testing.T, id string) bool {
		return strings.Contains(bot.With(t).Call("browser_navigate", harness.Args{"url": sites[id].HomeURL}).Text, "Signed in as")
	}

	t.Run("a password and a code", func(t *testing.T) {
		fill(t, "filled", "app")
		if !signedIn(t, "app") || len(sites["app"].Codes()) != 1 {
			t.Error("the agent's browser is not signed in")
		}
	})
	t.Run("through a provider", func(t *testing.T) { fill(t, "filled", "sso") })
	t.Run("a sign-up is stored on the server", func(t *testing.T) {
		bot.With(t).Want("registered", "begin_credential_registration", harness.Args{"site_id": "new"})
		remote.With(t).Want("filled", "request_fill", harness.Args{"binding_id": "new"})
	})
	t.Run("a capture is stored on the server", func(t *testing.T) {
		bot.With(t).Want("captured", "begin_credential_capture", harness.Args{"site_id": "key"})
		for _, agent := range []*harness.Agent{bot, remote} {
			if got := agent.With(t).Get("key", "/api/echo"); !strings.Contains(got.Body, fixture.User) {
				t.Errorf("%s", got.Raw)
			}
		}
	})
	t.Run("an approval is given on the server", func(t *testing.T) {
		asked := fill(t, "awaiting_approval/policy", "ask")
		status := harness.Args{"approval_id": asked.ApprovalID}
		bot.With(t).Want("awaiting_approval/policy", "get_approval_status", status)
		if asked.URL != url+"/approvals" || sites["ask"].Submissions() != 0 {
			t.Errorf("%s", asked.Raw)
		}
		far.With(t).Run("approvals", "approve", asked.ApprovalID)
		bot.With(t).Want("filled", "get_approval_status", status)
	})
	t.Run("the server can refuse what the bridge allows", func(t *testing.T) {
		fill(t, "denied/policy_denied", "pinned")
		far.With(t).Run("binding", "add", "pinned", "--form-fields", "no_such_field")
		harness.Eventually(t, "the binding", func() bool { return strings.Contains(string(bot.Call("list_sites", nil).Raw), "pinned") })
		fill(t, "denied/form_fingerprint_drift", "pinned")
		if sites["pinned"].Submissions() != 0 {
			t.Error("the password was sent")
		}
	})
	t.Run("a refused password is not sent again", func(t *testing.T) {
		fill(t, "rejected/wrong_credentials", "wrong")
		fill(t, "rejected/wrong_credentials", "wrong")
		far.With(t).SetSecret("wrong", "password", fixture.Password)
		fill(t, "filled", "wrong")
		if n := sites["wrong"].Submissions(); n != 2 {
			t.Errorf("%d submissions", n)
		}
	})
	t.Run("a lost grant takes the session back", func(t *testing.T) {
		far.With(t).Run("agent", "allow", "bot", strings.TrimPrefix(sites["app"].URL, "http://"))
		far.With(t).Run("agent", "revoke", "bot", "app")
		fill(t, "denied/policy_denied", "app")
		harness.Eventually(t, "the sign-out", func() bool { return !signedIn(t, "app") })
	})

	near.AssertHidden(fixture.Password, sites["app"].Secrets["totp"], sites["new"].PasswordOf(fixture.NewUser), sites["keys"].Keys()[0])
	_ = filepath.WalkDir(near.Home, func(path string, _ fs.DirEntry, _ error) error {
		if strings.Contains(filepath.Base(path), ".db") {
			t.Errorf("the bridge keeps %s", path)
		}
		return nil
	})

	far.Run("device", "revoke", "box")
	if got, err := bot.Try("request_fill", harness.Args{"binding_id": "sso"}); err == nil && got.Status == "filled" {
		t.Error("a revoked device still signs in")
	}
	harness.Eventually(t, "the agent to be cut off", func() bool {
		status, _, _ := bot.Do("POST", "/v1/tools/list_sites", []byte("{}"))
		return status == 401
	})
	for command, want := range map[string]string{"device": "box", "workload": "bot", "binding": "no_such_field"} {
		if out := far.Run(command, "list"); !strings.Contains(out, want) {
			t.Errorf("%s list: %s", command, out)
		}
	}
}
