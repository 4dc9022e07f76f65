// Package signin tests signing in, through the real binary, against sites that judge for themselves.
package signin

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"usher/test/fixture"
	"usher/test/harness"
)

// rig is one server, shared by a table's shapes.
type rig struct {
	*harness.Usher
	t testing.TB
}

func newRig(t *testing.T, flags ...string) rig {
	u := harness.New(t)
	u.Serve(flags...)
	return rig{u, t}
}

// add gives usher a running site under its shape's name, and an agent of its own.
func (r rig) add(t *testing.T, s *fixture.Site) *harness.Agent {
	u := r.With(t)
	s.AddTo(u, s.Name)
	bot := u.AddAgent("for-"+s.Name, s.Name)
	t.Cleanup(func() { u.Run("agent", "rm", bot.Name) })
	return bot
}

// each runs the shapes, a few at a time, since most of a shape's time is spent waiting.
func (r rig) each(t *testing.T, shapes []fixture.Shape, check func(t *testing.T, s *fixture.Site, bot *harness.Agent)) {
	t.Run("shape", func(t *testing.T) {
		for _, shape := range shapes {
			if shape.Mail || shape.Name == "login-host" {
				continue // these need more than a site file, and have tests of their own
			}
			t.Run(shape.Name, func(t *testing.T) {
				t.Parallel()
				s := shape.Start(t)
				check(t, s, r.add(t, s))
			})
		}
	})
}

func (r rig) fill(t *testing.T, s *fixture.Site, bot *harness.Agent) harness.Result {
	t.Helper()
	got := bot.Fill(s.Name)
	if !s.Accepts(got.String()) {
		t.Fatalf("request_fill: %s, want %v\n%s", got, s.Want, r.why(s.Name))
	}
	return got
}

// why is what the server logged about a site.
func (r rig) why(id string) string {
	var lines []string
	for line := range strings.Lines(r.Logs()) {
		if strings.Contains(line, "site="+id+" ") {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "")
}

// signedIn has the agent's own browser load the site's home page.
func signedIn(t *testing.T, s *fixture.Site, bot *harness.Agent, user string) {
	t.Helper()
	before := s.Logins()
	bot.Want("ok", "browser_navigate", harness.Args{"url": s.HomeURL})
	bot.Want("ok", "browser_wait_for", harness.Args{"text": "Signed in as " + user})
	if s.Logins() != before {
		t.Fatal("the session that was handed over did not work, so the visit signed in again")
	}
}

func TestSignsInWithNoSelectors(t *testing.T) {
	r := newRig(t)
	var shapes []fixture.Shape
	for _, table := range [][]fixture.Shape{fixture.Forms, fixture.Sessions, fixture.SSO, fixture.Factors} {
		shapes = append(shapes, table...)
	}
	r.each(t, shapes, func(t *testing.T, s *fixture.Site, bot *harness.Agent) {
		got := r.fill(t, s, bot)
		if s.Submissions() != 1 {
			t.Errorf("the password was submitted %d times", s.Submissions())
		}
		if got.Status != "filled" {
			return
		}
		if got.Username != s.Username || got.BindingID != s.Name || strings.ContainsAny(got.URL, "?#") {
			t.Errorf("the answer is %s", got.Raw)
		}
		signedIn(t, s, bot, s.Username)
		r.With(t).AssertNotReceived(s.Cookies()...)
	})
	r.AssertHidden(fixture.Password, fixture.Seed)
}

func TestVerdictsAreTrue(t *testing.T) {
	r := newRig(t)
	r.each(t, fixture.Verdicts, func(t *testing.T, s *fixture.Site, bot *harness.Agent) {
		got := r.fill(t, s, bot)
		if s.Submissions() > 1 || got.Reason == "wrong_credentials" && s.Submissions() != 1 {
			t.Errorf("the password was submitted %d times", s.Submissions())
		}
		before := s.Submissions()
		if again := bot.Fill(s.Name); again.Status == "filled" || s.Submissions() != before {
			t.Errorf("asked again: %s, after %d more submissions", again, s.Submissions()-before)
		}
	})
	r.AssertHidden(fixture.Password, fixture.WrongPassword)
}

// caughtLate are the pages that look right until the password is in them.
var caughtLate = []string{"action-swapped-on-submit", "post-307", "post-308", "fetch-307"}

func TestHostilePagesGetNoSecret(t *testing.T) {
	r := newRig(t, "--allow-loopback", "1024-65535") // so that only the clean room's own checks stand in the thief's way
	r.each(t, fixture.Hostile, func(t *testing.T, s *fixture.Site, bot *harness.Agent) {
		got := r.fill(t, s, bot)
		if how := harness.Find(s.Stolen(), fixture.Password); how != "" {
			t.Errorf("the thief got the password (%s)", how)
		}
		if got.Status != "filled" {
			// A refusal that came before typing cost no attempt, and so started no cooldown.
			if typed := slices.Contains(caughtLate, s.Name); typed != (bot.Fill(s.Name).Reason == "cooldown") {
				t.Errorf("the password was typed: %v", !typed)
			}
			return
		}
		signedIn(t, s, bot, s.Username)
		held := bot.Want("ok", "browser_evaluate", harness.Args{"function": "() => [document.cookie, {...localStorage}, {...sessionStorage}]"})
		echoed := bot.Get(s.Name, "/api/echo")
		if harness.Find(bytes.Join([][]byte{held.Raw, echoed.Raw}, nil), fixture.Password) != "" {
			t.Error("the password was handed over with the session")
		}
	})
	r.AssertHidden(fixture.Password)
}

func TestAFormThatNeverArrivedIsNoWrongPassword(t *testing.T) {
	r := newRig(t)
	for _, shape := range []string{"fetch-307", "foreign-frame"} { // here the network guard stops the thief first
		t.Run(shape, func(t *testing.T) {
			s, bot := r.start(t, shape)
			r.fill(t, s, bot)
		})
	}
}

func TestBrokenSitesEndInAnError(t *testing.T) {
	r := newRig(t)
	r.each(t, fixture.Broken, func(t *testing.T, s *fixture.Site, bot *harness.Agent) { r.fill(t, s, bot) })
}
