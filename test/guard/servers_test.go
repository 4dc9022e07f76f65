// Package guard tests the egress guard, and what a browser keeps, through the real
// binary and real Chromium. Every address in it is a listener of the test's own.
package guard

import (
	_ "embed"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"usher/internal/cdp"
	"usher/test/harness"
	"usher/test/wire"
)

//go:embed testdata/routes.js
var routesScript string

// server is a site on loopback that remembers who came.
type server struct {
	*httptest.Server
	addr, port  string
	connections atomic.Int64
	paths       sync.Map
}

func startServer(t *testing.T, start func(*httptest.Server)) *server {
	s := &server{}
	s.Server = httptest.NewUnstartedServer(s)
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connections.Add(1)
		}
	}
	start(s.Server)
	t.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
	})
	s.addr = s.Listener.Addr().String()
	_, s.port, _ = net.SplitHostPort(s.addr)
	return s
}

func newServer(t *testing.T) *server { return startServer(t, (*httptest.Server).Start) }

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.paths.Store(r.URL.Path, true)
	to := r.URL.Query().Get("to")
	switch r.URL.Path {
	case "/redirect":
		http.Redirect(w, r, to, http.StatusFound)
	case "/worker.js":
		w.Header().Set("Content-Type", "text/javascript")
		fmt.Fprintf(w, `const tried = fetch(%q, {mode: "no-cors"}).catch(() => {});
			tried.then(() => { self.postMessage?.(1); new BroadcastChannel(%[1]q).postMessage(1) });
			onconnect = (e) => tried.then(() => e.ports[0].postMessage(1));
			oninstall = (e) => e.waitUntil(tried);`, to)
	case "/stream":
		fmt.Fprint(w, strings.Repeat(" ", 2048))
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	case "/login":
		w.Header().Set("Set-Cookie", "own=login; HttpOnly")
		fallthrough
	default:
		fmt.Fprintf(w, `<!doctype html><link rel=icon href="data:,"><script>%s</script><body>served, with [%s]`, routesScript, r.Header.Get("Cookie"))
	}
}

func (s *server) served(path string) bool {
	_, ok := s.paths.Load(path)
	return ok
}

func connect(t *testing.T, a *harness.Agent) wire.Session { return wire.Dial(t, a.CDPURL) }

// outcome navigates, and returns Chromium's error or else the page's text.
func outcome(page wire.Session, url string) string {
	result := page.Do("Page.navigate", cdp.Params{"url": url})
	if failure := result.Text("errorText"); failure != "" {
		return failure
	}
	page.Await("Page.lifecycleEvent", result.Text("loaderId"), `"name":"load"`)
	return page.Eval("document.body.innerText")
}

func contains(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("want %q in %.600q", part, got)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
