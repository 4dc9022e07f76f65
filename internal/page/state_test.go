package page

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"usher/internal/browser"
	"usher/internal/cdp"
	"usher/internal/egress"
	"usher/internal/site"
)

// stateRig is a browser that can reach one site, which counts its requests.
type stateRig struct {
	*testing.T
	ctx      context.Context
	browser  *browser.Browser
	proxy    string
	origin   string
	requests *atomic.Int64
}

func (r stateRig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func newStateRig(t *testing.T) stateRig {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	r := stateRig{T: t, ctx: ctx, requests: &atomic.Int64{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.requests.Add(1)
		if request.URL.Path == "/worker.js" {
			w.Header().Set("Content-Type", "text/javascript")
			fmt.Fprint(w, `onfetch = (e) => e.respondWith(new Response("<script>localStorage.worker = 'answered'</script>", {headers: {"content-type": "text/html"}}))`)
			return
		}
		fmt.Fprint(w, `<!doctype html><link rel=icon href="data:,"><script>document.title = sessionStorage.token</script>`)
	}))
	t.Cleanup(server.Close)
	r.origin = server.URL
	hosts, err := site.ParseHosts([]string{server.URL})
	r.must(err)
	proxy, err := egress.New(egress.Config{}).Client(func() egress.Rules { return egress.Rules{Local: hosts, Only: hosts} }).Listen()
	r.must(err)
	t.Cleanup(func() { _ = proxy.Close() })
	r.proxy = proxy.Addr()
	r.browser, err = browser.Launch(ctx, browser.Options{})
	r.must(err)
	t.Cleanup(r.browser.Close)
	return r
}

func (r stateRig) run(name string, test func(stateRig)) {
	r.Run(name, func(t *testing.T) { r.T = t; test(r) })
}

func (r stateRig) newContext() *browser.Context {
	c, err := r.browser.NewContext(r.ctx, r.proxy)
	r.must(err)
	r.Cleanup(func() { _ = c.Close() })
	return c
}

// visit opens the site in a new tab that has the state's sessionStorage.
func (r stateRig) visit(c *browser.Context, s State) *Page {
	script, err := os.ReadFile("testdata/storage.js")
	r.must(err)
	id, err := c.NewTab(r.ctx)
	r.must(err)
	p, err := Attach(r.ctx, r.browser.Root, id, Options{Script: string(script)})
	r.must(err)
	p.SeedSession(s)
	r.load(p)
	return p
}

func (r stateRig) load(p *Page) {
	r.must(p.Navigate(r.ctx, r.origin))
	r.must(p.Wait(r.ctx, func() bool { return p.Main().State().Parsed }))
}

func (r stateRig) call(p *Page, function string, result any) {
	r.Helper()
	d, err := p.Main().Document(r.ctx)
	r.must(err)
	r.must(d.Call(r.ctx, function, result))
}

func (r stateRig) read(p *Page) OriginState {
	stored, err := p.Main().Current().ReadStorage(r.ctx)
	r.must(err)
	return stored
}

// put stores each of a list of JavaScript values in a database of its own name.
func (r stateRig) put(p *Page, database, values string) {
	r.call(p, fmt.Sprintf(`async () => {
		const values = %s, opening = indexedDB.open(%q);
		opening.onupgradeneeded = () => { const store = opening.result.createObjectStore("s"); values.forEach((v, i) => store.put(v, i)) };
		(await settled(opening)).close();
	}`, values, database), nil)
}

func TestState(t *testing.T) {
	r := newStateRig(t)

	r.run("every kind of value moves unchanged, and the site gets no request", func(r stateRig) {
		from := r.newContext()
		p := r.visit(from, State{})
		var want, got []string
		r.call(p, "() => fillStorage().then(describeStorage)", &want)
		live := r.read(p)
		if live.Unportable || len(want) < 80 {
			r.Fatalf("unportable is %v, with %d lines", live.Unportable, len(want))
		}
		text, err := json.Marshal(State{Origins: []OriginState{live}})
		r.must(err)
		var state State
		r.must(json.Unmarshal(text, &state))

		before := r.requests.Load()
		to := r.newContext()
		r.must(WriteState(r.ctx, to, state))
		again, err := ReadOrigins(r.ctx, to, r.origin)
		r.must(err)
		if n := r.requests.Load() - before; n != 0 {
			r.Errorf("the stub sent the site %d requests", n)
		}
		if !reflect.DeepEqual(again[0].Local, live.Local) || len(again[0].IndexedDB) != 2 {
			r.Errorf("the stub read %+v", again[0])
		}
		r.call(r.visit(to, state), "() => describeStorage()", &got)
		for i := range max(len(want), len(got)) {
			if i >= len(want) || i >= len(got) || want[i] != got[i] {
				r.Fatalf("from line %d\nwant %q\n got %q", i, want[min(i, len(want)):], got[min(i, len(got)):])
			}
		}
	})

	r.run("what cannot move is left out and marked", func(r stateRig) {
		for name, values := range map[string]string{
			"key":  `["kept", {key: await crypto.subtle.generateKey({name: "AES-GCM", length: 128}, false, ["encrypt"])}]`,
			"size": fmt.Sprintf(`[new Blob([new Uint8Array(%d)])]`, MostDatabaseBytes),
		} {
			p := r.visit(r.newContext(), State{})
			r.put(p, "small", `["kept"]`)
			if r.read(p).Unportable {
				r.Fatal("a plain database is unportable")
			}
			r.put(p, name, values)
			stored := r.read(p)
			if want := map[string]int{"key": 2, "size": 1}[name]; !stored.Unportable || strings.Count(asJSON(stored), "kept") != want {
				r.Errorf("%s: read %.300s", name, asJSON(stored))
			}
		}
	})

	r.run("a value that holds a secret is dropped", func(r stateRig) {
		p := r.visit(r.newContext(), State{})
		r.call(p, `() => { localStorage.a = "pw=4817263"; localStorage["4817263"] = 1; localStorage.kept = 1; sessionStorage.b = "4817263" }`, nil)
		r.put(p, "app", `["kept", "4817263", 4817263, 4817263n, {4817263: 1}, [new Map([[1, new Set(["x4817263"])]])], new Error("4817263"),
			new TextEncoder().encode("x4817263"), Uint16Array.from("4817263", (c) => c.charCodeAt(0)), {file: new Blob(["4817263"])},
			await crypto.subtle.importKey("raw", new TextEncoder().encode("4817263"), {name: "HMAC", hash: "SHA-1"}, true, ["sign"]),
			{date: new Date(0), bytes: new Uint8Array(9)}]`)
		state := State{Cookies: []browser.Cookie{{Name: "a", Value: "x4817263"}, {Name: "kept"}}, Origins: []OriginState{r.read(p)}}
		whole := asJSON(state.Origins[0].IndexedDB)
		// The encoding's own words are not the page's text.
		kept := state.Without(func(text string) bool { return strings.Contains(text, "4817263") || text == "object" })
		o := kept.Origins[0]
		var keys []string
		for _, record := range o.IndexedDB[0].Stores[0].Records {
			keys = append(keys, record.Key)
		}
		if !slices.Equal(keys, []string{"0", "11"}) || len(o.Local) != 1 || len(o.Session) != 0 || len(kept.Cookies) != 1 {
			r.Errorf("kept records %v of %s", keys, asJSON(kept))
		}
		if asJSON(state.Origins[0].IndexedDB) != whole || len(state.Origins[0].Local) != 3 || state.Cookies[0].Name != "a" {
			r.Error("the original was changed")
		}
	})

	r.run("a service worker does not answer the stub", func(r stateRig) {
		c := r.newContext()
		p := r.visit(c, State{})
		r.call(p, `async () => {
			const worker = (await navigator.serviceWorker.register("/worker.js")).installing;
			while (worker.state !== "activated") await new Promise((changed) => (worker.onstatechange = changed));
		}`, nil)
		stored, err := ReadOrigins(r.ctx, c, r.origin)
		r.must(err)
		r.load(p)
		if stub, tab := stored[0].Local["worker"], r.read(p).Local["worker"]; stub != "" || tab != "answered" {
			r.Errorf("the worker wrote %q through the stub and %q through a tab", stub, tab)
		}
	})

	r.run("invalid cookies lose no others, and cookies need no page", func(r stateRig) {
		c := r.newContext()
		var tabs atomic.Int64
		defer r.browser.Root.Listen(func(m cdp.Message) {
			if m.Method == "Target.attachedToTarget" {
				tabs.Add(1)
			}
		})()
		state := State{Origins: []OriginState{{Origin: r.origin, Session: Items{"a": "b"}}}}
		for _, cookie := range []browser.Cookie{
			{Name: "a"}, {Name: "semi;colon"}, {Name: "b"}, {Name: "__Host-insecure"}, {Name: "big", Value: strings.Repeat("x", 5000)},
			{Name: "site", SameSite: "None"}, {Name: "port", SourcePort: 70000}, {Name: "c"},
		} {
			cookie.Domain, cookie.Path = "127.0.0.1", "/"
			state.Cookies = append(state.Cookies, cookie)
		}
		state.Cookies = append(state.Cookies, browser.Cookie{Name: "nowhere"})
		r.must(WriteState(r.ctx, c, state))
		jar, err := c.Cookies(r.ctx)
		r.must(err)
		if len(jar) != 3 || tabs.Load() != 0 {
			r.Errorf("%d tabs opened, and the jar holds %+v", tabs.Load(), jar)
		}
		r.must(c.Close())
		if WriteState(r.ctx, c, state) == nil {
			r.Error("a context that has gone took cookies")
		}
	})

	r.run("sessionStorage arrives before the site's script, and only once", func(r stateRig) {
		p := r.visit(r.newContext(), State{Origins: []OriginState{{Origin: r.origin, Session: Items{"token": "seeded"}}}})
		var first, second string
		r.call(p, "() => (sessionStorage.clear(), document.title)", &first)
		r.must(p.Navigate(r.ctx, "about:blank"))
		r.load(p)
		r.call(p, "() => document.title", &second)
		if first != "seeded" || second != "undefined" {
			r.Errorf("the site saw %q, then %q", first, second)
		}
	})
}
