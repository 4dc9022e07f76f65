package signin

import (
	"encoding/json"
	"fmt"
	"image/png"
	"net/http"
	"os"
	"strings"
	"testing"

	"usher/test/fixture"
	"usher/test/harness"
)

const typeBoth = `
  - {fill: "input:not([type=hidden],[type=password],[type=checkbox])", value: "{{cred:username}}"}
  - {fill: "[type=password]", value: "{{cred:password}}"}
  - {press: Enter}`

func TestSteps(t *testing.T) {
	r := newRig(t)
	for _, shape := range []string{"named-host", "shadow-closed", "iframe-in-shadow"} {
		t.Run("reach into "+shape, func(t *testing.T) {
			s, bot := r.start(t, shape, `steps:
  - {goto: /login}
  - {click: "text=No such banner", optional: true, timeout: 100ms}`+strings.Replace(typeBoth, "press: Enter", "click: button", 1)+`
  - {wait_url: /home}
  - {wait_for: "#greeting"}`)
			fill(t, bot, s, "filled")
			signedIn(t, s, bot, s.Username)
		})
	}
	t.Run("a wrong password is still the verdict", func(t *testing.T) {
		s, bot := r.start(t, "wrong-silent", "steps:"+typeBoth+"\n  - {wait_for: '#greeting', timeout: 50s}")
		fill(t, bot, s, "rejected/wrong_credentials")
		submitted(t, s, 1)
	})
	t.Run("get the same checks", func(t *testing.T) {
		s, bot := r.start(t, "form-posts-away", "steps:"+typeBoth)
		fill(t, bot, s, "denied/form_action_not_allowed")
	})
	t.Run("put a password only in a password field", func(t *testing.T) {
		s, bot := r.start(t, "named-host", `steps: [{fill: "input:not([type=hidden])", value: "{{cred:password}}"}, {press: Enter}]`)
		fill(t, bot, s, "denied/policy_denied")
		if harness.Find(s.Received(), fixture.Password) != "" {
			t.Error("the site got the password")
		}
	})
	t.Run("a miss names its step and costs nothing", func(t *testing.T) {
		s, bot := r.start(t, "named-host", "attempts: {per_hour: 1}", `steps: [{goto: /login}, {click: "#absent", timeout: 200ms}]`)
		fill(t, bot, s, "error/timeout")
		fill(t, bot, s, "error/timeout")
		if listed := r.With(t).Run("site", "list"); !strings.Contains(listed, "step 2") || !strings.Contains(listed, "selector not found") {
			t.Error(listed)
		}
	})
	// The page blocks in its focus handler, so the call that would type is in flight when the deadline passes.
	for blocked, typed := range map[int]bool{4000: false, 0: true} {
		t.Run(fmt.Sprint("in flight for ", blocked), func(t *testing.T) {
			s, bot := r.start(t, "named-host", "steps: [{wait_for: input}, {fill: input, value: '{{cred:password}}', timeout: 3s}, {wait_for: hr}]",
				"timeout: 30s")
			s.Handle("GET /login", page(fmt.Sprintf(`<input type=password oninput="report(this.value)"
				onfocus="const until = Date.now() + %d; while (Date.now() < until); setTimeout(report, 0, 'awake')">
				<script>function report(text) { const x = new XMLHttpRequest(); x.open("POST", "/report", false); x.send(text); document.body.append(document.createElement("hr")) }</script>`, blocked)))
			bot.Fill(s.Name)
			if got := harness.Find(s.Received(), fixture.Password) != ""; got != typed {
				t.Errorf("typed: %v", got)
			}
		})
	}
	t.Run("a pinned form may not change", func(t *testing.T) {
		s, bot := r.start(t, "named-host", "pin_form: true")
		u := r.With(t)
		for range 2 {
			fill(t, bot, s, "filled")
			u.Run("site", "logout", s.Name)
		}
		s.Handle("GET /login", page(`<form method=post action=/login><input name=who><input name=secret type=password><button>Sign in</button></form>`))
		fill(t, bot, s, "denied/form_fingerprint_drift")
		submitted(t, s, 2)
	})
}

func page(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		fmt.Fprint(w, "<!doctype html><body>", body)
	}
}

func TestSiteTestExplains(t *testing.T) {
	u := harness.New(t)
	s := fixture.Start(t, "wrong-200")
	s.AddTo(u, "app")
	failed := u.Try("", "site", "test", "app", "--json")
	var got struct {
		Reason, Screenshot string
		Steps              []struct{ Text string }
	}
	if err := json.Unmarshal([]byte(failed.Stdout), &got); err != nil || failed.Code != 1 || got.Reason != "wrong_credentials" || len(got.Steps) < 4 {
		t.Fatalf("%+v %v", failed, err)
	}
	if !strings.Contains(failed.Stderr, "usher secret set app password") {
		t.Errorf("no remedy: %s", failed.Stderr)
	}
	shot, err := os.Open(got.Screenshot)
	if err != nil {
		t.Fatal(err)
	}
	defer shot.Close()
	if _, err := png.Decode(shot); err != nil {
		t.Error(err)
	}
	u.SetSecret("app", "password", fixture.Password)
	if out := u.Run("site", "test", "app"); !strings.Contains(out, "type the password") || !strings.Contains(out, "evidence") {
		t.Error(out)
	}
	u.AssertHidden(fixture.Password, fixture.WrongPassword)
}
