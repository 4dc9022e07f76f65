// Package hosted tests a bridge and a hosted vault as two real processes.
package hosted

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"usher/internal/hostedapi"
	"usher/test/fixture"
	"usher/test/harness"
)

const ownersPassword = "the owner's own password"

// unreliable returns the URL of a proxy to a vault. It counts faults down for each secret that
// is sent to be stored: at 2 the request is lost, and at 1 its answer.
func unreliable(t *testing.T, vault string, faults *atomic.Int32) string {
	proxy := &httputil.ReverseProxy{
		Rewrite:      func(p *httputil.ProxyRequest) { p.Out.URL.Scheme, p.Out.URL.Host = "http", vault },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, hostedapi.PathSecrets) || faults.Load() == 0 {
			proxy.ServeHTTP(w, r)
			return
		}
		if faults.Add(-1) == 0 {
			proxy.ServeHTTP(httptest.NewRecorder(), r)
		}
		panic(http.ErrAbortHandler)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestThroughTwoBinaries(t *testing.T) {
	far, near := harness.New(t), harness.Bare(t)
	sites := map[string]*fixture.Site{}
	for id, shape := range map[string]string{"app": "totp", "sso": "sso-redirect", "new": "signup", "narrow": "signup", "keys": "named-host", "ask": "plain", "pinned": "plain", "wrong": "plain"} {
		sites[id] = fixture.Start(t, shape)
	}
	sites["keys"].Policy += sites["keys"].CapturePolicy("key")
	sites["ask"].Policy += "approval: first\n"
	sites["wrong"].Secrets = map[string]string{"password": fixture.WrongPassword}
	// Its login page is on another host than its sign-up form.
	narrow, other := sites["narrow"], "login.localhost"+sites["narrow"].URL[strings.LastIndex(sites["narrow"].URL, ":"):]
	narrow.LoginURL = "http://" + other + "/login"
	narrow.Policy += "hosts: [" + other + ", " + strings.TrimPrefix(narrow.URL, "http://") + "]\n"
	for id, s := range sites {
		s.AddTo(far, id)
		if id != "pinned" && id != "narrow" {
			far.Run("binding", "add", id)
		}
	}
	far.Run("binding", "add", "narrow", "--hosts", "login.localhost")
	remote := far.AddAgent("bot", "app", "sso", "new", "narrow", "keys", "ask", "pinned", "wrong")
	far.RunWith(ownersPassword+"\n", "person", "passwd", "owner")
	far.Serve()
	var faults atomic.Int32
	url := unreliable(t, far.Addr(), &faults)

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
	t.Run("a new password goes only where the binding allows", func(t *testing.T) {
		register := harness.Args{"site_id": "narrow"}
		bot.With(t).Want("denied/origin_not_allowed", "begin_credential_registration", register)
		if sent := len(narrow.Passwords()); sent != 0 || strings.Contains(far.With(t).Run("site", "show", "narrow"), "pending") {
			t.Errorf("%d passwords were sent, or one is left pending", sent)
		}
		listed := func() bool { return strings.Contains(string(bot.Call("list_sites", nil).Raw), "narrow") }
		far.With(t).Run("binding", "rm", "narrow")
		harness.Eventually(t, "the binding to go", func() bool { return !listed() })
		far.With(t).Run("binding", "add", "narrow")
		harness.Eventually(t, "the wider binding", listed)
		bot.With(t).Want("registered", "begin_credential_registration", register)
	})
	t.Run("a capture is stored on a server that is out of reach at first", func(t *testing.T) {
		faults.Store(2)
		bot.With(t).Want("captured", "begin_credential_capture", harness.Args{"site_id": "key"})
		if made := len(sites["keys"].Keys()); made != 1 || faults.Load() > 0 {
			t.Errorf("%d keys were made, with %d faults to come", made, faults.Load())
		}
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
