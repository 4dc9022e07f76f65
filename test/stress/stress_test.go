//go:build stress && linux

// Package stress breaks a running usher in the ways that machines, browsers,
// sites and clients do. "make stress" runs it; docs/testing.md lists the cases.
package stress

import (
	"flag"
	"strings"
	"testing"

	"usher/test/fixture"
	"usher/test/harness"
	"usher/test/wire"
)

var (
	kills   = flag.Int("kills", 200, "kills, shared among sign-up, capture, import and passphrase change")
	seed    = flag.Uint64("seed", 1, "of the moments of the kills")
	signIns = flag.Int("sign-ins", 2000, "sign-ins in the soak")
	agents  = flag.Int("agents", 50, "agents that sign in at once in the soak")
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start serves a shape whose attempts never run out, so that no refusal hides a fault.
func start(t testing.TB, shape string) *fixture.Site {
	s := fixture.Start(t, shape)
	s.Policy += "attempts: {per_hour: 100000, cooldown: 0s}\n"
	return s
}

// signInAfresh ends the site's sessions, so that only the stored password can get the agent in.
func signInAfresh(bot *harness.Agent, s *fixture.Site, id string) {
	s.KillSessions()
	bot.Want("filled", "request_fill", harness.Args{"binding_id": id})
}

// greeted reports whether the agent's browser is signed in. It goes by CDP, since
// a browser tool would sign in on the way.
func greeted(t testing.TB, bot *harness.Agent, s *fixture.Site) bool {
	t.Helper()
	c := wire.Dial(t, bot.CDPURL)
	defer c.Close()
	page := c.NewPage(s.HomeURL)
	defer c.Do("Target.closeTarget", harness.Args{"targetId": page.TargetID})
	// An app that finds no session leaves for its login page, which fails the call.
	seen, _ := page.Try("Runtime.evaluate", harness.Args{"awaitPromise": true, "expression": `new Promise(function poll(resolve) {
		const found = document.querySelector("` + fixture.Greeting + `, input[type=password]");
		found ? resolve(found.textContent) : setTimeout(poll, 10, resolve);
	})`})
	return strings.Contains(seen.Text("result", "value"), "Signed in as "+s.Username)
}
