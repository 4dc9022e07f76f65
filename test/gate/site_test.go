// Package gate_test drives the gate from outside: with stock clients, and as a hostile agent.
package gate_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"usher/test/fixture"
)

// protected is the value of every HttpOnly cookie that the playground sets.
const protected = "Protected-Cookie-Value"

const playPage = `<!doctype html><title>Playground</title>
<button id="count" onclick="this.textContent = 'Clicked'">Press</button>
<input id="text" aria-label="Text"> <input id="file" type="file">
<a id="popup" href="/play/frame" target="_blank">Popup</a>
<button id="open" onclick="window.open('/play/frame')">Open</button>
<a id="download" href="/play/download">Download</a>
<p id="drag" draggable="true" ondragstart="event.dataTransfer.setData('text/plain', 'Dragged')">Drag</p>
<p id="drop" ondragover="event.preventDefault()" ondrop="event.preventDefault(); window.dropped = event.dataTransfer.files[0];
  this.textContent = event.dataTransfer.getData('text/plain')">Drop</p>`

// playground is a site to sign in to, with pages under /play/ that use what browsers can do.
type playground struct {
	*fixture.Site
	// Play is the main page, and Other the same server as another site.
	Play, Other string
}

func startPlayground(t testing.TB) playground {
	s := fixture.Start(t, "plain")
	p := playground{s, s.URL + "/play/", strings.Replace(s.URL, "127.0.0.1", "other.localhost", 1)}
	serve := func(path, kind, body string, header ...string) {
		s.Handle("/play/"+path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", kind)
			for i := 0; i < len(header); i += 2 {
				w.Header().Add(header[i], header[i+1])
			}
			_, _ = io.WriteString(w, body)
		})
	}
	serve("", "text/html", playPage)
	serve("frame", "text/html", `<title>Frame</title><button onclick="this.textContent = location.hostname">Inside</button><a href="download">Download</a>`)
	serve("framed", "text/html", fmt.Sprintf(`<iframe id="cross" src="%s/play/frame"></iframe><iframe id="same" src="frame"></iframe>`, p.Other))
	serve("data", "application/json", `{"from":"the site"}`)
	serve("worker.js", "text/javascript", `self.answer = 42`)
	serve("service.js", "text/javascript", `self.answer = 43`)
	serve("download", "text/plain", "Downloaded text", "Content-Disposition", `attachment; filename="report.txt"`)
	serve("cookies", "text/html", "Cookies",
		"Set-Cookie", "open=Open-Cookie-Value; Path=/",
		"Set-Cookie", "shut="+protected+"; Path=/; HttpOnly",
		"Set-Cookie", "elsewhere="+protected+"; Path=/play/elsewhere; hTTPoNLY",
		"Set-Cookie", "blocked="+protected+"; Domain=example.invalid; HttpOnly",
		"Set-Cookie", "foreign="+protected+"; Domain=é.invalid; HttpOnly",
		"Set-Cookie", "lax="+protected+"; SameSite=None; HttpOnly",
		"Set-Cookie", "__Host-bad="+protected+"; Path=/play; HttpOnly",
		"Set-Cookie", "huge="+protected+strings.Repeat("x", 4100)+"; HttpOnly")
	s.Handle("/play/redirect", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Add("Set-Cookie", "moved="+protected+"; Path=/; HttpOnly")
		http.Redirect(w, r, r.FormValue("to"), http.StatusFound)
	})
	s.Handle("/play/nothing", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	s.Handle("/play/names", func(w http.ResponseWriter, r *http.Request) {
		for _, c := range r.Cookies() {
			_, _ = fmt.Fprint(w, c.Name, " ")
		}
	})
	s.Handle("/play/echo", func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodTrace || r.Header.Get("X-HTTP-Method-Override") == http.MethodTrace {
			request, _ := httputil.DumpRequest(r, false)
			_, _ = w.Write(request)
		}
		_, _ = io.WriteString(w, r.Method+" "+r.Header.Get("X-Extra"))
	})
	s.Handle("/play/socket", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Add("Set-Cookie", "socket="+protected+"; Path=/; HttpOnly")
		if socket, err := websocket.Accept(w, r, nil); err == nil {
			_ = socket.Close(websocket.StatusNormalClosure, "")
		}
	})
	return p
}

func (p playground) otherHost() string { return strings.TrimPrefix(p.Other, "http://") }

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantIn(t testing.TB, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in %.600q", want, got)
		}
	}
}

func wantNotIn(t testing.TB, got string, unwanted ...string) {
	t.Helper()
	for _, text := range unwanted {
		if at := strings.Index(got, text); at >= 0 {
			t.Errorf("%q is in %.600q", text, got[max(0, at-300):])
		}
	}
}
