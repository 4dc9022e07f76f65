package portal_test

import (
	"net/http"
	"sync/atomic"
	"testing"

	"usher/test/fixture"
	"usher/test/harness"
)

// riddling starts on a page that usher cannot read. The login form behind it has a CAPTCHA that stays once it is answered.
func riddling(t *testing.T) *fixture.Site {
	s := fixture.Start(t, "named-host")
	s.LoginURL = s.URL + "/start"
	s.Handle("GET /start", html(`<body style="background: red"><div style="`+target+`" onclick="location = '/guarded'">Over the hill</div>`))
	s.Handle("GET /guarded", html(`<body style="background: lime"><h1>Verify that you are human</h1>
		<div class="g-recaptcha" style="`+target+`" onclick="answer.value = 'yes'; document.body.style.background = 'blue'">I'm not a robot</div>
		<form method="post" style="margin-top: 200px"><input name="username" autocomplete="username"><input type="password" name="pw">
		<input type="hidden" name="answer" id="answer"><button>Sign in</button></form>`))
	s.Handle("POST /guarded", func(w http.ResponseWriter, r *http.Request) {
		if r.PostFormValue("answer") == "" {
			t.Error("the password was sent before the CAPTCHA was answered")
		} else if r.PostFormValue("pw") == fixture.Password {
			http.SetCookie(w, s.NewSession(fixture.User))
		}
		http.Redirect(w, r, "/home", http.StatusSeeOther)
	})
	return s
}

// wordless takes no password, and its signed-in page has no sign of being one.
func wordless(t *testing.T) *fixture.Site {
	s := fixture.Start(t, "named-host")
	s.LoginURL, s.Secrets = s.URL+"/start", nil
	var session atomic.Value
	s.Handle("GET /start", html(`<body style="background: red"><form method="post"><button style="`+target+`">Enter</button></form>`))
	s.Handle("POST /start", func(w http.ResponseWriter, r *http.Request) {
		cookie := s.NewSession(fixture.User)
		session.Store(cookie.Name + "=" + cookie.Value)
		http.SetCookie(w, cookie)
		http.Redirect(w, r, "/inside", http.StatusSeeOther)
	})
	s.Handle("GET /inside", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Cookie") != session.Load() {
			http.Redirect(w, r, "/login", http.StatusSeeOther)
			return
		}
		html(`<body style="background: lime"><h1>Widgets</h1>`)(w, r)
	})
	return s
}

func TestTellingAPausedRun(t *testing.T) {
	t.Parallel()
	u, keys := harness.New(t), challenging(t)
	// The page is up for long enough that a live view would show it.
	keys.Handle("GET /key", html(`<body style="background: blue" onload="setTimeout(() => document.body.innerHTML = '<p id=key>key_shown_once', 2000)">`))
	keys.Policy += "captures: [{id: key, url: " + keys.URL + `/key, steps: [{wait_for: "#key"}], value: {selector: "#key"}}]` + "\n"
	for id, s := range map[string]*fixture.Site{"riddle": riddling(t), "quiet": wordless(t), "keys": keys} {
		s.AddTo(u, id)
	}
	bot := u.AddAgent("assistant", "riddle", "quiet", "keys")
	u.Serve()
	visit(t, u, "buttons.mjs", harness.Args{"token": bot.Token})
}
