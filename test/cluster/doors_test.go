//go:build unix

package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"usher/test/fixture"
	"usher/test/harness"
	"usher/test/postgres"
	"usher/test/wire"
)

// balanced sends each request to the next replica.
type balanced struct {
	*team
	token string
}

func (b balanced) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.URL.Host = b.next().Addr()
	r.Header.Set("Authorization", "Bearer "+b.token)
	return http.DefaultTransport.RoundTrip(r)
}

// portal asks the next replica as the portal's script does: a GET, or with a form a POST.
func (m *team) portal(t *testing.T, visit, path string, form url.Values) string {
	t.Helper()
	method := map[bool]string{true: http.MethodGet, false: http.MethodPost}[form == nil]
	r, err := http.NewRequest(method, "http://"+m.next().Addr()+path, strings.NewReader(form.Encode()))
	must(t, err)
	r.Header = http.Header{"Usher-Visit": {visit}, "Content-Type": {"application/x-www-form-urlencoded"}}
	answer, err := http.DefaultClient.Do(r)
	must(t, err)
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	if err != nil || answer.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s %.500s %v", path, answer.Status, body, err)
	}
	return string(body)
}

func TestEveryDoorOpensAtEveryReplica(t *testing.T) {
	t.Parallel()
	app, laptop := fixture.Start(t, "plain"), harness.New(t)
	app.Policy += "approval: always\n"
	app.AddTo(laptop, "app")
	bot := laptop.AddAgentWith("bot", "--sites", "app", "--fleet")
	var announced atomic.Int32
	hook := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { announced.Add(1) }))
	defer hook.Close()
	m := moveToTeam(t, laptop, postgres.New(t).Database(t), 3, "allow_loopback: 1024-65535\napproval_webhook: "+hook.URL)
	// The first home is the first replica, which has to learn of the later ones.
	waiting := at(m.replicas[0], bot).Want("awaiting_approval/policy", "request_fill", harness.Args{"binding_id": "app"})
	home, others := m.home(t)

	t.Run("an approval", func(t *testing.T) {
		must(t, m.db.SyncReplicas(t.Context()))
		harness.Eventually(t, "the webhook", func() bool { return announced.Load() > 0 })
		m.admin.With(t).Run("approvals", "approve", waiting.ApprovalID)
		for _, u := range m.replicas {
			at(u, bot).With(t).Want("filled", "request_fill", harness.Args{"binding_id": "app"})
		}
		if announced.Load() != 1 {
			t.Errorf("announced %d times", announced.Load())
		}
		if app.Submissions() != 1 || len(others[0].Browsers())+len(others[1].Browsers()) != 0 {
			t.Errorf("%d sign-ins, or a browser away from home", app.Submissions())
		}
	})
	t.Run("an MCP session", func(t *testing.T) {
		transport := &mcp.StreamableClientTransport{Endpoint: "http://localhost/mcp", HTTPClient: &http.Client{Transport: balanced{m, bot.Token}}}
		session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil)
		must(t, err)
		defer session.Close()
		for range m.replicas {
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "browser_navigate", Arguments: harness.Args{"url": app.HomeURL}})
			must(t, err)
			if text := result.Content[0].(*mcp.TextContent).Text; result.IsError || !strings.Contains(text, app.HomeURL) {
				t.Fatal(text)
			}
		}
	})
	t.Run("CDP", func(t *testing.T) {
		if text := wire.Dial(t, at(others[0], bot).CDPURL).NewPage(app.HomeURL).Eval("document.body.innerText"); !strings.Contains(text, app.Username) {
			t.Error(text)
		}
		_, version, err := at(others[1], bot).Do(http.MethodGet, "/cdp/"+bot.Token+"/json/version", nil)
		if !bytes.Contains(version, []byte(at(others[1], bot).CDPURL)) {
			t.Errorf("%s %v", version, err)
		}
	})
	t.Run("the portal and its live view", func(t *testing.T) {
		visit := m.portal(t, "", "/unlock", url.Values{"passphrase": {harness.Passphrase}})
		var signedIn struct{ Token string }
		must(t, json.Unmarshal([]byte(visit), &signedIn))
		tab := ""
		for range m.replicas {
			if tab = regexp.MustCompile(`/agents/bot/tabs/\w+`).FindString(m.portal(t, signedIn.Token, "/agents/bot", nil)); tab == "" {
				t.Fatal("the agent's page lists no tab")
			}
		}
		ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
		defer cancel()
		origin := "http://" + others[0].Addr()
		view, _, err := websocket.Dial(ctx, origin+tab+"/view", &websocket.DialOptions{ //nolint:bodyclose // Dial closes it.
			HTTPHeader: http.Header{"Origin": {origin}, "Usher-Visit": {signedIn.Token}}, Subprotocols: []string{"usher"},
		})
		must(t, err)
		defer view.CloseNow() //nolint:errcheck // The test is over.
		view.SetReadLimit(-1)
		for frame := []byte{}; len(frame) < 1000; must(t, err) { // a picture
			_, frame, err = view.Read(ctx)
		}
	})
	t.Run("another person has a home of their own", func(t *testing.T) {
		admin := m.admin.With(t)
		admin.RunWith("a password for grace\n", "person", "add", "grace")
		theirs := admin.AddAgentWith("theirs", "--as", "grace")
		for _, u := range []*harness.Usher{others[0], home} {
			at(u, theirs).Want("ok", "browser_navigate", harness.Args{"url": "about:blank"})
		}
		if len(others[0].Browsers()) != 1 || len(others[1].Browsers()) != 0 {
			t.Error("the browser is not on the replica that was asked first")
		}
		admin.Run("person", "rm", "grace")
		if len(others[0].Browsers()) != 0 {
			t.Error("the browser outlived the command")
		}
	})
	t.Run("files", func(t *testing.T) {
		file := bytes.Repeat([]byte("\x00é"), 1<<20)
		_, _, err := at(others[0], bot).Do(http.MethodPut, "/v1/files/a%20b", file)
		must(t, err)
		if status, got, err := at(others[1], bot).Do(http.MethodGet, "/v1/files/a%20b", nil); !bytes.Equal(got, file) {
			t.Errorf("HTTP %d, %d bytes, %v", status, len(got), err)
		}
	})
	t.Run("the fleet", func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
		defer cancel()
		node, _, err := websocket.Dial(ctx, "ws://"+others[0].Addr()+"/socket/websocket?vsn=2.0.0&token="+addNode(m.admin, "desk"), nil) //nolint:bodyclose // Dial closes it.
		must(t, err)
		defer node.CloseNow() //nolint:errcheck // The test is over.
		say := func(frame, await string) {
			must(t, node.Write(ctx, websocket.MessageText, []byte(frame)))
			for got := []byte{}; !bytes.Contains(got, []byte(await)); must(t, err) {
				_, got, err = node.Read(ctx)
			}
		}
		say(`["1","1","work:0123456789abcdef","phx_join",{"agent_name":"desk","role":"builder"}]`, `"status":"ok"`)
		if status, result := post(at(others[1], bot), "/api/task", harness.Args{"task_id": "one", "to": "desk", "work_key": "0123456789abcdef", "instructions": "[DOM] x"}); status != http.StatusCreated {
			t.Fatalf("%s", result.Raw)
		}
		say(`[null,"2","phoenix","heartbeat",{}]`, `[DOM] x`)
		say(`["1","3","work:0123456789abcdef","task.result",{"task_id":"one","output":"the answer","status":"done"}]`, `"3"`)
		if _, got, err := at(others[1], bot).Do(http.MethodGet, "/api/task/one?wait=60", nil); !bytes.Contains(got, []byte("the answer")) {
			t.Errorf("%s %v", got, err)
		}
	})
	t.Run("the home judges a request as the first replica would", func(t *testing.T) {
		for host, want := range map[string]int{"localhost": http.StatusOK, "rebound.invalid": http.StatusForbidden} {
			r, _ := http.NewRequest(http.MethodGet, "http://"+others[0].Addr()+"/cdp/"+bot.Token+"/json/version", nil)
			r.Host = host
			answer, err := http.DefaultClient.Do(r)
			must(t, err)
			if answer.Body.Close(); answer.StatusCode != want {
				t.Errorf("as %s: %s", host, answer.Status)
			}
		}
	})
	t.Run("no page reaches a replica", func(t *testing.T) {
		control := httptest.NewServer(http.NotFoundHandler())
		defer control.Close()
		a := at(home, bot).With(t)
		a.Want("ok", "browser_navigate", harness.Args{"url": control.URL})
		all, err := m.db.Replicas()
		must(t, err)
		for i, r := range all {
			for _, address := range []string{r.Address, m.replicas[i].Addr()} {
				if _, got := post(a, "/v1/tools/browser_navigate", harness.Args{"url": "http://" + address + "/healthz"}); !strings.Contains(string(got.Raw), "own ports") {
					t.Errorf("%s: %s", address, got.Raw)
				}
			}
		}
	})
	t.Run("a replica that stops hands its people on", func(t *testing.T) {
		home.With(t).Stop()
		if all, err := m.db.Replicas(); len(all) != 2 {
			t.Errorf("%v %v", all, err)
		}
		signedIn(t, at(others[0], bot), "app", app.Username)
	})
	t.Run("the vault moves back to a laptop", func(t *testing.T) {
		admin, backup := m.admin.With(t), filepath.Join(t.TempDir(), "backup")
		admin.Run("backup", backup)
		if out := admin.Try("", "restore", "--replace", backup); out.Code == 0 || !strings.Contains(out.Stderr, "stop every replica") {
			t.Errorf("restoring under running replicas: %+v", out)
		}
		again := harness.Bare(t)
		again.Run("restore", backup)
		again.Serve()
		signedIn(t, at(again, bot), "app", app.Username)
		if app.Submissions() != 1 {
			t.Error("the stored session was left behind")
		}
	})
	t.Run("a revocation", func(t *testing.T) {
		client := wire.Dial(t, at(others[1], bot).CDPURL)
		client.Do("Target.getTargets", nil)
		m.admin.With(t).Run("agent", "rm", "bot")
		if _, err := client.Try("Target.getTargets", nil); err == nil {
			t.Error("the connection outlived the command")
		}
	})
}
