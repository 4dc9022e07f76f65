package signin

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"usher/test/fixture"
)

// The fixture's own script and POST /api/login do the judging; these pages only differ in manner.
const scripted = `<h1>Sign in</h1><div id=box><input id=u name=username placeholder=Email><input id=p type=password placeholder=Password>
<button type=button id=go>Sign in</button></div>
<script>const send = () => fetch("/api/login", {method: "POST", headers: {"Content-Type": "application/json"},
	body: JSON.stringify({username: u.value, password: p.value})});</script>`

func TestOddSites(t *testing.T) {
	r := newRig(t)
	private := func(s *fixture.Site, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if s.Who(r) == "" {
				http.Redirect(w, r, "/login", http.StatusFound)
				return
			}
			page(body)(w, r)
		}
	}
	// halfWay holds a signed-in visitor at a page, whatever they ask for.
	halfWay := func(s *fixture.Site, path, body string) {
		for _, route := range []string{"GET /home", "GET /"} {
			s.Handle(route, http.RedirectHandler(path, http.StatusFound).ServeHTTP)
		}
		s.Handle("GET "+path, private(s, body))
	}
	for name, c := range map[string]struct {
		want  string
		setUp func(s *fixture.Site)
	}{
		"Enter and the button both send": {"filled", func(s *fixture.Site) {
			s.Handle("GET /login", page(scripted+`<script>go.onclick = () => send().then(() => location = "/home");
				onkeydown = (e) => { if (e.key === "Enter") go.onclick() }</script>`))
		}},
		"a home with no name and no way out": {"filled", func(s *fixture.Site) {
			s.Handle("GET /home", private(s, `<nav><a href=/me>My account</a></nav><h1>Orders</h1>`))
		}},
		"success is a red toast and then a pause": {"filled", func(s *fixture.Site) {
			s.Handle("GET /login", page(scripted+`<p id=say role=alert></p><script>go.onclick = () => send().then(() => {
				say.textContent = "Tervetuloa!"; setTimeout(() => location = "/home", 900) })</script>`))
		}},
		"a second factor in no known words": {"awaiting_approval/unrecognised_page", func(s *fixture.Site) {
			halfWay(s, "/auth/2fa", `<h1>Subiri kidogo</h1><a href=/logout>Log out</a>`)
		}},
		"a push prompt at an index page": {"awaiting_approval/device_approval", func(s *fixture.Site) {
			halfWay(s, "/mfa/index.php", `<h1>Approve the sign-in on your phone</h1><p>We sent a push notification.</p><a href=/logout>Sign out</a>`)
		}},
		"a code form that a script draws on the home page": {"awaiting_approval/code_needed", func(s *fixture.Site) {
			s.Handle("GET /home", private(s, `<div id=app></div><a href=/logout>Sign out</a><script src=/draw.js></script>`))
			s.Handle("GET /draw.js", func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", "text/javascript")
				_, _ = io.WriteString(w, `app.innerHTML = "<form><label>6-digit code from your authenticator app <input name=token maxlength=6></label><button>Verify</button></form>"`)
			})
		}},
		"a security question": {"awaiting_approval/unrecognised_page", func(s *fixture.Site) {
			halfWay(s, "/step", `<form><label>Your first pet? <input name=answer></label><button>Continue</button></form><a href=/logout>Sign out</a>`)
		}},
		"an expired password": {"awaiting_approval/unrecognised_page", func(s *fixture.Site) {
			halfWay(s, "/step", `<h1>Your password has expired</h1><form><input type=password name=new><input type=password name=again>
				<button>Change</button></form><a href=/logout>Sign out</a>`)
		}},
		"a lock beside a way out": {"rejected/account_locked", func(s *fixture.Site) {
			halfWay(s, "/step", `<p>Your account has been locked.</p><a href=/logout>Sign out</a>`)
		}},
		"a home page that speaks of a lock": {"filled", func(s *fixture.Site) {
			s.Handle("GET /home", private(s, `<p>One user account is locked.</p><input type=email><button>Continue</button><a href=/logout>Sign out</a>`))
		}},
		"a choice of second factors": {"awaiting_approval/unrecognised_page", func(s *fixture.Site) {
			halfWay(s, "/step", `<h1>Verify it is you</h1><a href=/sms>Text message</a> <a href=/logout>Cancel</a>`)
		}},
		"a greeting from a cookie": {"rejected/no_success_signal", func(s *fixture.Site) {
			s.Handle("GET /login", page(`<form method=post action=/try><input name=u><input type=password name=p><button>Sign in</button></form>`))
			s.Handle("POST /try", func(w http.ResponseWriter, r *http.Request) {
				http.SetCookie(w, &http.Cookie{Name: "last", Value: r.FormValue("u")})
				http.Redirect(w, r, "/hello", http.StatusFound)
			})
			s.Handle("GET /hello", func(w http.ResponseWriter, r *http.Request) { page("Welcome back "+r.Header.Get("Cookie"))(w, r) })
		}},
		"a report of past failures": {"filled", func(s *fixture.Site) {
			s.Handle("GET /home", private(s, `<h1>Orders</h1><p role=alert>One invalid password since your last visit</p>`))
		}},
		"the form stays": {"filled", func(s *fixture.Site) {
			s.Handle("GET /login", page(scripted+`<script>go.onclick = () => send().then(() => fetch("/api/me")).then(() => box.append("Welcome"))</script>`))
		}},
		"a beacon fails after the form": {"filled", func(s *fixture.Site) {
			s.Handle("GET /login", page(scripted+`<script>go.onclick = () => send().then(() => fetch("/metrics", {method: "POST"}))
				.then(() => setTimeout(() => location = "/home", 700))</script>`))
		}},
		"only the mouse works": {"filled", func(s *fixture.Site) {
			s.Handle("GET /login", page(scripted+`<script>go.onmouseup = () => send().then(() => location = "/home")</script>`))
		}},
		"a password box only once focused": {"filled", func(s *fixture.Site) {
			s.Handle("GET /login", page(strings.Replace(scripted, "type=password", `onfocus="this.type = 'password'"`, 1)+
				`<script>go.onclick = () => send().then(() => location = "/home")</script>`))
		}},
		"maintenance": {"error/site_unreachable", func(s *fixture.Site) {
			s.Handle("POST /login", page(`<p class=error>The service is temporarily unavailable.</p>`+scripted))
		}},
		"a refusal in no known words": {"rejected/wrong_credentials", func(s *fixture.Site) {
			s.Handle("POST /login", page(`<p>Hapana.`))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, bot := r.start(t, "named-host")
			c.setUp(s)
			if got := bot.Fill(s.Name); got.String() != c.want || s.Submissions() > 1 {
				t.Errorf("%s after %d submissions\n%s", got, s.Submissions(), r.why(s.Name))
			}
		})
	}
	t.Run("a reset ends a pause", func(t *testing.T) {
		s, bot := r.start(t, "totp-without-seed")
		fill(t, bot, s, "awaiting_approval/code_needed")
		r.With(t).SetSecret(s.Name, "totp", fixture.Seed)
		r.With(t).Run("site", "reset", s.Name)
		fill(t, bot, s, "filled")
	})
}
