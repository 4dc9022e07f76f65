//go:build stress && linux

package stress

import (
	"bytes"
	"compress/gzip"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"usher/test/fixture"
	"usher/test/harness"
)

func flood(w io.Writer) {
	for chunk := bytes.Repeat([]byte("<!-- more -->"), 5000); ; {
		if _, err := w.Write(chunk); err != nil {
			return
		}
	}
}

// endless are the ways in which an answer never ends.
var endless = map[string]http.HandlerFunc{
	"hang":    fixture.Hang,
	"trickle": fixture.Trickle("text/html", "<p>Loading"),
	"redirect": func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "/endless?again="+r.FormValue("again")+"x", http.StatusFound)
	},
	"flood": func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		flood(w)
	},
	"gzip": func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		w.Header().Set("Content-Encoding", "gzip")
		flood(gzip.NewWriter(w))
	},
}

// TestEndlessSites has a site go wrong after a sign-in. TestBrokenSitesEndInAnError, in
// package signin, has those that do so during one.
func TestEndlessSites(t *testing.T) {
	u := harness.New(t)
	u.Serve()
	// Most of the time goes in waiting, and t.Parallel would run only a few at once.
	var all sync.WaitGroup
	for kind, handler := range endless {
		for _, tool := range []string{"request_fill", "http_request", "browser_navigate"} {
			all.Go(func() {
				t.Run(kind+"/"+tool, func(t *testing.T) { meetEndlessSite(t, u.With(t), kind, tool, handler) })
			})
		}
	}
	all.Wait()
	settle(t, u, func(now usage) bool { return now.Memory < 400 })
}

// inTurn keeps the healthy calls from competing for the processors.
var inTurn sync.Mutex

func meetEndlessSite(t *testing.T, u *harness.Usher, kind, tool string, handler http.HandlerFunc) {
	s, id := start(t, "named-host"), kind+"-"+strings.ReplaceAll(tool, "_", "-")
	s.AddTo(u, id)
	bot := u.AddAgent(id, id).Direct()
	args := map[string]harness.Args{
		"request_fill": {"binding_id": id}, "http_request": {"site_id": id, "url": "/home"}, "browser_navigate": {"url": s.HomeURL},
	}[tool]
	works := func() {
		t.Helper()
		inTurn.Lock()
		defer inTurn.Unlock()
		if got := bot.Call(tool, args); !strings.Contains(string(got.Raw), fixture.User) {
			t.Fatalf("the site is well, and the answer was %.500s", got.Raw)
		}
	}
	works()

	var open atomic.Int32
	broken := func(w http.ResponseWriter, r *http.Request) {
		open.Add(1)
		defer open.Add(-1)
		handler(w, r)
	}
	// Only request_fill is to meet it in the probe.
	asked := maps.Clone(args)
	if s.Handle("/endless", broken); tool == "request_fill" {
		s.Intercept(broken)
	} else {
		asked["url"] = s.URL + "/endless"
	}
	got := bot.Call(tool, asked)
	t.Logf("%.200s", got.Raw)
	switch truncated := bytes.Contains(got.Raw, []byte(`"truncated":true`)); {
	case got.Status == "error":
	case tool == "http_request" && (truncated || got.HTTPStatus == http.StatusFound):
	case tool == "browser_navigate" && strings.Contains(got.Text, "still loading"):
	default:
		t.Errorf("the answer does not say that the site's is unfinished: %.500s", got.Raw)
	}
	s.Intercept(nil)
	works()
	harness.Eventually(t, "usher to hang up", func() bool { return open.Load() == 0 })
	if s.Submissions() != 1 {
		t.Errorf("the site got %d passwords, and never ended the first session", s.Submissions())
	}
}
