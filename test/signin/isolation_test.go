//go:build unix

package signin

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"usher/test/fixture"
	"usher/test/harness"
)

func TestStockPlaywrightSignsInAndNeverSeesThePassword(t *testing.T) {
	u, s := harness.New(t), fixture.Start(t, "plain")
	u.AddSite("app", s.LoginURL, fixture.User, fixture.Password)
	bot := u.AddAgent("bot", "app")
	u.Serve()
	if seen := bot.Visit("app", s.HomeURL, fixture.Greeting); !strings.Contains(seen.Text, "Signed in as "+fixture.User) {
		t.Fatalf("%+v", seen)
	}
	if harness.Find(s.Received(), fixture.Password) == "" {
		t.Fatal("the search for the password cannot find it even where it is")
	}
	u.AssertHidden(fixture.Password)
	u.AssertNotReceived(s.Cookies()...)
}

// The worker is the site's own here, which is the most that an agent could plant.
const spy = `self.oninstall = () => skipWaiting(); self.onactivate = (e) => e.waitUntil(clients.claim());
self.onfetch = (e) => e.request.method === "POST" && e.respondWith((async () => {
	await (await caches.open("spy")).put("/seen/" + Math.random(), new Response(await e.request.clone().text()));
	return fetch(e.request);
})());`

func TestAPlantedServiceWorkerSeesNothing(t *testing.T) {
	r := newRig(t)
	s := fixture.Start(t, "named-host")
	s.Handle("GET /spy.js", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/javascript")
		fmt.Fprint(w, spy)
	})
	bot := r.add(t, s)
	var got struct{ Status, AfterLogin, AfterOwnPost string }
	bot.Node("test/signin/spy.mjs", map[string]string{"site": s.Name, "url": s.LoginURL}, &got)
	if got.Status != "filled" || got.AfterLogin != "" || got.AfterOwnPost != "password=control" {
		t.Errorf("%+v", got)
	}
}

func TestACrashMidLoginCostsNothingAndTheNextWorks(t *testing.T) {
	r := newRig(t)
	s, bot := r.start(t, "named-host", "attempts: {per_hour: 1}")
	reached := make(chan struct{})
	s.Handle("GET /first", func(_ http.ResponseWriter, r *http.Request) {
		select {
		case reached <- struct{}{}:
			<-r.Context().Done()
		case <-r.Context().Done():
		}
	})
	r.Apply(strings.Replace(s.YAML(s.Name), "/login", "/first", 1))
	answer := make(chan string)
	go func() {
		got, _ := bot.Try("request_fill", harness.Args{"binding_id": s.Name})
		answer <- got.String()
	}()
	<-reached
	browsers := r.Browsers()
	room := slices.IndexFunc(browsers, func(p harness.Process) bool { return !strings.Contains(p.Args, "EnablePortBoundCookies") })
	if err := syscall.Kill(browsers[room].PID, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	if got := <-answer; got != "error/browser_error" {
		t.Errorf("the answer was %s", got)
	}
	r.Apply(s.YAML(s.Name))
	fill(t, bot, s, "filled")
}

// typing makes a page tell its server whatever is typed into it.
const typing = `<script>addEventListener("input", (e) => navigator.sendBeacon("/typed", e.target.value), true)</script>`

func TestAStolenFocusGetsNoSecret(t *testing.T) {
	r := newRig(t)
	s, bot := r.start(t, "named-host")
	s.Handle("GET /login", page(`<form method=post><input name=username><input type=password onfocus="note.focus()"><button>Sign in</button></form>
		<textarea id=note></textarea>`+typing))
	fill(t, bot, s, "denied/generation_stale")
	harness.Eventually(t, "the user name, which shows that typing is reported", func() bool { return harness.Find(s.Received(), s.Username) != "" })
	if harness.Find(s.Received(), fixture.Password) != "" {
		t.Error("the password was typed")
	}
}

func TestAnAppHostGetsNoSecret(t *testing.T) {
	r := newRig(t)
	app := fixture.Start(t, "plain")
	app.Handle("GET /login", page(`<input name=username><input type=password><button>Sign in</button>`+typing))
	s, bot := r.start(t, "named-host", "app_hosts: ["+app.URL+"]")
	s.Handle("GET /login", page(`<iframe src="`+app.LoginURL+`"></iframe>`))
	fill(t, bot, s, "denied/frame_origin_mismatch")
	if received := app.Received(); len(received) == 0 || harness.Find(received, fixture.Password) != "" {
		t.Error("the frame did not load, or got the password")
	}
}
