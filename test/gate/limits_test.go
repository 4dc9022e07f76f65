package gate_test

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"go.uber.org/goleak"

	"usher/internal/cdp"
	"usher/internal/scope"
	"usher/test/harness"
	"usher/test/wire"
)

func wantEnd(t *testing.T, c wire.Session, code websocket.StatusCode, why string) {
	t.Helper()
	if err := c.Ended(); websocket.CloseStatus(err) != code || !strings.Contains(err.Error(), why) {
		t.Errorf("the connection ended with %v, want %v and %q", err, code, why)
	}
}

func TestLimits(t *testing.T) {
	before := goleak.IgnoreCurrent()
	t.Cleanup(func() {
		http.DefaultClient.CloseIdleConnections()
		harness.Eventually(t, "the server's goroutines to end", func() bool { return goleak.Find(before) == nil })
	})
	u, site := inMemory(t, scope.Limits{Tabs: 2, Contexts: 2, File: 1000, Folder: 1500}), startPlayground(t)
	bystander := u.newAgent(t).dial().NewPage("")

	t.Run("tabs", func(t *testing.T) {
		c := u.newAgent(t).dial()
		page := c.NewPage("")
		wantIn(t, page.Eval(`window.popup = open(); popup.closed`), "false")
		c.Refused("may have 2 tabs", "Target.createTarget", params{"url": "about:blank"})
		page.Eval(`new Promise(function poll(resolve) { (window.extra ??= open() ?? {closed: true}).closed ? resolve() : setTimeout(poll, 10, resolve) })`)
		c.Do("Target.setDiscoverTargets", params{"discover": true})
		page.Eval("popup.close()")
		c.Await("Target.targetDestroyed")
		c.NewPage("")
	})

	t.Run("contexts", func(t *testing.T) {
		bot := u.newAgent(t)
		c := bot.dial()
		first := c.Do("Target.createBrowserContext", nil).Text("browserContextId")
		c.Do("Target.createBrowserContext", params{"disposeOnDetach": true})
		c.Refused("may have 2 browser contexts", "Target.createBrowserContext", nil)
		c.Close()
		c = bot.dial()
		harness.Eventually(t, "the context that ends with its connection", func() bool {
			_, err := c.Try("Target.createBrowserContext", nil)
			return err == nil
		})
		c.Do("Target.disposeBrowserContext", params{"browserContextId": first})
		c.Refused("cannot be closed", "Target.disposeBrowserContext", params{"browserContextId": c.Do("Target.getBrowserContexts", nil)["defaultBrowserContextId"]})
	})

	t.Run("connections", func(t *testing.T) {
		bot := u.newAgent(t)
		for range 64 {
			bot.dial()
		}
		_, status, body := wire.TryDial(t, bot.cdpURL(), nil)
		wantIn(t, fmt.Sprint(status, body), "429", "may have 64 CDP connections")
	})

	t.Run("sessions, asked for in a burst", func(t *testing.T) {
		c := u.newAgent(t).dial()
		var burst []*cdp.Pending
		for range 4096 + 200 {
			burst = append(burst, c.Start("Target.attachToBrowserTarget", nil))
		}
		sessions := 1 // the connection's own
		for _, attach := range burst {
			if err := attach.Wait(t.Context(), nil); err == nil {
				sessions++
			} else {
				wantIn(t, err.Error(), "may have 4096 sessions")
			}
		}
		for ; sessions < 4096; sessions++ {
			c.Do("Target.attachToBrowserTarget", nil)
		}
		c.Refused("may have 4096 sessions", "Target.attachToBrowserTarget", nil)
		c.Do("Target.createTarget", params{"url": "about:blank"})
		c.Do("Target.setAutoAttach", params{"autoAttach": true, "waitForDebuggerOnStart": false, "flatten": true})
		if n := bytes.Count(c.Received(), []byte(`"Target.attachedToTarget"`)); n != 4095 {
			t.Errorf("the connection was given %d sessions besides its own", n)
		}
	})

	t.Run("message size", func(t *testing.T) {
		c := u.newAgent(t).dial()
		message := func(size int) []byte {
			head := `{"id":9000,"method":"Usher.none","params":{"a":"`
			return append(append([]byte(head), bytes.Repeat([]byte("x"), size-len(head)-3)...), `"}}`...)
		}
		c.Raw(message(80 << 20))
		c.Await(`"id":9000`, "wasn't found")
		c.Raw(message(80<<20 + 1))
		wantEnd(t, c, websocket.StatusMessageTooBig, "80 MiB")
	})

	t.Run("unanswered commands", func(t *testing.T) {
		c := u.newAgent(t).dial()
		page := c.NewPage("")
		page.Start("Runtime.evaluate", params{"expression": "for (;;);"})
		for range 20_000 - 1 {
			page.Start("DOM.disable", nil)
		}
		c.Refused("unanswered", "Browser.getVersion", nil)
	})

	t.Run("a client that does not read stalls no other", func(t *testing.T) {
		bot := u.newAgent(t)
		watcher := bot.dial()
		page := watcher.NewPage("")
		deaf, _, err := websocket.Dial(t.Context(), bot.cdpURL(), nil) //nolint:bodyclose // The library closes it.
		check(t, err)
		defer deaf.CloseNow() //nolint:errcheck // It is only a clean-up.
		send := func(format string, args ...any) {
			check(t, deaf.Write(t.Context(), websocket.MessageText, fmt.Appendf(nil, format, args...)))
		}
		send(`{"id":1,"method":"Target.attachToTarget","params":{"targetId":%q,"flatten":true}}`, page.TargetID)
		_, attached, err := deaf.Read(t.Context())
		check(t, err)
		_, rest, _ := strings.Cut(string(attached), `"sessionId":"`)
		session, _, _ := strings.Cut(rest, `"`)
		// Far more than the sockets between them can hold.
		for i := range 24 {
			send(`{"id":%d,"sessionId":%q,"method":"Runtime.evaluate","params":{"expression":"window.n = %d; 'x'.repeat(1 << 20)"}}`, 2+i, session, i)
		}
		page.Eval(`new Promise(function poll(resolve) { window.n === 23 ? resolve() : setTimeout(poll, 10, resolve) })`)
		wantIn(t, bystander.With(t).Eval("1 + 1"), "2")
		deaf.SetReadLimit(-1)
		for id := 1; id <= 25; id++ {
			_, reply, err := deaf.Read(t.Context())
			check(t, err)
			wantIn(t, string(reply), fmt.Sprintf(`{"id":%d,"result"`, id))
		}
	})

	t.Run("files", func(t *testing.T) {
		bot := u.newAgent(t)
		bot.allow(site.URL)
		put := func(name string, size int) string {
			return fmt.Sprint(bot.request("PUT", "/v1/files/"+name, strings.Repeat("x", size)))
		}
		wantIn(t, put("a", 1001), "413", "a file may have 1000 bytes")
		wantIn(t, put("a", 1000)+put("a", 1000), `200{`)
		wantIn(t, put("b", 501), "413", "folder may hold 1500 bytes")

		site.Handle("/play/large", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 1001)) })
		c := bot.dial()
		c.Do("Browser.setDownloadBehavior", params{"behavior": "default", "eventsEnabled": true})
		c.NewPage(site.Play).Eval(`Object.assign(document.createElement("a"), {href: "large", download: ""}).click()`)
		c.Await("Browser.downloadProgress", "canceled")
		if left := must(os.ReadDir(bot.files))(t); len(left) != 1 {
			t.Errorf("the folder holds %v, want only the file that fitted", left)
		}
	})
	wantIn(t, bystander.Eval("1 + 1"), "2")
}
