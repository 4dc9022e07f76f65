package signin

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"usher/test/fixture"
	"usher/test/harness"
)

// start serves a shape under the test's own name, so that one server can hold it twice.
func (r rig) start(t *testing.T, shape string, policy ...string) (*fixture.Site, *harness.Agent) {
	s := fixture.Start(t, shape)
	s.Name = strings.ToLower(strings.NewReplacer("_", "-", ",", "", "'", "").Replace(t.Name()[strings.LastIndex(t.Name(), "/")+1:]))
	s.Name = s.Name[:min(len(s.Name), 40)]
	s.Policy += strings.Join(policy, "\n") + "\n"
	return s, r.add(t, s)
}

func fill(t *testing.T, bot *harness.Agent, s *fixture.Site, want string) harness.Result {
	t.Helper()
	return bot.Want(want, "request_fill", harness.Args{"binding_id": s.Name})
}

func me(t *testing.T, bot *harness.Agent, s *fixture.Site, user string) {
	t.Helper()
	if got := bot.Get(s.Name, "/api/me"); got.HTTPStatus != http.StatusOK || !strings.Contains(got.Body, user) {
		t.Fatalf("/api/me: %s", got.Raw)
	}
}

func submitted(t *testing.T, s *fixture.Site, want int) {
	t.Helper()
	if got := s.Submissions(); got != want {
		t.Fatalf("the password was submitted %d times, want %d", got, want)
	}
}

func TestSessions(t *testing.T) {
	r := newRig(t)
	for _, shape := range []string{"plain", "dead-200", "local-storage", "browsers-only", "public-home"} {
		t.Run("revives "+shape, func(t *testing.T) {
			s, bot := r.start(t, shape)
			fill(t, bot, s, "filled")
			fill(t, bot, s, "filled")
			me(t, bot, s, s.Username)
			submitted(t, s, 1)
			s.KillSessions()
			me(t, bot, s, s.Username)
			fill(t, bot, s, "filled")
			signedIn(t, s, bot, s.Username)
			submitted(t, s, 2)
		})
	}
	t.Run("fifty calls from five agents are one login", func(t *testing.T) {
		s, first := r.start(t, "named-host")
		bots := []*harness.Agent{first}
		for i := range 4 {
			bots = append(bots, r.With(t).AddAgent(fmt.Sprint("crowd", i), s.Name))
		}
		for logins := 1; logins <= 2; logins++ {
			var calls sync.WaitGroup
			for i := range 50 {
				calls.Go(func() {
					got, err := bots[i%5].Try("http_request", harness.Args{"site_id": s.Name, "url": "/api/me"})
					if err != nil || !strings.Contains(got.Body, s.Username) {
						t.Errorf("%s %v", got.Raw, err)
					}
				})
			}
			calls.Wait()
			submitted(t, s, logins)
			s.KillSessions()
		}
	})
	t.Run("a site that is down is not dead", func(t *testing.T) {
		s, bot := r.start(t, "named-host", "attempts: {per_hour: 1}")
		s.SetDown(true)
		fill(t, bot, s, "error/site_unreachable")
		s.SetDown(false)
		fill(t, bot, s, "filled")
		s.SetDown(true)
		fill(t, bot, s, "error/site_unreachable")
		bot.Want("error/site_unreachable", "http_request", harness.Args{"site_id": s.Name, "url": "/api/me"})
		s.SetDown(false)
		fill(t, bot, s, "filled")
		submitted(t, s, 1)
	})
	t.Run("rotating tokens", func(t *testing.T) {
		s, first := r.start(t, "rotating-tokens")
		second := r.With(t).AddAgent("rival", s.Name)
		for range 2 {
			for _, bot := range []*harness.Agent{first, second} {
				fill(t, bot, s, "filled")
				signedIn(t, s, bot, s.Username)
			}
		}
		submitted(t, s, 2)
	})
	t.Run("two accounts never mix", func(t *testing.T) {
		s, bot := r.start(t, "named-host")
		u := r.With(t)
		u.AddSite("other", s.LoginURL, fixture.OtherUser, fixture.OtherPassword)
		u.Run("agent", "grant", bot.Name, "other")
		for range 2 {
			fill(t, bot, s, "filled")
			signedIn(t, s, bot, fixture.User)
			bot.Want("filled", "request_fill", harness.Args{"binding_id": "other"})
			signedIn(t, s, bot, fixture.OtherUser)
			me(t, bot, s, fixture.User)
		}
		submitted(t, s, 2)
	})
	t.Run("logout forgets the session but not the attempts", func(t *testing.T) {
		s, bot := r.start(t, "named-host", "attempts: {per_hour: 2}")
		for range 2 {
			fill(t, bot, s, "filled")
			r.With(t).Run("site", "logout", s.Name)
		}
		if got := fill(t, bot, s, "denied/velocity_exceeded"); got.RetryAfterMs == 0 {
			t.Errorf("no time to retry: %s", got.Raw)
		}
		r.With(t).AddSite("twin", s.LoginURL, s.Username, fixture.Password)
		r.With(t).Apply(s.YAML("twin"))
		r.With(t).Run("agent", "grant", bot.Name, "twin")
		bot.Want("denied/velocity_exceeded", "request_fill", harness.Args{"binding_id": "twin"})
		submitted(t, s, 2)
	})
	t.Run("a rejected password waits for a new one", func(t *testing.T) {
		s, bot := r.start(t, "wrong-200")
		fill(t, bot, s, "rejected/wrong_credentials")
		fill(t, bot, s, "rejected/wrong_credentials")
		submitted(t, s, 1)
		if listed := r.With(t).Run("site", "list"); !strings.Contains(listed, "refused") {
			t.Errorf("site list does not say why:\n%s", listed)
		}
		r.With(t).SetSecret(s.Name, "password", fixture.Password)
		fill(t, bot, s, "filled")
	})
	t.Run("only a person lifts a cooldown", func(t *testing.T) {
		s, bot := r.start(t, "error-on-submit")
		fill(t, bot, s, "error/site_unreachable")
		fill(t, bot, s, "denied/cooldown")
		r.With(t).Run("site", "reset", s.Name)
		fill(t, bot, s, "error/site_unreachable")
	})
	t.Run("the site file's probe wins", func(t *testing.T) {
		s, bot := r.start(t, "named-host", "session: {probe: {path: /ping, alive: [204]}, dead: {status: [418]}}")
		s.Handle("GET /ping", func(w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(map[bool]int{true: http.StatusTeapot, false: http.StatusNoContent}[s.Who(r) == ""])
		})
		fill(t, bot, s, "filled")
		s.KillSessions()
		if got := bot.Get(s.Name, "/ping"); got.HTTPStatus != http.StatusNoContent {
			t.Fatalf("%s", got.Raw)
		}
		submitted(t, s, 2)
	})
	t.Run("an unknown site looks like one that is not granted", func(t *testing.T) {
		s, _ := r.start(t, "named-host")
		_, other := r.add(t, fixture.Start(t, "german")), r.With(t).AddAgent("stranger", "german")
		if a, b := other.Fill(s.Name), other.Fill("absent"); string(a.Raw) != string(b.Raw) || a.Status != "denied" {
			t.Errorf("%s and %s", a.Raw, b.Raw)
		}
	})
}

func TestSessionsAndAttemptsSurviveAKill(t *testing.T) {
	r := newRig(t)
	s, bot := r.start(t, "local-storage", "attempts: {per_hour: 1}")
	fill(t, bot, s, "filled")
	r.Kill()
	r.Serve()
	fill(t, bot, s, "filled")
	signedIn(t, s, bot, s.Username)
	s.KillSessions()
	fill(t, bot, s, "denied/velocity_exceeded")
	submitted(t, s, 1)
}
