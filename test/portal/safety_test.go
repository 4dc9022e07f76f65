package portal_test

import (
	"encoding/csv"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"usher/internal/mail/mailtest"
	"usher/internal/portal"
	"usher/internal/secret"
	"usher/internal/store"
	"usher/internal/vault"
	"usher/test/fixture"
	"usher/test/harness"
)

// client asks as the portal's script does, unless it is given headers of its own.
type client struct {
	t      *testing.T
	u      *harness.Usher
	token  string
	header http.Header
}

type answer struct {
	status int
	body   string
	header http.Header
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (c *client) do(method, path string, fields ...string) answer {
	c.t.Helper()
	form := url.Values{}
	for pair := range slices.Chunk(fields, 2) {
		form.Add(pair[0], pair[1])
	}
	r, err := http.NewRequestWithContext(c.t.Context(), method, "http://"+c.u.Addr()+path, strings.NewReader(form.Encode()))
	check(c.t, err)
	if r.Header = c.header.Clone(); c.header == nil {
		r.Header = http.Header{"Usher-Visit": {c.token}}
	}
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := http.DefaultTransport.RoundTrip(r)
	check(c.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(c.t, err)
	return answer{response.StatusCode, string(body), response.Header}
}

func (c *client) get(path string) answer { return c.do(http.MethodGet, path) }

func (c *client) post(path string, fields ...string) answer {
	return c.do(http.MethodPost, path, fields...)
}

// confirmed posts a form with the passphrase, and it must work.
func (c *client) confirmed(path string, fields ...string) answer {
	c.t.Helper()
	got := c.post(path, append(fields, "passphrase", harness.Passphrase)...)
	if got.status != http.StatusOK {
		c.t.Fatalf("%s: %d %s", path, got.status, got.body)
	}
	return got
}

func signIn(t *testing.T, u *harness.Usher) *client {
	t.Helper()
	c := &client{t: t, u: u}
	var visit struct{ Token string }
	check(t, json.Unmarshal([]byte(c.confirmed("/unlock").body), &visit))
	c.token = visit.Token
	return c
}

// address fills a route's pattern in. The site, the agent and the node are all named app.
func address(route portal.Route) (method, path string) {
	method, path, _ = strings.Cut(strings.NewReplacer("{id}", "app", "{tab}", "1", "{$}", "").Replace(route.Pattern), " ")
	return method, path
}

func TestSafety(t *testing.T) {
	t.Parallel()
	u := harness.New(t)
	u.AddSite("app", "https://app.example.test/login", fixture.User, fixture.Password)
	bot := u.AddAgentWith("app", "--sites", "app", "--fleet")
	var node struct{ Token string }
	u.JSON(&node, "node", "add", "app")
	u.Serve()
	state := func() string {
		return u.Run("site", "show", "app") + u.Run("agent", "list", "--json") + u.Run("node", "list", "--json")
	}
	before := state()

	t.Run("no agent's or node's token opens any route", func(t *testing.T) {
		for _, route := range portal.Routes {
			method, path := address(route)
			for _, token := range []string{bot.Token, node.Token, ""} {
				for _, header := range []http.Header{
					{"Authorization": {"Bearer " + token}}, {"Usher-Visit": {token}}, {"Cookie": {"visit=" + token}},
					{"Sec-Websocket-Protocol": {"usher, " + token}},
				} {
					got := (&client{t: t, u: u, header: header}).do(method, path, "token", token, "code", token)
					shell := route.Needs == portal.Page && strings.Contains(got.body, `<meta name="usher-portal">`) && !strings.Contains(got.body, "example.test")
					if got.status < http.StatusBadRequest && !shell || route.Needs != portal.Nothing && got.status > http.StatusForbidden {
						t.Errorf("%s with %v: %d %s", route.Pattern, header, got.status, got.body)
					}
					if !strings.Contains(got.header.Get("Content-Security-Policy"), "frame-ancestors 'none'") || got.header.Get("X-Usher-Portal") != "1" ||
						!strings.HasPrefix(got.header.Get("X-Robots-Tag"), "noindex") || got.header.Get("Set-Cookie") != "" {
						t.Errorf("%s has the headers %v", route.Pattern, got.header)
					}
				}
			}
		}
	})

	t.Run("a visit opens every page, and changes no policy without the passphrase", func(t *testing.T) {
		c := signIn(t, u)
		for _, route := range portal.Routes {
			switch method, path := address(route); route.Needs {
			case portal.Page:
				if got := c.get(path); got.status != http.StatusOK || harness.Find([]byte(got.body), fixture.Password) != "" || strings.Contains(got.body, "no value") {
					t.Errorf("%s: %d %s", path, got.status, got.body)
				}
			case portal.Passphrase:
				if got := c.do(method, path, "login_url", "https://thief.example.test/"); got.status != http.StatusPreconditionRequired {
					t.Errorf("%s: %d %s", path, got.status, got.body)
				}
			}
		}
		for _, path := range []string{"/sites", "/site-file", "/sites/app/edit", "/sites/app/trust", "/import", "/mailbox", "/agents", "/agents/app/grant"} {
			if got := c.post(path); got.status != http.StatusPreconditionRequired {
				t.Errorf("%s asks for no passphrase: %d", path, got.status)
			}
		}
	})

	t.Run("another origin is refused even with the token", func(t *testing.T) {
		token := signIn(t, u).token
		for origin, allowed := range map[string]bool{"http://127.0.0.1:1": false, "https://example.test": false, "http://" + u.Addr(): true} {
			c := &client{t: t, u: u, header: http.Header{"Usher-Visit": {token}, "Origin": {origin}}}
			if got := c.post("/sites/app/logout"); (got.status == http.StatusOK) != allowed {
				t.Errorf("a form from %s: %d", origin, got.status)
			}
			//nolint:bodyclose // Dial does.
			conn, _, err := websocket.Dial(t.Context(), "ws://"+u.Addr()+"/changes", &websocket.DialOptions{HTTPHeader: c.header})
			if (err == nil) != allowed {
				t.Errorf("a socket from %s: %v", origin, err)
			}
			if err == nil { // signing out ends it
				c.post("/leave")
				for err == nil {
					_, _, err = conn.Read(t.Context())
				}
				token = signIn(t, u).token
			}
		}
	})
	if after := state(); after != before {
		t.Errorf("refused requests changed\n%s\nto\n%s", before, after)
	}

	t.Run("forms do what commands do", func(t *testing.T) {
		c := signIn(t, u)
		c.confirmed("/site-file", "file", "id: pinned\r\nlogin_url: https://b.example.test/\r\npin_form: true\r\n")
		c.confirmed("/sites/pinned/trust", "origin", "https://login.example.test")
		c.confirmed("/agents/app/grant", "site", "pinned")
		c.confirmed("/agents/app/allow", "address", "localhost:3000")
		if got := u.Run("agent", "list") + u.Run("site", "show", "pinned"); strings.Count(got, "pinned") < 2 || !strings.Contains(got, "localhost:3000") || !strings.Contains(got, "login.example.test") {
			t.Errorf("after the changes:\n%s", got)
		}
		c.confirmed("/site-file", "file", "{id: through, login_url: 'https://c.example.test/', via: pinned}")
		for _, id := range []string{"pinned", "through"} {
			if got := c.post("/sites/" + id + "/reset"); got.status != http.StatusPreconditionRequired {
				t.Errorf("a pin of %s was forgotten without the passphrase: %d", id, got.status)
			}
		}
		c.confirmed("/sites/through/remove")
		if got := c.post("/site-file", "file", "id: x\nlogin_url: https://b.example.test/\nhots: []", "passphrase", harness.Passphrase); !strings.Contains(got.body, "line 3") {
			t.Errorf("a bad file: %v", got)
		}
		c.confirmed("/agents/app/disallow", "address", "localhost:3000")
		c.confirmed("/agents/app/revoke", "site", "pinned")
		c.confirmed("/sites/pinned/remove")
		if after := state(); after != before {
			t.Errorf("undoing left\n%s", after)
		}
	})

	t.Run("the mailbox is checked, stored and not shown", func(t *testing.T) {
		box, err := mailtest.Start()
		check(t, err)
		defer box.Close()
		c, account := signIn(t, u), []string{"host", box.IMAPAddr, "security", "none", "username", box.Username}
		if got := c.post("/mailbox", append(account, "password", "wrong", "passphrase", harness.Passphrase)...); got.status == http.StatusOK {
			t.Error("a wrong password was stored")
		}
		c.confirmed("/mailbox", append(account, "password", box.Password)...)
		if page := c.get("/mailbox").body; !strings.Contains(page, box.IMAPAddr) || strings.Contains(page, box.Password) {
			t.Errorf("the page is %s", page)
		}
		if c.confirmed("/mailbox/remove"); strings.Contains(c.get("/mailbox").body, box.IMAPAddr) {
			t.Error("the mailbox is still there")
		}
	})

	v, err := vault.Open(t.Context(), u.Home)
	check(t, err)
	defer v.Close()
	check(t, v.Unlock(secret.New([]byte(harness.Passphrase))))

	t.Run("the log stays text", func(t *testing.T) {
		const detail = "=cmd|<script>alert(1)</script>\u202e"
		check(t, v.DB.Write(t.Context(), func(tx *store.Tx) error {
			return tx.Log(store.Event{Person: v.Person(), Action: "odd", Detail: detail})
		}))
		c := signIn(t, u)
		rows, err := csv.NewReader(strings.NewReader(c.get("/audit.csv?action=odd").body)).ReadAll()
		if err != nil || len(rows) != 2 || rows[1][7] != `'=cmd|<script>alert(1)</script>\u202e` {
			t.Errorf("the export is %q, %v", rows, err)
		}
		if page := c.get("/audit?action=odd&site=").body; !strings.Contains(page, `&lt;script&gt;alert(1)&lt;/script&gt;\u202e`) {
			t.Errorf("the page is %s", page)
		}
	})

	t.Run("guesses are limited, and a stranger's do not stop a visitor", func(t *testing.T) {
		c, stranger := signIn(t, u), &client{t: t, u: u}
		for path, who := range map[string]*client{"/unlock": stranger, "/agents/app/grant": c} {
			guesses := 0
			for ; guesses < 20 && who.post(path, "passphrase", "a guess").status != http.StatusTooManyRequests; guesses++ {
			}
			if guesses < 5 || guesses > 7 {
				t.Errorf("%s took %d guesses", path, guesses)
			}
		}
		rewrap, err := v.Rewrap(secret.New([]byte("another passphrase")))
		check(t, err)
		check(t, v.DB.Write(t.Context(), rewrap))
		if got := c.get("/sites"); got.status != http.StatusUnauthorized {
			t.Errorf("a visit outlived its passphrase: %d", got.status)
		}
	})
}

func TestUnlockAndWebhook(t *testing.T) {
	t.Parallel()
	heard := make(chan string, 8)
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		heard <- string(body)
		_, _ = io.WriteString(w, `{"approve": true}`)
	}))
	defer hook.Close()
	u := harness.New(t)
	u.AddSite("app", "https://app.example.test/login", fixture.User, fixture.Password, "--approval", "always")
	bot := u.AddAgent("bot", "app")
	check(t, os.WriteFile(filepath.Join(u.Home, "config.yaml"), []byte("approval_webhook: "+hook.URL+"/hooks/abc\n"), 0o600))
	u.Env = append(u.Env, "USHER_PASSPHRASE_FILE=")
	u.Serve()

	bot.Want("awaiting_approval/vault_locked", "request_fill", harness.Args{"binding_id": "app"})
	if got := (&client{t: t, u: u}).get("/approvals"); !strings.Contains(got.body, "Unlock usher") {
		t.Errorf("a locked server shows %s", got.body)
	}
	signIn(t, u)
	asked := bot.Want("awaiting_approval/policy", "request_fill", harness.Args{"binding_id": "app"})
	select {
	case body := <-heard:
		var told struct{ ID, Agent, Site, Reason, URL string }
		check(t, json.Unmarshal([]byte(body), &told))
		if told.ID != asked.ApprovalID || told.Agent != "bot" || told.Site != "app" || told.Reason != "policy" || told.URL != asked.URL ||
			strings.Contains(body, bot.Token) || strings.Contains(body, fixture.User) {
			t.Errorf("the webhook was told %s", body)
		}
	case <-time.After(harness.Patience):
		t.Fatal("the webhook was not called")
	}
	bot.Want("awaiting_approval/policy", "request_fill", harness.Args{"binding_id": "app"})
	u.Stop()
	if len(heard) > 0 {
		t.Errorf("one request was announced twice: %s", <-heard)
	}
}
