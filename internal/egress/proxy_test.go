package egress

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// send opens a connection to a proxy of the world's client, as a browser would.
func (w *world) send(text string) net.Conn {
	w.Helper()
	p, err := w.client.Listen()
	w.must(err)
	w.Cleanup(func() { _ = p.Close() })
	c, err := net.Dial("tcp", p.Addr())
	w.must(err)
	w.Cleanup(func() { _ = c.Close() })
	w.must(c.SetDeadline(time.Now().Add(time.Minute)))
	w.say(c, text)
	return c
}

func (w *world) say(c net.Conn, text string) {
	w.Helper()
	_, err := io.WriteString(c, text)
	w.must(err)
}

func (w *world) expect(c net.Conn, want string) {
	w.Helper()
	got := make([]byte, len(want))
	if n, err := io.ReadFull(c, got); string(got[:n]) != want {
		w.Fatalf("got %.300q (%v), want %.300q", got[:n], err, want)
	}
}

// rest reads until the proxy hangs up.
func (w *world) rest(c net.Conn) string {
	w.Helper()
	got, err := io.ReadAll(c)
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		w.Fatalf("the connection is still open after %q", got)
	}
	return string(got)
}

const established = "HTTP/1.1 200 OK\r\n\r\n"

func TestPlainHTTPIsFaithful(t *testing.T) {
	w := newWorld(t, Config{})
	w.serve(echo, publicIP+":80")
	const headers = "Host: public.test\r\nzebra: 1\r\nX-ODD-case:  two \r\nzebra: 2\r\nAccept-Encoding: br\r\n"
	path := "/a/../%7e|" + strings.Repeat("long", 20000) + "?q=%zz"
	c := w.send("POST http://public.test" + path + " HTTP/1.1\r\n" + headers +
		"Proxy-Connection: keep-alive\r\nProxy-Authorization: Basic eA==\r\nContent-Length: 28\r\n\r\nfirst")
	// Both ways stream: half a body comes back before the rest is sent.
	w.expect(c, "POST "+path+" HTTP/1.1\r\n"+headers+"Connection: keep-alive\r\nContent-Length: 28\r\n\r\nfirst")
	w.say(c, "GET http://a.test/ HTTP"+"GET http://public.test/2 HTTP/1.1\r\n\r\n")
	w.expect(c, "GET http://a.test/ HTTP"+"GET /2 HTTP/1.1\r\n\r\n")
	if len(w.dialled) != 1 {
		t.Errorf("dialled %q", w.dialled)
	}
}

func TestALaterRequestIsJudgedToo(t *testing.T) {
	w := newWorld(t, Config{})
	w.serve(echo, publicIP+":80")
	for _, next := range []string{
		"GET http://localhost/ HTTP/1.1\r\n\r\n",
		"TRACE http://public.test/ HTTP/1.1\r\n\r\n",
		"CONNECT public.test HTTP/1.1\r\n\r\n",
		"POST http://public.test/ HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n",
		"POST http://public.test/ HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 0\r\n\r\n",
		"POST http://public.test/ HTTP/1.1\r\nContent-Length : 1\r\n\r\n",
		"GET http://public.test/ HTTP/1.1\r\nA: b\n\nTRACE / HTTP/1.1\r\n\r\n",
	} {
		c := w.send("GET http://public.test/ HTTP/1.1\r\n\r\n")
		w.expect(c, "GET / HTTP/1.1\r\n\r\n")
		w.say(c, next)
		if got := w.rest(c); got != "" {
			t.Errorf("%q reached the site as %q", next, got)
		}
	}
}

func TestRefusalsAndFailures(t *testing.T) {
	w := newWorld(t, Config{})
	w.serve(echo, "127.0.0.1:3000", publicIP+":80")
	const page = "HTTP/1.1\r\nUpgrade-Insecure-Requests: 1\r\n\r\n"
	for _, c := range []struct {
		request, url string
		want         Reason
		answer       string // empty for a network error
	}{
		{"GET http://localhost:3000/ " + page, "http://localhost:3000/other", Loopback, "HTTP/1.1 403"},
		{"GET http://127.0.0.1:3000/ HTTP/1.1\r\n\r\n", "http://127.0.0.1:3000", Loopback, ""},
		{"CONNECT [::1]:3000 HTTP/1.1\r\n\r\n", "https://[::1]:3000", Loopback, "HTTP/1.1 502"},
		{"trace http://public.test/ " + page, "http://public.test", BadMethod, "HTTP/1.1 403"},
		{"GET http://public.test@localhost:3000/ " + page, "", BadName, "HTTP/1.1 403"},
		{"GET http://public.test:81/ " + page, "http://public.test:81", DialFailed, ""},
		{"CONNECT unknown.test:443 HTTP/1.1\r\n\r\n", "https://unknown.test", DNSFailed, "HTTP/1.1 502"},
	} {
		start := time.Now()
		got, why := w.rest(w.send(c.request)), w.client.WhySince(start)
		if why == nil || why.Reason != c.want || c.url != "" && w.client.Why(c.url) != why {
			t.Fatalf("%q: the reason is %v", c.request, why)
		}
		if c.answer == "" && got != "" || c.answer != "" && (!strings.HasPrefix(got, c.answer) || !strings.Contains(got, why.Error())) {
			t.Errorf("%q: got %q", c.request, got)
		}
	}
	if got := w.rest(w.send("GET / HTTP/1.1\r\nHost: public.test\r\n\r\n")); !strings.HasPrefix(got, "HTTP/1.1 400") || len(w.dialled) != 1 {
		t.Errorf("a bare path got %q; dialled %q", got, w.dialled)
	}

	// usher's own browser must never take a refusal for a site's page.
	w.locked(func() { w.rules.Agent = "" })
	if got := w.rest(w.send("GET http://localhost:3000/ " + page)); got != "" {
		t.Errorf("the clean room got %q", got)
	}
}

func TestASiteCannotPassForTheGuard(t *testing.T) {
	w := newWorld(t, Config{})
	const request = "GET http://public.test/ HTTP/1.1\r\n\r\n"
	w.rest(w.send(request))
	down := w.client.Why("http://public.test")
	w.serve(func(c net.Conn) { respond(c, http.StatusForbidden, down.Error()); echo(c) }, publicIP+":80")
	w.expect(w.send(request), "HTTP/1.1 403")
	if why := w.client.Why("http://public.test"); down.Refused() || why != nil {
		t.Errorf("when down: %v; when it answers: %v", down, why)
	}
}

func TestABodyCutShortIsNotComplete(t *testing.T) {
	w := newWorld(t, Config{})
	for port, linger := range map[int]int{80: -1, 81: 0} {
		w.serve(func(c net.Conn) {
			_, _ = c.Read(make([]byte, 100))
			_ = c.(*net.TCPConn).SetLinger(linger)
		}, fmt.Sprint(publicIP, ":", port))
		_, err := io.ReadAll(w.send(fmt.Sprintf("GET http://public.test:%d/ HTTP/1.1\r\n\r\n", port)))
		if reset := linger == 0; reset != (err != nil) {
			t.Errorf("the site reset: %v; the browser read %v", reset, err)
		}
	}
}

func TestAWithdrawnGrantEndsOpenConnections(t *testing.T) {
	w := newWorld(t, Config{})
	w.serve(echo, "127.0.0.1:3000", "127.0.0.1:3001")
	w.rules.Local = hosts("localhost:3000", "localhost:3001")
	tunnel := func(port int) net.Conn {
		c := w.send(fmt.Sprintf("CONNECT localhost:%d HTTP/1.1\r\n\r\nhello", port))
		w.expect(c, established+"hello")
		return c
	}
	const request = "GET http://localhost:3000/ HTTP/1.1\r\n\r\n"
	talking, listening, kept, plain := tunnel(3000), tunnel(3000), tunnel(3001), w.send(request)
	w.expect(plain, "GET / HTTP/1.1\r\n\r\n")

	w.locked(func() { w.rules.Local = hosts("localhost:3001") })
	w.say(talking, "more")
	w.say(plain, request)
	got := w.rest(talking) + w.rest(plain)
	w.guard.Recheck()
	if got += w.rest(listening); got != "" {
		t.Errorf("%q got through", got)
	}
	w.say(kept, "still")
	w.expect(kept, "still")
}

func TestTransport(t *testing.T) {
	w := newWorld(t, Config{})
	var requests atomic.Int64
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	w.route(server.Listener, "127.0.0.1:443")
	transport := w.client.Transport(server.Client().Transport.(*http.Transport).TLSClientConfig)
	defer transport.CloseIdleConnections()
	try := func(method string) Reason {
		request, _ := http.NewRequestWithContext(t.Context(), method, "https://127.0.0.1/", nil)
		response, err := transport.RoundTrip(request)
		if err == nil {
			_ = response.Body.Close()
		}
		return reasonOf(err)
	}
	w.locked(func() { w.rules.Local = hosts("127.0.0.1") })
	first, second, trace := try("GET"), try("POST"), try("TRACE")
	w.locked(func() { w.rules.Local = nil })
	if pooled := try("GET"); first != public || second != public || trace != BadMethod || pooled != Loopback || requests.Load() != 2 || len(w.dialled) != 1 {
		t.Errorf("got %q, %q, %q and %q in %d requests over %q", first, second, trace, pooled, requests.Load(), w.dialled)
	}
}

// FuzzRequest holds the proxy to net/http's reading of what it sends on.
func FuzzRequest(f *testing.F) {
	f.Add([]byte("POST http://a.test/p?q HTTP/1.1\r\nHost: a.test\r\nProxy-Connection: close\r\nContent-Length: 3\r\n\r\n"))
	f.Fuzz(func(t *testing.T, sent []byte) {
		r, err := readRequest(bufio.NewReaderSize(bytes.NewReader(sent), 16))
		if err != nil || r.method == http.MethodConnect {
			return
		}
		in := bufio.NewReader(bytes.NewReader(r.head(&conn{})))
		if seen, err := http.ReadRequest(in); err == nil && (seen.Method != r.method || seen.ContentLength != r.length || in.Buffered() > 0) {
			t.Fatalf("a server reads %+v as %+v", r, seen)
		}
	})
}
