package signin

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"usher/test/fixture"
	"usher/test/harness"
)

func register(bot *harness.Agent, s *fixture.Site) harness.Result {
	return bot.Call("begin_credential_registration", harness.Args{"site_id": s.Name})
}

// storedIsWhatTheSiteGot signs in afresh, which only the very same password can do.
func (r rig) storedIsWhatTheSiteGot(t *testing.T, s *fixture.Site, bot *harness.Agent) {
	t.Helper()
	r.With(t).Run("site", "logout", s.Name)
	fill(t, bot, s, "filled")
	if all := s.Passwords(); all[len(all)-1] != s.PasswordOf(fixture.NewUser) {
		t.Error("the stored password is not the one that the site accepted")
	}
}

func TestSignUp(t *testing.T) {
	r := newRig(t)
	smtp := r.AddMailbox().SMTPAddr
	for _, shape := range fixture.Signups {
		if shape.Name == "signup-hang" {
			continue // see TestAKillLosesNoPassword
		}
		t.Run(shape.Name, func(t *testing.T) {
			s, bot := r.start(t, shape.Name)
			s.SendMailTo(smtp)
			got := register(bot, s)
			if !s.Accepts(got.String()) {
				t.Fatalf("%s, want %v\n%s", got, s.Want, r.why(s.Name))
			}
			before := s.Submissions()
			if got.Status != "registered" {
				r.With(t).Run("site", "reset", s.Name)
				if after := bot.Fill(s.Name); after.Status == "filled" || s.Submissions() != before {
					t.Errorf("a refusal left a password behind: %s", after)
				}
				return
			}
			signedIn(t, s, bot, fixture.NewUser)
			if again := register(bot, s); again.String() != "denied/policy_denied" || s.Submissions() != before {
				t.Errorf("a second sign-up: %s", again)
			}
			r.storedIsWhatTheSiteGot(t, s, bot)
			r.With(t).AssertHidden(s.Passwords()...)
		})
	}
}

func TestAComplaintLosesNoPassword(t *testing.T) {
	r := newRig(t)
	s, bot := r.start(t, "signup")
	s.Handle("POST /signup", func(w http.ResponseWriter, r *http.Request) {
		complaint := "Tämä on jo olemassa."
		if s.PasswordOf(fixture.NewUser) == "" {
			s.SetPassword(fixture.NewUser, r.PostFormValue("password"))
			complaint = "The welcome message could not be sent."
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, `<p class=error>%s</p><h1>Sign up</h1><form method=post><input name=name placeholder="Full name"><input name=email type=email>
			<input name=password type=password><input name=confirm type=password><button>Create account</button></form>`, complaint)
	})
	if got := register(bot, s); got.Status != "registered" {
		t.Fatalf("%s\n%s", got, r.why(s.Name))
	}
	r.storedIsWhatTheSiteGot(t, s, bot)
}

func TestAKillLosesNoPassword(t *testing.T) {
	r := newRig(t)
	s, bot := r.start(t, "signup-hang")
	go bot.Try("begin_credential_registration", harness.Args{"site_id": s.Name}) //nolint:errcheck // The server dies under it.
	harness.Eventually(t, "the account", func() bool { return s.PasswordOf(fixture.NewUser) != "" })
	r.Kill()
	r.Serve()
	if got := register(bot, s); got.Status != "registered" {
		t.Fatalf("%s\n%s", got, r.why(s.Name))
	}
	r.storedIsWhatTheSiteGot(t, s, bot)
}

func TestCapture(t *testing.T) {
	r := newRig(t)
	for name, value := range map[string]string{"text": `"#new-key"`, "value": `"#key-field"`, "attribute": `"#copy", attr: data-key`} {
		t.Run(name, func(t *testing.T) {
			s, u, id := fixture.Start(t, "named-host"), r.With(t), name+"-key"
			s.Policy += strings.Replace(s.CapturePolicy(id), `"#new-key"`, value, 1)
			s.AddTo(u, name)
			bot := u.AddAgent(name, id)
			for range 2 {
				if got := bot.Want("captured", "begin_credential_capture", harness.Args{"site_id": id}); got.EntryID != id || len(s.Keys()) != 1 {
					t.Fatalf("%d keys after %s", len(s.Keys()), got.Raw)
				}
			}
			if got := bot.Get(id, "/api/echo"); !strings.Contains(got.Body, fixture.User) {
				t.Errorf("%s", got.Raw)
			}
			// The grant is for the key alone: no session could read it again.
			bot.Want("denied/policy_denied", "http_request", harness.Args{"site_id": name, "url": "/settings/keys"})
			if got := bot.Get(id, "/settings/keys"); strings.Contains(got.Body, "Create key") {
				t.Errorf("the capture's grant reached the signed-in page: %s", got.Raw)
			}
			u.AssertHidden(s.Keys()[0], fixture.Password)
		})
	}
	t.Run("nothing read is nothing stored", func(t *testing.T) {
		s, u := fixture.Start(t, "named-host"), r.With(t)
		s.Policy += strings.Replace(s.CapturePolicy("lost"), "#new-key", "#absent", 1)
		s.AddTo(u, "keyless")
		bot := u.AddAgent("seeker", "keyless")
		bot.Want("filled", "request_fill", harness.Args{"binding_id": "keyless"})
		bot.Want("rejected/no_value_found", "begin_credential_capture", harness.Args{"site_id": "lost"})
		bot.Want("denied/policy_denied", "http_request", harness.Args{"site_id": "lost", "url": "/api/me"})
		bot.Want("denied/cooldown", "begin_credential_capture", harness.Args{"site_id": "lost"})
		submitted(t, s, 1) // the stored session served the capture
	})
	t.Run("a placeholder is no key", func(t *testing.T) {
		s, u := fixture.Start(t, "named-host"), r.With(t)
		key := s.NewKey(fixture.User)
		s.Handle("/settings/keys", page(`<input id=key-name><p id=new-key>None yet</p><button onclick="fetch('/api/notes', {method: 'POST'})
			.then(() => setTimeout(() => document.querySelector('p').textContent = '`+key+`', 600))">Create key</button>`))
		s.Policy += s.CapturePolicy("late")
		s.AddTo(u, "slow")
		bot := u.AddAgent("patient", "late")
		bot.Want("captured", "begin_credential_capture", harness.Args{"site_id": "late"})
		if got := bot.Get("late", "/api/me"); !strings.Contains(got.Body, fixture.User) {
			t.Errorf("%s", got.Raw)
		}
	})
}

func TestDemo(t *testing.T) {
	out := harness.Bare(t).Run("demo")
	for _, want := range []string{`"registered"`, `"filled"`, "Signed in as", `"captured"`, "with the key [masked]"} {
		if !strings.Contains(out, want) {
			t.Errorf("no %s in:\n%s", want, out)
		}
	}
}
