//go:build bench

package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"usher/test/fixture"
	"usher/test/harness"
)

// manyAttempts lifts the budget of password submissions, which rounds would use up.
const manyAttempts = "attempts: {per_hour: 1000, cooldown: 1s}\n"

// settle is long enough for a browser to close one page and make the next ready.
const settle = 600 * time.Millisecond

// login is what the peers need to sign in. Only Playwright uses the selectors.
type login struct {
	URL       string            `json:"url"`
	User      string            `json:"user"`
	Password  string            `json:"password"`
	Selectors map[string]string `json:"selectors"`
}

func plainLogin(s *fixture.Site) login {
	return login{s.LoginURL, fixture.User, fixture.Password, map[string]string{
		"user": "#username", "password": "#password", "submit": "button", "signedIn": fixture.Greeting,
	}}
}

// authLogin times agent-browser's sign-in, which reuses its tab and checks nothing.
func (ab *agentBrowser) authLogin(l login) side {
	ab.run("auth", "save", "site", "--url", l.URL, "--username", l.User, "--password", l.Password)
	return func() time.Duration {
		took := timed(func() { ab.run("auth", "login", "site") })
		harness.Eventually(ab.t, "agent-browser to be signed in", func() bool {
			return strings.TrimSpace(ab.run("eval", fmt.Sprintf("!!document.querySelector(%q)", l.Selectors["signedIn"]))) == "true"
		})
		ab.run("storage", "local", "clear")
		// The page goes first: a request of its own without the cookies would change where the next sign-in lands.
		ab.run("open", "about:blank")
		ab.run("cookies", "clear")
		return took
	}
}

func fill(bot *harness.Agent, site string) time.Duration {
	return timed(func() { bot.Want("filled", "request_fill", harness.Args{"binding_id": site}) })
}

// firstSignIn times request_fill with no session anywhere.
func firstSignIn(u *harness.Usher, bot *harness.Agent, site string) side {
	return func() time.Duration {
		defer u.Run("site", "logout", site)
		return fill(bot, site)
	}
}

// typing fails the case unless the site is sent that many passwords while run runs.
func typing(t *testing.T, s *fixture.Site, passwords int, run side) side {
	return func() time.Duration {
		before := s.Submissions()
		took := run()
		if got := s.Submissions() - before; got != passwords {
			t.Fatalf("the site was sent %d passwords, want %d", got, passwords)
		}
		return took
	}
}

// servePlain returns a running usher with the plain fixture as "app", and an agent granted it.
func servePlain(t *testing.T) (*harness.Usher, *fixture.Site, *harness.Agent) {
	u, s := harness.New(t), fixture.Start(t, "plain")
	s.Policy += manyAttempts
	s.AddTo(u, "app")
	bot := u.AddAgent("bot", "app")
	u.Serve()
	return u, s, bot.Direct()
}

func TestSignIn(t *testing.T) {
	u, s, bot := servePlain(t)
	playwright := startScript(t, "bench/signin.mjs", nil).side("signIn", plainLogin(s))
	compare(t, comparison{
		name: "Verified sign-in, plain form, warm browsers", rest: settle,
		usher: typing(t, s, 1, firstSignIn(u, bot, "app")),
		peers: []peer{
			{name: "Playwright, new page", run: typing(t, s, 1, playwright), ratio: 0.5},
			{name: "agent-browser `auth login` (no check)", run: typing(t, s, 1, startAgentBrowser(t).authLogin(plainLogin(s))), ratio: 0.75},
		},
	})
}

func TestStoredSession(t *testing.T) {
	u, s, bot := servePlain(t)
	fill(bot, "app")
	peers := []peer{{name: "agent-browser `auth login`", run: startAgentBrowser(t).authLogin(plainLogin(s)), ratio: 0.2}}
	agents := 0
	compare(t, comparison{
		name: "`request_fill`, stored session, new agent", peers: peers, rest: settle,
		usher: typing(t, s, 0, func() time.Duration {
			agents++
			newcomer := u.AddAgent(fmt.Sprint("bot", agents), "app").Direct()
			defer u.Run("agent", "rm", newcomer.Name)
			return fill(newcomer, "app")
		}),
	})
	compare(t, comparison{
		name: "`request_fill`, the agent's own live session", peers: peers, rest: settle,
		usher: typing(t, s, 0, func() time.Duration { return fill(bot, "app") }),
	})
}
