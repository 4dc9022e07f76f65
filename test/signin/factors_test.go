package signin

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pquerna/otp/totp"

	"usher/test/fixture"
	"usher/test/harness"
)

func TestFactors(t *testing.T) {
	r := newRig(t)
	smtp := r.AddMailbox().SMTPAddr
	for _, shape := range []string{"mail-code", "magic-link"} {
		t.Run(shape, func(t *testing.T) {
			s, bot := r.start(t, shape)
			s.SendMailTo(smtp)
			for range 2 { // the second must not take the first's message
				r.fill(t, s, bot)
				signedIn(t, s, bot, s.Username)
				s.KillSessions()
			}
		})
	}
	t.Run("a device is remembered", func(t *testing.T) {
		s, bot := r.start(t, "remember-device")
		fill(t, bot, s, "filled")
		s.KillSessions()
		fill(t, bot, s, "filled")
		if submitted(t, s, 2); len(s.Codes()) != 1 {
			t.Errorf("%d codes were typed", len(s.Codes()))
		}
	})
	t.Run("a passkey takes the password's place", func(t *testing.T) {
		s, bot := r.start(t, "passkey")
		r.With(t).Run("site", "passkey", s.Name)
		for range 2 { // the site refuses a counter that has not risen
			s.KillSessions()
			r.fill(t, s, bot)
			signedIn(t, s, bot, s.Username)
		}
		submitted(t, s, 1)
	})
	t.Run("a person gives the code", func(t *testing.T) {
		s, bot := r.start(t, "totp-without-seed")
		waiting := fill(t, bot, s, "awaiting_approval/code_needed")
		if again := bot.Fill(s.Name); again.ApprovalID != waiting.ApprovalID || waiting.URL == "" {
			t.Fatalf("%s, then %s", waiting.Raw, again.Raw)
		}
		r.With(t).RunWith("000000", "approvals", "approve", waiting.ApprovalID)
		waiting = bot.Want("awaiting_approval/code_needed", "get_approval_status", harness.Args{"approval_id": waiting.ApprovalID, "wait": 60})
		r.With(t).RunWith(currentCode(t), "approvals", "approve", waiting.ApprovalID)
		bot.Want("filled", "get_approval_status", harness.Args{"approval_id": waiting.ApprovalID, "wait": 60})
		signedIn(t, s, bot, s.Username)
		submitted(t, s, 1)
	})
	t.Run("an approved request is sent once", func(t *testing.T) {
		s, bot := r.start(t, "named-host", "approval: first")
		waiting := bot.Want("awaiting_approval/policy", "http_request", harness.Args{"site_id": s.Name, "url": "/api/notes", "method": "POST"})
		submitted(t, s, 0)
		r.With(t).Run("approvals", "approve", waiting.ApprovalID)
		for range 2 {
			if got := bot.Want("ok", "get_approval_status", harness.Args{"approval_id": waiting.ApprovalID, "wait": 60}); got.HTTPStatus != 201 || s.Notes() != 1 {
				t.Fatalf("%d notes after %s", s.Notes(), got.Raw)
			}
		}
	})
	t.Run("the provider is asked once", func(t *testing.T) {
		s := fixture.Start(t, "sso-shared-parent")
		u := r.With(t)
		u.AddSite("provider", s.ProviderURL+"/", s.Username, fixture.Password)
		apps := []*fixture.Site{s, s.Sibling}
		for i, app := range apps {
			app.Name = fmt.Sprint("app", i)
			u.Apply(fmt.Sprintf("{id: %s, login_url: %q, via: provider}", app.Name, app.LoginURL))
		}
		bot := u.AddAgent("sso", "app0", "app1")
		for _, app := range slices.Concat(apps, apps) {
			app.KillSessions()
			r.fill(t, app, bot)
			signedIn(t, app, bot, s.Username)
			if echo := bot.Want("ok", "browser_evaluate", harness.Args{"function": "async () => (await fetch('/api/echo')).text()"}); strings.Contains(echo.Text, "_session=") {
				t.Errorf("the agent's browser holds the provider's cookie: %s", echo.Text)
			}
		}
		submitted(t, s, 1)
	})
}

func TestAnAppHostOnLoopbackMustBeNamed(t *testing.T) {
	r := newRig(t)
	s, bot := r.start(t, "login-host")
	fill(t, bot, s, "denied/redirect_chain_not_allowed")
	r.Stop()
	r.Serve("--allow-loopback", s.URL[strings.LastIndex(s.URL, ":")+1:]) // as a public app would be
	r.Run("site", "reset", s.Name)
	fill(t, bot, s, "filled")
	signedIn(t, s, bot, s.Username)
	me(t, bot, s, s.Username)
}

func TestUnattendedNeverWaits(t *testing.T) {
	r := newRig(t, "--unattended")
	s, bot := r.start(t, "sms")
	if got := fill(t, bot, s, "denied/policy_denied"); got.ApprovalID != "" {
		t.Errorf("%s", got.Raw)
	}
}

func currentCode(t *testing.T) string {
	code, err := totp.GenerateCode(fixture.Seed, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	return code
}
