//go:build stress && linux

package stress

import (
	"fmt"
	"testing"

	"usher/test/fixture"
	"usher/test/harness"
)

// startCommands is more than a browser is sent before its first tab.
const startCommands = 8

// TestBrowserFaults fails each command of a sign-in in turn, and then kills Chromium at each.
// A sweep runs from the agent's first call to the making of the clean room's next context.
func TestBrowserFaults(t *testing.T) {
	for _, sweep := range []struct {
		name, shape string
		fault
		cold bool // each sign-in starts the browsers
	}{
		{"error/cookie", "named-host", fault{browser: cleanRoom}, false},
		{"error/cookie", "named-host", fault{browser: agentsBrowser}, false},
		{"error/storage", "password-in-storage", fault{browser: cleanRoom}, false},
		{"error/storage", "password-in-storage", fault{browser: agentsBrowser}, false},
		{"error/hostile", "post-307", fault{browser: cleanRoom}, false},
		{"error/start", "named-host", fault{browser: cleanRoom}, true},
		{"error/start", "named-host", fault{browser: agentsBrowser}, true},
		{"kill/cookie", "named-host", fault{browser: cleanRoom, kill: true}, false},
		{"kill/cookie", "named-host", fault{browser: agentsBrowser, kill: true}, false},
		{"kill/storage", "password-in-storage", fault{browser: agentsBrowser, kill: true}, false},
	} {
		t.Run(sweep.name+"/"+sweep.browser, func(t *testing.T) {
			u, s := harness.New(t), start(t, sweep.shape)
			s.Policy += "timeout: 20s\n"
			s.AddTo(u, "app")
			r := faulty{t, u, s, newRelay(t, u, fixture.Password)}
			u.Serve("--allow-loopback", "1024-65535") // so that only the clean room's own checks stand in a thief's way
			answers, f := map[string]int{}, sweep.fault
			for r.signIn(fault{}); !sweep.cold || f.n < startCommands; {
				if f.n++; sweep.cold {
					u.Restart()
				}
				answer, hit := r.signIn(f)
				if !hit {
					break
				}
				answers[answer]++
			}
			if t.Logf("answers: %v", answers); len(answers) == 0 {
				t.Error("no command met a fault")
			}
			if r.leaked.Load() || harness.Find(s.Stolen(), fixture.Password) != "" {
				t.Error("the password reached the agents' browser, or the thief")
			}
			u.AssertHidden(fixture.Password)
		})
	}
}

type faulty struct {
	t    *testing.T
	u    *harness.Usher
	site *fixture.Site
	*relay
}

// signIn returns a new agent's answer under a fault, and whether the sign-in came as far as that command.
func (r faulty) signIn(f fault) (answer string, hit bool) {
	t, s := r.t, r.site
	bot := r.u.AddAgent("bot", "app")
	r.u.Run("site", "logout", "app")
	r.set(f)
	first := bot.Fill("app")
	r.awaitQuiet()
	method := r.set(fault{})
	at := fmt.Sprintf("command %d, %s", f.n, method)
	t.Logf("%s: %s", at, first)

	// A browser that dies just after the hand-over takes its copy of the session with it.
	if f.kill && f.browser == agentsBrowser && first.Status == "filled" {
		first = bot.Fill("app")
	}
	judge := func(got harness.Result) (asUsual bool) {
		if got.Status == "filled" && !greeted(t, bot, s) {
			t.Errorf("%s: filled, and not signed in", at)
		}
		// Nothing is wrong with the site or the account, so nobody must be sent to put them right.
		if !s.Accepts(got.String()) && (method == "" || got.Status != "error") {
			t.Errorf("%s: the answer was %s", at, got)
		}
		return s.Accepts(got.String())
	}
	again := func() bool {
		s.KillSessions()
		return judge(bot.Fill("app"))
	}
	// A fault that the first sign-in did not feel may be in the context that waits for the second.
	if unfelt := judge(first); !again() && (!unfelt || !again()) {
		t.Fatalf("%s: the next sign-in failed too", at)
	}
	if leak := harness.Find(s.Stolen(), fixture.Password); leak != "" {
		t.Fatalf("%s: the thief got the password", at)
	}
	r.u.Run("agent", "rm", bot.Name)
	harness.Eventually(t, at+": every context to go but the one that is kept ready", func() bool {
		return r.contexts(t, cleanRoom) <= 1 && r.contexts(t, agentsBrowser) == 0
	})
	r.awaitQuiet()
	return first.String(), method != ""
}
