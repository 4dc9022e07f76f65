package scope

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"usher/internal/browser"
	"usher/internal/cdp"
	"usher/internal/egress"
	"usher/internal/page"
	"usher/internal/site"
	"usher/internal/vault"
)

// stateRig is a registry with two servers on one host, and a vault in memory.
type stateRig struct {
	*testing.T
	ctx      context.Context
	registry *Registry
	vault    *stateVault
	a, b     string // origins
}

type stateVault struct {
	sync.Mutex
	saved    map[string][]byte
	unwanted map[string]site.Hosts
	locked   bool
}

func (v *stateVault) with(f func()) error {
	v.Lock()
	defer v.Unlock()
	if v.locked {
		return vault.ErrLocked
	}
	f()
	return nil
}

func (v *stateVault) config() StateConfig {
	return StateConfig{
		Load: func(id string) (data []byte, err error) {
			err = v.with(func() { data = v.saved[id] })
			return data, err
		},
		Save: func(_ context.Context, id string, data []byte) error { return v.with(func() { v.saved[id] = data }) },
		Unwanted: func(id string) (hosts site.Hosts, done func(context.Context) error, err error) {
			err = v.with(func() { hosts = v.unwanted[id] })
			return hosts, func(context.Context) error { return v.with(func() { delete(v.unwanted, id) }) }, err
		},
	}
}

// statePage shows what the server was sent, and what its first script finds.
func statePage(w http.ResponseWriter, r *http.Request) {
	if set := r.URL.Query().Get("set"); set != "" {
		w.Header().Set("Set-Cookie", set+"; HttpOnly")
	}
	cookies := strings.Split(r.Header.Get("Cookie"), "; ")
	slices.Sort(cookies)
	fmt.Fprintf(w, `<!doctype html><link rel=icon href="data:,"><script>
		document.title = [%q, localStorage.token, sessionStorage.token].join("|");
		new BroadcastChannel("opened").postMessage(document.title)</script>`, strings.Join(cookies, ","))
}

func newStateRig(t *testing.T) stateRig {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	r := stateRig{T: t, ctx: ctx, vault: &stateVault{saved: map[string][]byte{}, unwanted: map[string]site.Hosts{}}}
	var open site.Hosts
	for _, origin := range []*string{&r.a, &r.b} {
		server := httptest.NewServer(http.HandlerFunc(statePage))
		t.Cleanup(server.Close)
		*origin = server.URL
		open = open.With(r.hosts(server.URL, named(server.URL, "one.app"), named(server.URL, "two.app"))...)
	}
	keeper := browser.NewKeeper(browser.Options{BindCookies: true}, time.Hour)
	t.Cleanup(keeper.Close)
	dir := t.TempDir()
	r.registry = NewRegistry(Config{
		Keeper: keeper, Guard: egress.New(egress.Config{}), State: r.vault.config(), TransitDir: dir + "/transit",
		FilesDir: func(id string) string { return dir + "/files" },
		Grants:   func(context.Context, string) (Grants, error) { return Grants{Allow: open, OnlyHosts: open}, nil },
	})
	t.Cleanup(r.registry.Close)
	return r
}

// named is the same server under a name below localhost.
func named(origin, name string) string {
	return strings.Replace(origin, "127.0.0.1", name+".localhost", 1)
}

func (r stateRig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// run gives each subtest an agent of its own.
func (r stateRig) run(name string, test func(stateRig, *Context)) {
	r.Run(name, func(t *testing.T) {
		r.T = t
		test(r, r.open())
		r.scope().end(ErrRevoked)
	})
}

func (r stateRig) scope() *Scope {
	s, err := r.registry.For(r.ctx, r.Name())
	r.must(err)
	return s
}

func (r stateRig) open() *Context {
	r.Helper()
	c, err := r.scope().Default(r.ctx)
	r.must(err)
	return c
}

func (r stateRig) hosts(texts ...string) site.Hosts {
	hosts, err := site.ParseHosts(texts)
	r.must(err)
	return hosts
}

func (r stateRig) tab(c *Context) *page.Page {
	t, err := c.NewTab(r.ctx)
	r.must(err)
	p, err := page.Attach(r.ctx, c.Browser.Root, t.ID, page.Options{})
	r.must(err)
	return p
}

func (r stateRig) eval(p *page.Page, expression string) (text string) {
	r.Helper()
	d, err := p.Main().Document(r.ctx)
	r.must(err)
	r.must(d.Call(r.ctx, "async () => String(await ("+expression+"))", &text))
	return text
}

// sees loads a page, which must find "cookies|localStorage|sessionStorage".
func (r stateRig) sees(p *page.Page, url, want string) {
	r.Helper()
	r.must(p.Navigate(r.ctx, url))
	r.must(p.Wait(r.ctx, func() bool { return p.Main().State().Parsed }))
	if got := r.eval(p, "document.title"); got != want {
		r.Errorf("%s saw %q, want %q", url, got, want)
	}
}

func (r stateRig) until(what string, done func() bool) {
	r.Helper()
	for tick := time.Tick(10 * time.Millisecond); !done(); {
		select {
		case <-tick:
		case <-r.ctx.Done():
			r.Fatal("never: " + what)
		}
	}
}

func (r stateRig) savedText() (text string) {
	_ = r.vault.with(func() { text = string(r.vault.saved[r.Name()]) })
	return text
}

// install gives an origin a session in which everything has the same value.
func (r stateRig) install(c *Context, id, origin, value string) {
	r.Helper()
	hosts := r.hosts(origin)
	r.must(c.Install(r.ctx, Holding{Site: id, Version: value, Hosts: hosts}, page.State{
		Cookies: []browser.Cookie{{Name: value, Value: "1", Domain: hosts[0].Name, Path: "/", HTTPOnly: true, SourcePort: 1}},
		Origins: []page.OriginState{{Origin: origin, Local: page.Items{"token": value}, Session: page.Items{"token": value},
			IndexedDB: []page.Database{{Name: value, Version: 1}}}},
	}))
}

const databaseNames = "indexedDB.databases().then((all) => all.map((db) => db.name))"

func TestInstall(t *testing.T) {
	r := newStateRig(t)

	r.run("replaces its hosts' state and no other port's", func(r stateRig, c *Context) {
		var opened []string
		stop := c.Scope.Watch(func(e Event) {
			if e.Kind == Opened && e.Target.IsTab() {
				opened = append(opened, e.Target.ID)
			}
		})
		here, left := r.tab(c), r.tab(c)
		r.sees(left, r.a+"/?set=own=a", "||")
		r.eval(left, "localStorage.token = localStorage.own = sessionStorage.token = 'own'")
		r.sees(left, r.b+"/?set=own=b", "||")
		r.eval(left, "localStorage.token = sessionStorage.token = 'b'")
		r.sees(here, r.a, "own=a|own|")
		r.eval(here, "new Promise((done) => (indexedDB.open('held open').onsuccess = done))")

		r.install(c, "first", r.a, "ada")
		if got := r.eval(here, "sessionStorage.token"); got != "ada" {
			r.Errorf("a tab at the origin has %q", got)
		}
		r.sees(left, r.b, "own=b|b|b")
		r.sees(left, r.a, "ada=1|ada|ada")
		r.install(c, "second", r.a, "bob")
		r.sees(here, r.a, "bob=1|bob|bob")
		if got := r.eval(here, databaseNames) + r.eval(here, "localStorage.length"); got != "bob1" {
			r.Errorf("the databases and the count of items are %q", got)
		}
		if got := c.Holdings(); len(got) != 1 || got[0].Site != "second" || got[0].Version != "bob" {
			r.Errorf("holdings: %+v", got)
		}
		state, err := c.Read(r.ctx, r.hosts(r.a), true)
		r.must(err)
		if len(state.Cookies) != 1 || len(state.Origins) != 1 || state.Origins[0].Local["token"] != "bob" || state.Origins[0].Session["token"] != "bob" {
			r.Errorf("read %+v", state)
		}

		r.sees(left, r.b, "own=b|b|b")
		r.must(c.Forget(r.ctx, r.hosts(r.a)))
		for _, p := range []*page.Page{here, left, r.tab(c)} {
			r.sees(p, r.a, "||")
		}
		r.sees(left, r.b, "own=b|b|b")
		stop()
		if len(c.Holdings()) != 0 || r.eval(here, databaseNames) != "" || len(opened) != 3 {
			r.Errorf("holdings are %+v, and the agent heard of %d tabs", c.Holdings(), len(opened))
		}
	})

	r.run("new tabs get sessionStorage as the site last left it", func(r stateRig, c *Context) {
		r.install(c, "app", r.a, "ada")
		first, waiting := r.tab(c), r.tab(c)
		r.sees(first, r.a, "ada=1|ada|ada")
		r.eval(first, `sessionStorage.token = "rotated", sessionStorage.odd = "\ud800\\ud800\u{f0000}\u{1f511}"`)
		later := r.tab(c)
		for _, p := range []*page.Page{later, waiting} {
			r.sees(p, r.a, "ada=1|ada|rotated")
			if r.eval(p, `sessionStorage.odd === "\ud800\\ud800\u{f0000}\u{1f511}"`) != "true" {
				r.Error("a lone surrogate was changed")
			}
		}
		r.eval(first, `new Promise((done) => {
			const told = new BroadcastChannel("opened");
			told.onmessage = (e) => done(document.title = e.data);
			open("/", "", "noopener");
		})`)
		if got := r.eval(first, "document.title"); got != "ada=1|ada|rotated" {
			r.Errorf("a tab that the page opened saw %q", got)
		}
		r.eval(first, "sessionStorage.clear()")
		r.sees(first, r.a, "ada=1|ada|")
		r.sees(r.tab(c), r.a, "ada=1|ada|")
	})

	r.run("a stuck tab delays an install, and then takes its part", func(r stateRig, c *Context) {
		p := r.tab(c)
		r.sees(p, r.a, "||")
		opened := make(chan bool, 1)
		defer p.Session.Listen(func(m cdp.Message) {
			if m.Method == "Page.javascriptDialogOpening" {
				opened <- true
			}
		})()
		r.eval(p, "setTimeout(alert)")
		<-opened
		r.install(c, "app", r.a, "ada")
		r.must(p.Session.Call(r.ctx, "Page.handleJavaScriptDialog", cdp.Params{"accept": true}, nil))
		r.until("the tab has the session", func() bool { return r.eval(p, "sessionStorage.token") == "ada" })
		r.sees(p, r.a, "ada=1|ada|ada")
	})

	r.run("a cookie reaches each app origin of its name, and no other", func(r stateRig, c *Context) {
		jar := page.State{Cookies: []browser.Cookie{
			{Name: "plain", Value: "1", Domain: "127.0.0.1", Path: "/", SourceScheme: overHTTPS, SourcePort: 443},
			{Name: "__Host-safe", Value: "1", Domain: "127.0.0.1", Path: "/", Secure: true},
			{Name: "stray", Value: "1", Domain: "one.app.localhost", Path: "/"},
		}}
		p := r.tab(c)
		r.must(c.Install(r.ctx, Holding{Site: "app", Hosts: r.hosts(r.a, strings.TrimPrefix(r.b, "http://"))}, jar))
		r.sees(p, r.a, "__Host-safe=1,plain=1||")
		r.sees(p, r.b, "__Host-safe=1,plain=1||")
		r.sees(p, named(r.a, "one.app"), "||")
		r.must(c.Install(r.ctx, Holding{Site: "app", Hosts: r.hosts(r.a)}, jar))
		r.sees(p, r.a, "__Host-safe=1,plain=1||")
		r.sees(p, r.b, "||")
	})

	r.run("a sibling keeps its cookie for the parent domain", func(r stateRig, c *Context) {
		for _, name := range []string{"one", "two"} {
			r.must(c.Install(r.ctx, Holding{Site: name, Hosts: r.hosts(named(r.a, name+".app"))},
				page.State{Cookies: []browser.Cookie{{Name: name, Value: "1", Domain: ".app.localhost", Path: "/"}}}))
		}
		p := r.tab(c)
		r.sees(p, named(r.a, "one.app"), "one=1,two=1||")
		r.must(c.Forget(r.ctx, r.hosts(named(r.a, "two.app"))))
		r.sees(p, named(r.a, "one.app"), "one=1||")
	})

	r.run("the default context comes back, without what is unwanted", func(r stateRig, c *Context) {
		r.install(c, "app", r.a, "ada")
		p := r.tab(c)
		r.sees(p, r.b+"/?set=own=b", "||")
		r.eval(p, "new Promise((done) => (indexedDB.open(localStorage.token = 'mine').onsuccess = done))")
		r.must(p.Navigate(r.ctx, "about:blank"))
		c.Close()

		c = r.open()
		p = r.tab(c)
		r.sees(p, r.a, "ada=1|ada|ada")
		r.sees(p, r.b, "own=b|mine|")
		if got := r.eval(p, databaseNames); got != "mine" || len(c.Holdings()) != 1 || c.Holdings()[0].Version != "ada" {
			r.Errorf("the databases are %q, and the holdings %+v", got, c.Holdings())
		}
		c.Close()

		r.must(r.vault.with(func() { r.vault.unwanted[r.Name()] = r.hosts(r.a) }))
		c = r.open()
		p = r.tab(c)
		r.sees(p, r.a, "||")
		r.sees(p, r.b, "own=b|mine|")
		if strings.Contains(r.savedText(), "ada") || len(c.Holdings()) != 0 {
			r.Errorf("the saved copy is %s", r.savedText())
		}
	})

	r.run("a locked vault loses nothing", func(r stateRig, c *Context) {
		r.install(c, "app", r.a, "ada")
		c.Close()
		lock := func(locked bool) { r.vault.Lock(); r.vault.locked = locked; r.vault.Unlock() }
		lock(true)
		c = r.open()
		p := r.tab(c)
		r.sees(p, r.a+"/?set=ada=newer", "||")
		lock(false)
		r.must(c.Scope.Reconcile(r.ctx))
		r.sees(r.tab(c), r.a, "ada=newer|ada|ada")
	})

	r.run("a crash loses only the last moment", func(r stateRig, c *Context) {
		p := r.tab(c)
		r.sees(p, r.a+"/?set=own=a", "||")
		r.eval(p, "localStorage.token = 'first'")
		r.until("localStorage is saved", func() bool { return strings.Contains(r.savedText(), "first") })
		r.eval(p, "new Promise((done) => (indexedDB.open('second').onsuccess = done))")
		r.until("IndexedDB is saved", func() bool { return strings.Contains(r.savedText(), "second") })
		c.Browser.Close()
		<-c.Life().Done()
		p = r.tab(r.open())
		r.sees(p, r.a, "own=a|first|")
		if got := r.eval(p, databaseNames); got != "second" {
			r.Errorf("the databases are %q", got)
		}
	})
}

func TestSavedStorageIsBounded(t *testing.T) {
	hosts, _ := site.ParseHosts([]string{"app.test"})
	s := contextState{origins: map[string]*originState{}, holdings: []holding{{Hosts: hosts}}}
	add := func(origin string, size int) {
		s.adopt(page.OriginState{Origin: origin, Local: page.Items{"a": strings.Repeat("x", size)}})
		s.origins[origin].used = time.Unix(int64(len(s.origins)), 0)
	}
	add("https://app.test", 1)
	for i := range mostSavedOrigins {
		add(fmt.Sprintf("https://%d.test", i), 1)
	}
	add("https://huge.test", mostSavedBytes)
	_, kept := s.worthSaving()
	if len(kept) != mostSavedOrigins || kept[0].Origin != "https://app.test" || kept[len(kept)-1].Origin != "https://1.test" {
		t.Errorf("kept %d, from %s to %s", len(kept), kept[0].Origin, kept[len(kept)-1].Origin)
	}
	if !s.origins["https://huge.test"].lasting.Empty() {
		t.Error("what does not fit is still in memory")
	}
}

func TestTheRecordOfOriginsIsBounded(t *testing.T) {
	hosts, _ := site.ParseHosts([]string{"app.test"})
	s := contextState{origins: map[string]*originState{}, holdings: []holding{{Hosts: hosts}}}
	s.adopt(page.OriginState{Origin: "https://stores.test", Local: page.Items{"a": "b"}})
	s.changed(page.StorageChange{Origin: "https://app.test", Visit: true})
	s.changed(page.StorageChange{Origin: "https://writes.test", Local: true})
	for i := range 6000 {
		s.changed(page.StorageChange{Origin: fmt.Sprintf("https://%d.test", i), Visit: true})
	}
	if len(s.origins) > 2000 {
		t.Errorf("it holds %d origins", len(s.origins))
	}
	for _, name := range []string{"stores", "app", "writes", "5999"} {
		if s.origins["https://"+name+".test"] == nil {
			t.Errorf("%s.test was forgotten", name)
		}
	}
}
