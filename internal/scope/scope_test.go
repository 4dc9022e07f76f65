package scope_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"usher/internal/browser"
	"usher/internal/cdp"
	"usher/internal/egress"
	"usher/internal/scope"
	"usher/internal/site"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newScope(t *testing.T, limits scope.Limits, allow ...string) (*scope.Scope, context.Context) {
	hosts, err := site.ParseHosts(allow)
	check(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	keeper := browser.NewKeeper(browser.Options{}, 0)
	t.Cleanup(keeper.Close)
	dir := t.TempDir()
	registry := scope.NewRegistry(scope.Config{
		Keeper: keeper, Guard: egress.New(egress.Config{}), Limits: limits,
		Grants:     func(context.Context, string) (scope.Grants, error) { return scope.Grants{Allow: hosts}, nil },
		FilesDir:   func(id string) string { return filepath.Join(dir, "files", id) },
		TransitDir: filepath.Join(dir, "transit"),
	})
	t.Cleanup(registry.Close)
	s, err := registry.For(ctx, "agent")
	check(t, err)
	return s, ctx
}

func await(ctx context.Context, t *testing.T, what string, done <-chan struct{}) {
	t.Helper()
	select {
	case <-done:
	case <-ctx.Done():
		t.Fatal("gave up waiting for", what)
	}
}

func TestABurstOfTabsStopsAtTheLimit(t *testing.T) {
	s, ctx := newScope(t, scope.Limits{Tabs: 2})
	c, err := s.Default(ctx)
	check(t, err)
	var made atomic.Int64
	c.Browser.Root.Listen(func(m cdp.Message) {
		if m.Method == "Target.targetCreated" && strings.Contains(string(m.Body), `"type":"page"`) {
			made.Add(1)
		}
	})
	var opening sync.WaitGroup
	for range 30 {
		opening.Go(func() { _, _ = c.NewTab(ctx) })
	}
	opening.Wait()
	if len(c.Tabs()) != 2 || made.Load() > 10 {
		t.Errorf("the agent has %d tabs, and Chromium made %d", len(c.Tabs()), made.Load())
	}
}

func TestTabs(t *testing.T) {
	s, ctx := newScope(t, scope.Limits{Idle: time.Millisecond})
	unpin := s.Pin()
	var mu sync.Mutex
	var told []string
	s.Watch(func(e scope.Event) {
		mu.Lock()
		defer mu.Unlock()
		if told = append(told, e.Target.ID); e.Kind != scope.Closed {
			told = append(told, e.Target.URL())
		}
	})
	c, err := s.Default(ctx)
	check(t, err)
	if len(c.Targets()) != 0 {
		t.Error("a new context has targets")
	}
	tab, err := c.NewTab(ctx)
	check(t, err)
	unpin()
	local := filepath.Join(t.TempDir(), "local.html")
	check(t, os.WriteFile(local, []byte("<title>Local</title>"), 0o600))

	t.Run("a private tab is hidden", func(t *testing.T) {
		private, err := c.PrivateTab(ctx)
		check(t, err)
		check(t, private.Session().Call(ctx, "Page.navigate", cdp.Params{"url": "data:text/html,Helper"}, nil))
		if !slices.Equal(c.Targets(), []*scope.Target{tab.Frame, tab}) {
			t.Errorf("the context lists %d targets, want only the agent's tab and its frame", len(c.Targets()))
		}
		check(t, private.Close(ctx))
		mu.Lock()
		defer mu.Unlock()
		if !slices.Contains(told, tab.ID) || slices.Contains(told, private.ID) || slices.Contains(told, private.Frame.ID) {
			t.Errorf("watchers were told %q", told)
		}
	})

	t.Run("a privileged page is closed however it came", func(t *testing.T) {
		other, err := c.NewTab(ctx)
		check(t, err)
		other.Session().Start("Page.navigate", cdp.Params{"url": "chrome://version"})
		limited, cancel := context.WithTimeout(ctx, 30*time.Second)
		defer cancel()
		await(limited, t, "the tab to close", other.Session().Done())
		mu.Lock()
		defer mu.Unlock()
		if why := context.Cause(other.Life()); !errors.Is(why, scope.ErrScheme) || strings.Contains(strings.Join(told, ""), "chrome:") {
			t.Errorf("it ended with %v, and watchers were told %q", why, told)
		}
	})

	t.Run("Chromium itself refuses local files", func(t *testing.T) {
		unwatched, err := c.Browser.NewContext(ctx, "")
		check(t, err)
		id, err := unwatched.NewTab(ctx)
		check(t, err)
		session, err := c.Browser.Root.Attach(ctx, id)
		check(t, err)
		var result struct {
			Error string `json:"errorText"`
		}
		check(t, session.Call(ctx, "Page.navigate", cdp.Params{"url": "file://" + filepath.ToSlash(local)}, &result))
		if result.Error != "net::ERR_BLOCKED_BY_ADMINISTRATOR" {
			t.Errorf("the navigation ended with %q", result.Error)
		}
	})

	t.Run("the browser stops once no tab is left, and starts again", func(t *testing.T) {
		check(t, context.Cause(c.Life()))
		check(t, tab.Close(ctx))
		await(ctx, t, "the browser to stop", c.Browser.Done())
		defer s.Pin()()
		again, err := s.Default(ctx)
		check(t, err)
		_, err = again.NewTab(ctx)
		check(t, err)
	})
}

func TestCheckURL(t *testing.T) {
	for _, address := range []string{"https://a.test", " HTTP://a.test", "about:blank", "ABOUT:BLANK#a", "data:,", "blob:https://a.test/1", "blob:null/1"} {
		check(t, scope.CheckURL(address))
	}
	pieces := []string{"file", "http", "s", "blob", "about", "blank", "chrome", "view-source", "data", "null", ":", "/", " ", "\t", "\n", "\x00", "#", "ſ", "K"}
	rapid.Check(t, func(t *rapid.T) {
		address := strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "pieces"), "")
		scheme, _, _ := strings.Cut(strings.TrimLeft(address, " "), ":")
		if scope.CheckURL(address) == nil && !slices.Contains([]string{"http", "https", "about", "data", "blob"}, scheme) {
			t.Fatalf("%q may be opened", address)
		}
	})
}

// With work that grows faster than the list, this would not end.
func TestNamedTakesAnyNumberOfSites(t *testing.T) {
	var grants scope.Grants
	for i := range 40_000 {
		grants.Sites = append(grants.Sites, &site.Site{Hosts: site.Hosts{{Name: fmt.Sprint("s", i/2, ".invalid")}}})
	}
	if named := grants.Named(); len(named) != 20_000 || named[19_999].Name != "s19999.invalid" {
		t.Errorf("%d hosts", len(named))
	}
}

func TestMayRead(t *testing.T) {
	granted := func(export bool, login string) *site.Site {
		u, err := url.Parse(login)
		check(t, err)
		return &site.Site{Hosts: site.Hosts{site.HostOf(u)}, ExportSession: export}
	}
	grants := scope.Grants{Sites: []*site.Site{
		granted(true, "https://login.open.com"), granted(false, "https://shut.com"),
		granted(true, "https://wiki.both.com"), granted(false, "https://bank.both.com"),
		granted(true, "http://127.0.0.1:3000"), granted(false, "http://127.0.0.1:4000"),
	}}
	for _, c := range []struct {
		domain string
		port   int
		want   bool
	}{
		{"login.open.com", 443, true}, {"app.open.com", 443, true}, {".open.com", 443, true},
		{"shut.com", 443, false}, {"other.com", 443, false}, {"notopen.com", 443, false},
		{".both.com", 443, false}, {"bank.both.com", 443, false}, {"wiki.both.com", 443, false},
		{"127.0.0.1", 3000, true}, {"127.0.0.1", 4000, false}, {"127.0.0.1", 5000, false}, {"127.0.0.1", -1, false},
	} {
		cookie := browser.Cookie{Domain: c.domain, SourcePort: c.port}
		if !grants.MayRead(cookie) {
			t.Errorf("an ordinary cookie of %s is withheld", c.domain)
		}
		if cookie.HTTPOnly = true; grants.MayRead(cookie) != c.want {
			t.Errorf("an HttpOnly cookie of %s:%d: got %v", c.domain, c.port, !c.want)
		}
	}
}

func TestSavedFilesStayInTheFolderAndReplaceNothing(t *testing.T) {
	s, _ := newScope(t, scope.Limits{Idle: 0})
	saved := map[string]string{}
	for _, name := range []string{"a.txt", "a.txt", "a.txt", "../a.txt", "/tmp/b", "..", "", ".", "/", "c/../../d", strings.Repeat("é", 200) + ".pdf"} {
		content := name + string(rune('0'+len(saved)))
		path, err := s.Files.Save(name, strings.NewReader(content))
		check(t, err)
		if filepath.Dir(path) != s.Files.Dir {
			t.Errorf("%q was saved as %s", name, path)
		}
		saved[path] = content
	}
	for path, want := range saved {
		if got, err := os.ReadFile(path); string(got) != want {
			t.Errorf("%s holds %q, %v; want %q", path, got, err, want)
		}
	}
	if files, err := s.Files.List(); len(files) != 11 || files[0].Name != "a-2.txt" {
		t.Errorf("the folder holds %v, %v", files, err)
	}
	if _, err := s.Files.Open("missing"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("opening a missing file: %v", err)
	}
}
