package gate_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"usher/test/fixture"
	"usher/test/harness"
	"usher/test/wire"
)

func TestDoor(t *testing.T) {
	h := harness.New(t)
	u, site := ofHarness(h), startPlayground(t)
	u.addSite(t, "app", site.Site)

	t.Run("files need no browser", func(t *testing.T) {
		bot := u.newAgent(t)
		path := filepath.Join(bot.files, "in", "é b.txt")
		for _, c := range []struct{ request, body, want string }{
			{"GET /v1/files", "", `200{"files":[]}`},
			{"PUT /v1/files/in/%C3%A9%20b.txt", "\x00\xff<html>", fmt.Sprintf(`"path":%q`, path)},
			{"GET /v1/files/in/%C3%A9%20b.txt", "", "200\x00\xff<html>"},
			{"GET /v1/files/", "", `"name":"in/é b.txt"`},
			{"GET /v1/files/in", "", "400"},
			{"PUT /v1/files/in", "text", "400"},
			{"PUT /v1/files/", "text", "405"},
			{"POST /v1/files/a", "", "405"},
			{"DELETE /v1/files/in/%C3%A9%20b.txt", "", "204"},
			{"GET /v1/files/in/%C3%A9%20b.txt", "", "404"},
		} {
			method, target, _ := strings.Cut(c.request, " ")
			wantIn(t, c.request+": "+fmt.Sprint(bot.request(method, target, c.body)), c.want)
		}
		if n := len(h.Browsers()); n != 0 {
			t.Errorf("%d browsers are running", n)
		}
	})

	t.Run("discovery", func(t *testing.T) {
		bot := u.newAgent(t, "app")
		endpoint := `"webSocketDebuggerUrl":"` + bot.cdpURL()
		for rest, want := range map[string]string{
			"/json/version":           endpoint + `"`,
			"/json/version/":          `"Browser":"`,
			"/json/version/?site=app": endpoint + `?site=app"`,
			"?site=app/json/version/": endpoint + `?site=app"`,
			"/json":                   "200[]",
			"/json/list/":             "200[]",
			"/json/new":               "404",
			"?site=":                  "400",
			"":                        "426",
			"x/json/version":          "401",
		} {
			wantIn(t, rest+": "+fmt.Sprint(bot.request("GET", "/cdp/"+bot.token+rest, "")), want)
		}
		for _, rest := range []string{"/", "/devtools/browser/"} {
			wire.Dial(t, bot.cdpURL()+rest).Do("Browser.getVersion", nil)
		}
	})

	t.Run("Usher.call", func(t *testing.T) {
		c := u.newAgent(t, "app").dial()
		wantIn(t, c.Do("Usher.call", params{"tool": "list_sites"}).Text("sites"), "id:app")
		wantIn(t, c.Do("Usher.call", params{"tool": "request_fill", "args": params{"binding_id": "other"}}).Text("reason"), "policy_denied")
		c.Refused("unknown tool", "Usher.call", params{"tool": "nothing"})
		c.Refused("takes tool and args", "Usher.call", params{"tool": "list_sites", "arguments": params{}})
		c.Refused("url", "Usher.call", params{"tool": "request_fill", "args": params{"binding_id": "app", "url": site.URL}})
	})

	t.Run("a download can be denied", func(t *testing.T) {
		bot := u.newAgent(t, "app")
		c := bot.dial()
		page := c.NewPage(site.Play)
		c.Do("Browser.setDownloadBehavior", params{"behavior": "deny", "eventsEnabled": true})
		page.Eval("download.click()")
		c.Await("Browser.downloadProgress", "canceled")
		c.Do("Browser.setDownloadBehavior", params{"behavior": "default"})
		page.Eval("download.click()")
		c.Await("Browser.downloadProgress", "completed", "report.txt")
	})

	t.Run("a client that leaves frees the tab that it paused", func(t *testing.T) {
		bot := u.newAgent(t, "app")
		pauser, c := bot.dial(), bot.dial()
		c.Do("Target.setDiscoverTargets", params{"discover": true})
		c.Do("Target.createTarget", params{"url": site.Play})
		c.Await("Target.targetInfoChanged", site.Play)
		page := c.NewPage(site.Play)
		pauser.Do("Target.setAutoAttach", params{"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true})
		page.Eval(`open("data?paused", "_blank", "noopener")`)
		pauser.Await("Target.attachedToTarget", `"waitingForDebugger":true`)
		wantNotIn(t, string(site.Received()), "?paused")
		pauser.Do("Browser.close", nil)
		wantEnd(t, pauser, websocket.StatusNormalClosure, "")
		harness.Eventually(t, "the tab's request", func() bool { return bytes.Contains(site.Received(), []byte("?paused")) })
	})

	t.Run("a private CA that is granted later is trusted", func(t *testing.T) {
		bot, intranet := u.newAgent(t, "app"), fixture.Start(t, "private-ca")
		c := bot.dial()
		c.NewPage(site.Play).Eval("document.cookie = 'kept=1'")
		u.addSite(t, "intranet", intranet)
		h.With(t).Run("agent", "grant", bot.name, "intranet")
		wantEnd(t, c, websocket.StatusGoingAway, "certificate authority")
		page := bot.dial().NewPage(intranet.LoginURL)
		page.Goto(site.Play)
		wantIn(t, page.Eval("document.cookie"), "kept=1")
	})

	t.Run("crash", func(t *testing.T) {
		bot := u.newAgent(t, "app")
		c := bot.dial()
		c.NewPage(site.Play).Start("Runtime.evaluate", params{"expression": "new Promise(() => {})", "awaitPromise": true})
		for _, browser := range h.Browsers() {
			check(t, must(os.FindProcess(browser.PID))(t).Kill())
		}
		wantEnd(t, c, websocket.StatusInternalError, "connect again")
		wantIn(t, bot.dial().NewPage(site.Play).Eval("document.title"), "Playground")
	})

	t.Run("stopping", func(t *testing.T) {
		bot := u.newAgent(t)
		c := bot.dial()
		h.With(t).Stop()
		if strings.Contains(h.Logs(), bot.token) {
			t.Error("the token is in the log")
		}
		wantEnd(t, c, websocket.StatusGoingAway, "shutting down")
	})
}
