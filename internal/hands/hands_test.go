package hands_test

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"usher/test/harness"
)

type args = harness.Args

// TestTools runs every case through one server, as one agent that may reach the pages in testdata.
func TestTools(t *testing.T) {
	pages := httptest.NewServer(site())
	t.Cleanup(pages.Close)
	address, _ := url.Parse(pages.URL)
	u := harness.New(t)
	agent := u.AddAgent("bot")
	u.Serve("--allow-loopback", address.Port())

	cases := map[string]func(bot){
		"outline": outline, "odd outline": oddOutline, "long page": longPage, "frames and shadow roots": frames, "selectors": selectors, "reading": reading,
		"forms": forms, "refused values": refusedValues, "waiting": waiting, "misses": misses, "gestures": gestures,
		"dialogs": dialogs, "tabs": tabs, "history": history, "evaluate": evaluate, "screenshots": screenshots, "lists": lists,
		"uploads": uploads, "downloads": downloads, "addresses": addresses, "clipboard": clipboard,
		"a page without script": sandboxed, "a password challenge": challenge, "drops": drops, "media": media, "odd targets": oddTargets,
	}
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		t.Run(name, func(t *testing.T) {
			b := bot{Agent: agent.With(t), t: t, site: pages.URL}
			defer func() {
				if t.Failed() {
					b.Call("browser_close", nil)
				}
			}()
			cases[name](b)
		})
	}
}

func site() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", http.FileServer(http.Dir("testdata")))
	text := func(path, body string, header ...string) {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			if header != nil {
				w.Header().Set(header[0], header[1])
			}
			fmt.Fprint(w, body)
		})
	}
	text("/report.csv", "a,b\n", "Content-Disposition", "attachment")
	text("/worker.js", "", "Content-Type", "text/javascript")
	text("/unread", "unread", "Cache-Control", "no-store")
	text("/plain.txt", "plain words")
	text("/private", "heard", "Set-Cookie", "session=cookie-value; HttpOnly")
	mux.HandleFunc("/slow", func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(150 * time.Millisecond) // longer than any look at the page
		fmt.Fprint(w, "Fetched twice")
	})
	text("/sandboxed", `<!doctype html><form action="/echo"><input name="q"><button>Send</button></form>`, "Content-Security-Policy", "sandbox allow-forms")
	mux.HandleFunc("/challenge", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		http.Error(w, "Who are you?", http.StatusUnauthorized)
	})
	mux.HandleFunc("/never", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	mux.HandleFunc("/away", func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, r.FormValue("to"), http.StatusFound) })
	mux.HandleFunc("/rows", func(w http.ResponseWriter, r *http.Request) {
		rows, _ := strconv.Atoi(r.FormValue("n"))
		fmt.Fprint(w, "<!doctype html><title>Rows</title><table>")
		for i := range rows {
			fmt.Fprintf(w, `<tr><td>Row %d<td><a href="/r/%[1]d">Open %[1]d</a><td><button onclick="this.textContent='Done %[1]d'">Mark %[1]d</button>`, i)
		}
	})
	mux.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		if file, header, err := r.FormFile("file"); err == nil {
			content, _ := io.ReadAll(file)
			fmt.Fprintf(w, "upload=%s:%s\n", header.Filename, content)
		}
		for name, values := range r.Form {
			fmt.Fprintf(w, "%s=%q\n", name, values[0])
		}
	})
	return mux
}

type bot struct {
	*harness.Agent
	t    *testing.T
	site string
}

// do calls a browser tool, which must succeed with each of want in its text.
func (b bot) do(tool string, a args, want ...string) string {
	b.t.Helper()
	return b.expect("ok", tool, a, want...)
}

func (b bot) expect(status, tool string, a args, want ...string) string {
	b.t.Helper()
	got := b.Call("browser_"+tool, a)
	if got.String() != status {
		b.t.Fatalf("%s %v: got %s, want %s\n%s", tool, a, got, status, got.Text)
	}
	for _, w := range want {
		if !strings.Contains(got.Text, w) {
			b.t.Fatalf("%s %v: no %q in\n%s", tool, a, w, got.Text)
		}
	}
	return got.Text
}

func (b bot) open(path string, want ...string) string {
	b.t.Helper()
	return b.do("navigate", args{"url": b.site + path}, want...)
}

func (b bot) click(label string, want ...string) string {
	b.t.Helper()
	return b.do("click", args{"target": "text=" + label}, want...)
}

// ref returns the ref of the control with a name.
func (b bot) ref(outline, name string) string {
	b.t.Helper()
	m := regexp.MustCompile(regexp.QuoteMeta(strconv.Quote(name)) + ` \[(\w+)\]`).FindStringSubmatch(outline)
	if m == nil {
		b.t.Fatalf("no control %q in\n%s", name, outline)
	}
	return m[1]
}

func (b bot) lacks(text string, unwanted ...string) {
	b.t.Helper()
	for _, u := range unwanted {
		if strings.Contains(text, u) {
			b.t.Fatalf("%q is in\n%s", u, text)
		}
	}
}
