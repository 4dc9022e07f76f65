package guard

import (
	"bytes"
	"fmt"
	"os"
	"testing"

	"usher/internal/access"
	"usher/internal/secret"
	"usher/internal/vault"
	"usher/internal/vault/local"
	"usher/test/fixture"
	"usher/test/harness"
	"usher/test/wire"
)

// signedIn opens a site's home page, which ends in a greeting or a login form.
func signedIn(t *testing.T, page wire.Session, s *fixture.Site) bool {
	t.Helper()
	page.Goto("about:blank")
	page.Do("Page.navigate", map[string]any{"url": s.HomeURL})
	look := fmt.Sprintf(`document.querySelector(%q) ? "in" : document.querySelector("[type=password]") ? "out" : ""`, fixture.Greeting)
	var seen string
	harness.Eventually(t, "the page to say who is there", func() bool {
		result, _ := page.Try("Runtime.evaluate", map[string]any{"expression": look}) // it may be navigating
		seen = result.Text("result", "value")
		return seen != ""
	})
	return seen == "in"
}

// awaitSaved waits until the agent's saved state holds each text.
func awaitSaved(t *testing.T, u *harness.Usher, bot *harness.Agent, texts ...string) {
	v, err := vault.Open(t.Context(), u.Home)
	must(t, err)
	must(t, v.Unlock(secret.New([]byte(harness.Passphrase))))
	a, err := access.New(v, local.New(v), access.Options{})
	must(t, err)
	defer a.Close()
	agent, err := a.Authenticate(bot.Token)
	must(t, err)
	for _, text := range texts {
		harness.Eventually(t, text+" to be saved", func() bool {
			state, err := a.State(agent)
			return err == nil && bytes.Contains(state, []byte(text))
		})
	}
}

func TestStateOutlivesTheServer(t *testing.T) {
	u, own := harness.New(t), newServer(t)
	ids := []string{"plain", "session-storage", "indexed-db"}
	sites := map[string]*fixture.Site{}
	for _, id := range ids {
		sites[id] = fixture.Start(t, id)
		sites[id].AddTo(u, id)
	}
	bot := u.AddAgent("bot", ids...)
	// The network stays open when a site is removed, so that what is left of it shows.
	serve := func() { u.Serve("--allow-net", "127.0.0.1/32") }
	const token = "made-by-the-agent-itself"
	check := func(when, stored string, in ...bool) wire.Session {
		t.Helper()
		page := connect(t, bot).NewPage("")
		for i, id := range ids {
			if got := signedIn(t, page, sites[id]); got != in[i] {
				t.Errorf("%s: signed in to %s is %v", when, id, got)
			}
		}
		page.Goto(own.URL)
		contains(t, when+page.Eval("document.body.innerText + localStorage.token"), "[own=login]"+stored)
		return page
	}

	serve()
	for _, id := range ids {
		bot.Want("filled", "request_fill", harness.Args{"binding_id": id})
	}
	page := connect(t, bot).NewPage(own.URL + "/login")
	page.Eval(fmt.Sprintf("localStorage.token = %q", token))
	u.Restart()
	page = check("after a restart", token, true, true, true)

	page.Eval("localStorage.token = 'rotated'")
	awaitSaved(t, u, bot, "rotated")
	u.Kill()
	u.Run("site", "logout", "indexed-db")
	serve()
	check("after kill -9 and a logout", "rotated", true, true, false)

	u.Run("site", "rm", "session-storage")
	check("after a site was removed", "rotated", true, false, false)
	c := connect(t, bot)
	for _, p := range u.Browsers() {
		process, err := os.FindProcess(p.PID)
		must(t, err)
		must(t, process.Kill())
	}
	_ = c.Ended()
	check("after Chromium crashed", "rotated", true, false, false)

	for id, s := range sites {
		if s.Submissions() != 1 {
			t.Errorf("%s was sent %d passwords", id, s.Submissions())
		}
	}
	other := connect(t, u.AddAgent("other"))
	contains(t, other.NewPage(own.URL).Eval("document.body.innerText + localStorage.token"), "[]undefined")
	u.AssertHidden(sites["plain"].Cookies()...)
}
