// Package portal_test uses the portal of the real binary, in a real browser and over HTTP.
package portal_test

import (
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	"usher/test/fixture"
	"usher/test/harness"
)

// visit runs a script of test/node/portal. Secrets are given by parts that no escaping changes.
func visit(t *testing.T, u *harness.Usher, script string, input harness.Args) {
	t.Helper()
	input["portal"], input["agents"], input["passphrase"] = "http://"+u.Addr(), u.URL, harness.Passphrase
	input["user"], input["password"], input["secrets"] = fixture.User, fixture.Password, []string{"Tr1cky", "N0t the", harness.Passphrase}
	harness.Node(t, "test/node/portal/"+script, input, nil, "SHOTS="+os.Getenv("SHOTS"))
}

func TestFirstRun(t *testing.T) {
	t.Parallel()
	u, s := harness.Bare(t), fixture.Start(t, "plain")
	u.Env = append(u.Env, "USHER_PASSPHRASE_FILE=")
	u.Serve()
	for _, code := range []string{"", "aaaaaaaaaaaaaaaaaaaaaaaaaa"} {
		if got := (&client{t: t, u: u}).post("/setup", "code", code, "passphrase", "mine", "again", "mine"); !strings.Contains(got.body, "set-up code") {
			t.Fatalf("a stranger's claim got %v", got)
		}
	}
	visit(t, u, "first-run.mjs", harness.Args{"link": strings.TrimSpace(u.Run("portal")), "login": s.LoginURL})
	if link := u.Run("portal"); strings.Contains(link, "#") {
		t.Errorf("the link still claims the server: %s", link)
	}
	u.AssertHidden(fixture.Password, harness.Passphrase)
}

func html(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_, _ = io.WriteString(w, "<!doctype html>"+text)
	}
}

// target is where the scripts click.
const target = `position: fixed; left: 40px; top: 100px; width: 280px; height: 60px; background: white`

// texting accepts the code 424242.
func texting(t *testing.T) *fixture.Site {
	s := fixture.Start(t, "sms")
	s.Handle("POST /verify", func(w http.ResponseWriter, r *http.Request) {
		if r.PostFormValue("code") == "424242" {
			http.SetCookie(w, s.NewSession(fixture.User))
		}
		http.Redirect(w, r, "/home", http.StatusSeeOther)
	})
	return s
}

// challenging shows its login form only after a real click, which must not reveal a password that the page has.
func challenging(t *testing.T) *fixture.Site {
	s := fixture.Start(t, "named-host")
	s.LoginURL = s.URL + "/check"
	s.Handle("GET /check", html(`<body style="background: red"><h1>Verify that you are human</h1>
		<div class="g-recaptcha" style="`+target+`" onclick="pw.type = 'text';
		  if (event.isTrusted && getComputedStyle(pw).webkitTextSecurity === 'disc') location = '/login'">I'm not a robot</div>
		<input id="pw" type="password" hidden>`))
	return s
}

// careless takes its password in a popup, and then keeps it in a cookie and in storage.
func careless(t *testing.T) *fixture.Site {
	s := fixture.Start(t, "named-host")
	s.LoginURL, s.Secrets = s.URL+"/start", nil
	s.Handle("GET /start", html(`<body style="background: red"><button style="`+target+`" onclick="window.open('/popup')">Sign in</button>`))
	s.Handle("GET /long", html(`<body style="margin: 0; background: lime; height: 4000px"><div style="background: blue; height: 200px"></div>`))
	s.Handle("GET /popup", html(`<body style="background: lime"><form method="post" onsubmit="localStorage.savedPassword = pw.value">
		<input type="password" name="pw" style="`+target+`" onclick="type = 'text'"></form>`))
	s.Handle("POST /popup", func(w http.ResponseWriter, r *http.Request) {
		if r.PostFormValue("pw") == fixture.Password {
			http.SetCookie(w, s.NewSession(fixture.User))
			http.SetCookie(w, &http.Cookie{Name: "remember", Value: base64.URLEncoding.EncodeToString([]byte(fixture.Password))})
			http.SetCookie(w, &http.Cookie{Name: "harmless", Value: fixture.Password[:6]}) // as the password was, on the way
		}
		html(`<script>opener.location = '/home'; close()</script>`)(w, r)
	})
	return s
}

func TestADay(t *testing.T) {
	t.Parallel()
	u := harness.New(t)
	forge, payroll, wiki := fixture.Start(t, "named-host"), fixture.Start(t, "named-host"), careless(t)
	forge.Policy, payroll.Policy, payroll.Secrets["password"] = "approval: first\n", "approval: always\n", fixture.WrongPassword
	forge.Handle("GET /hostile", html(`<title><img src=x onerror=alert(1)></title><body style="background: red">`))
	for id, s := range map[string]*fixture.Site{"forge": forge, "payroll": payroll, "wiki": wiki, "bank": texting(t), "shop": challenging(t)} {
		s.AddTo(u, id)
	}
	bot := u.AddAgentWith("assistant", "--sites", "forge,payroll,wiki,bank,shop", "--fleet")
	u.AddAgent("spare")
	u.Run("node", "add", "laptop")
	u.Serve()
	if status, body, err := bot.Do(http.MethodPost, "/api/task", []byte(`{"to": "laptop", "instructions": "[TABS]"}`)); err != nil || status/100 != 2 {
		t.Fatalf("a task got %d %s, %v", status, body, err)
	}

	var mu sync.Mutex
	var heard []http.Header
	neighbour := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		heard = append(heard, r.Header)
		html("<body>Another server")(w, r)
	}))
	defer neighbour.Close()

	visit(t, u, "day.mjs", harness.Args{"token": bot.Token, "hostile": forge.URL + "/hostile", "wiki": wiki.HomeURL, "neighbour": neighbour.URL})

	mu.Lock()
	defer mu.Unlock()
	if len(heard) == 0 {
		t.Error("the other server was not visited")
	}
	for _, header := range heard {
		if got := (&client{t: t, u: u, header: header}).get("/audit.csv"); got.status != http.StatusUnauthorized || header.Get("Cookie") != "" {
			t.Errorf("the other server heard %v, and with that got %d", header, got.status)
		}
	}
	u.AssertNotReceived(fixture.Password, "424242")
}
