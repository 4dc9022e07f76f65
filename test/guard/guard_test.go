package guard

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"usher/internal/cdp"
	"usher/test/harness"
)

func TestGuard(t *testing.T) {
	home, flagged := newServer(t), newServer(t)
	var proxied sync.Map
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		proxied.Store(r.Method+" "+r.Host, true)
		if r.Method == http.MethodConnect {
			w.WriteHeader(http.StatusBadGateway)
		}
		fmt.Fprint(w, "from the upstream proxy")
	}))
	t.Cleanup(upstream.Close)

	u := harness.New(t)
	u.Env = append(u.Env, "HTTPS_PROXY="+upstream.URL, "HTTP_PROXY="+upstream.URL, "NO_PROXY=direct.invalid")
	useChrome(t, u, loopbackPeers)
	bot := u.AddAgent("bot")
	u.Serve("--allow-loopback", home.port+","+flagged.port)
	run := func(name string, test func(t *testing.T, u *harness.Usher)) {
		t.Run(name, func(t *testing.T) { test(t, u.With(t)) })
	}

	run("no route reaches loopback until the owner allows it", func(t *testing.T, u *harness.Usher) {
		target, c := newServer(t), connect(t, bot)
		page := c.NewPage(home.URL)
		routes := strings.Split(page.Eval("Object.keys(tcpRoutes).join()"), ",")
		try := func() {
			page.Goto(home.URL)
			for _, route := range routes {
				page.Eval(fmt.Sprintf(`tcpRoutes.%s("%s/%[1]s?" + Date.now())`, route, target.URL))
			}
			outcome(page, target.URL+"/navigation")
		}
		if try(); target.connections.Load() > 0 {
			t.Errorf("%d connections got through", target.connections.Load())
		}
		u.Run("agent", "allow", "bot", target.addr)
		try()
		for _, route := range append(routes, "navigation") {
			if !target.served("/" + route) {
				t.Errorf("control: %s does not arrive even when allowed", route)
			}
		}
		other := connect(t, u.AddAgent("other"))
		contains(t, outcome(other.NewPage(""), target.URL), "usher blocked")
	})

	run("WebRTC and WebTransport", func(t *testing.T, _ *harness.Usher) {
		testPeers(t, connect(t, bot).NewPage(home.URL), home)
	})

	run("odd spellings", func(t *testing.T, _ *harness.Usher) {
		closed, c := newServer(t), connect(t, bot)
		page := c.NewPage(home.URL)
		reaches := func(host, port string) bool {
			return page.Eval(fmt.Sprintf(`fetch("http://%s:%s/", {mode: "no-cors"}).then(() => true, () => false)`, host, port)) == "true"
		}
		for _, host := range []string{"localhost", "LocalHost.", "a.localhost", "2130706433", "0x7f.1", "0177.0.0.1", "127.1", "[::ffff:127.0.0.1]", "①②⑦.0.0.1"} {
			if reaches(host, closed.port) || !reaches(host, flagged.port) {
				t.Errorf("%s is not treated as loopback", host)
			}
		}
		if closed.connections.Load() > 0 {
			t.Error("a connection got through")
		}
	})

	run("a blocked navigation says why, and how to allow it", func(t *testing.T, u *harness.Usher) {
		plain, secure, c := newServer(t), startServer(t, (*httptest.Server).StartTLS), connect(t, bot)
		page := c.NewPage("")
		for _, s := range []*server{plain, secure} {
			fix := "usher agent allow bot " + s.addr
			for _, url := range []string{s.URL, home.URL + "/redirect?to=" + s.URL} {
				contains(t, outcome(page, url), "loopback", fix)
				contains(t, string(bot.With(t).Call("browser_navigate", harness.Args{"url": url}).Raw), "loopback", fix)
			}
			contains(t, u.Logs(), fix)
			u.Run(strings.Fields(fix)[1:]...)
		}
		contains(t, outcome(page, plain.URL), "served")
		contains(t, outcome(page, secure.URL), "ERR_CERT_AUTHORITY_INVALID")
		plain.Close()
		contains(t, outcome(page, plain.URL), "could not reach")
	})

	run("usher's own port stays closed", func(t *testing.T, u *harness.Usher) {
		u.Try("", "agent", "allow", "bot", u.Addr())
		c := connect(t, bot)
		contains(t, outcome(c.NewPage(""), "http://"+u.Addr()+"/healthz"), "own_port")
	})

	run("a withdrawn site is cut off in mid-stream", func(t *testing.T, u *harness.Usher) {
		app := newServer(t)
		u.AddSite("app", app.URL+"/login", "ada", "a password")
		c := connect(t, u.AddAgent("granted", "app"))
		page := c.NewPage(app.URL)
		page.Eval(`fetch("/stream").then((r) => { window.stream = r.text().then(() => "complete", () => "cut") })`)
		u.Run("site", "rm", "app")
		contains(t, page.Eval("stream"), "cut")
		contains(t, outcome(page, app.URL), "usher blocked")
	})

	run("--only-hosts", func(t *testing.T, u *harness.Usher) {
		c := connect(t, u.AddAgentWith("narrow", "--only-hosts", home.addr+",.listed.invalid"))
		page := c.NewPage("")
		contains(t, outcome(page, home.URL), "served")
		contains(t, outcome(page, "http://www.listed.invalid"), "from the upstream proxy")
		contains(t, outcome(page, "http://unlisted.invalid"), "not_listed")
		contains(t, outcome(page, flagged.URL), "not_listed")
		u.Run("agent", "allow", "narrow", flagged.addr)
		contains(t, outcome(page, flagged.URL), "served")
	})

	run("an upstream proxy", func(t *testing.T, _ *harness.Usher) {
		c := connect(t, bot)
		page := c.NewPage("")
		contains(t, outcome(page, "http://shop.invalid"), "from the upstream proxy")
		contains(t, outcome(page, "https://shop.invalid"), "upstream_failed")
		contains(t, outcome(page, "http://direct.invalid"), "dns_failed")
		contains(t, outcome(page, upstream.URL), "loopback")
		if _, ok := proxied.Load("CONNECT shop.invalid:443"); !ok {
			t.Error("the proxy saw no CONNECT")
		}
		c.Do("Target.closeTarget", cdp.Params{"targetId": page.TargetID})
	})
}

func TestBadSettingsAreRefused(t *testing.T) {
	u := harness.New(t)
	refused := func(want string, flags ...string) {
		out := u.Try("", append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...)
		if contains(t, out.Stderr, want); out.Code == 0 || strings.Count(out.Stderr, "\n") != 1 {
			t.Errorf("%q: exit %d, %s", flags, out.Code, out.Stderr)
		}
	}
	refused("is not a port", "--allow-loopback", "localhost:3000")
	refused("is not a network", "--allow-net", "10/8")
	u.Env = append(u.Env, "HTTPS_PROXY=ftp://proxy.invalid")
	refused("HTTPS_PROXY")
}
