// Package wire is a bare CDP client over a WebSocket, for tests that send what no
// stock client would, and that must see every byte that comes back.
package wire

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"io"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/coder/websocket"

	"usher/internal/cdp"
	"usher/test/harness"
)

const patience = harness.Patience / 2

// link is one connection.
type link struct {
	socket *websocket.Conn
	unsent []byte
	unread []byte

	mu       sync.Mutex
	received [][]byte
	arrived  chan struct{} // replaced each time that it is closed
	ended    error
}

// Session sends commands, and fails the test when one that must work does not.
type Session struct {
	*cdp.Session
	// TargetID is the page's, in a session from NewPage or Attach.
	TargetID string

	*link
	t testing.TB
}

// Dial connects until the test ends, and returns the browser's session.
func Dial(t testing.TB, url string) Session {
	t.Helper()
	c, status, body := TryDial(t, url, nil)
	if c.link == nil {
		t.Fatalf("connecting: HTTP %d %s", status, body)
	}
	return c
}

// TryDial is Dial for a request that may be refused. A Host among the headers is sent as such.
func TryDial(t testing.TB, url string, header http.Header) (c Session, status int, body string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	socket, response, err := websocket.Dial(ctx, url, &websocket.DialOptions{HTTPHeader: header, Host: header.Get("Host")}) //nolint:bodyclose // The library closes it.
	if response == nil {
		t.Fatal(err)
	}
	if err != nil {
		text, _ := io.ReadAll(response.Body)
		return c, response.StatusCode, string(text)
	}
	socket.SetReadLimit(-1)
	l := &link{socket: socket, arrived: make(chan struct{})}
	c = Session{Session: cdp.NewConn(pipe{l}).Root(), link: l, t: t}
	t.Cleanup(c.Close)
	return c, response.StatusCode, ""
}

// With returns the same session, reporting to a subtest.
func (s Session) With(t testing.TB) Session {
	s.t = t
	return s
}

// Close drops the connection without a word.
func (c *link) Close() { _ = c.socket.CloseNow() }

// Raw sends a message as it is. Its id should be one that the session's own commands do not reach.
func (c *link) Raw(message []byte) {
	_ = c.socket.Write(context.Background(), websocket.MessageText, message) // Ended tells
}

// Received returns every message so far, a line each.
func (c *link) Received() []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	return bytes.Join(c.received, []byte("\n"))
}

// Await returns the first message, past or to come, that holds all of the texts.
func (s Session) Await(texts ...string) []byte {
	s.t.Helper()
	var found []byte
	s.until(func() bool {
		at := slices.IndexFunc(s.received, func(message []byte) bool {
			return !slices.ContainsFunc(texts, func(text string) bool { return !bytes.Contains(message, []byte(text)) })
		})
		if at >= 0 {
			found = s.received[at]
		}
		return at >= 0 || s.ended != nil
	})
	if found == nil {
		s.t.Fatalf("no message holds %q", texts)
	}
	return found
}

// Event waits as Await does for an event, and decodes its params.
func (s Session) Event(params any, method string, texts ...string) {
	s.t.Helper()
	event := struct {
		Params any `json:"params"`
	}{params}
	if err := json.Unmarshal(s.Await(append(texts, `{"method":"`+method+`"`)...), &event); err != nil {
		s.t.Fatal(err)
	}
	// Package cdp reads the event after Await has seen it, and may learn of a session from it.
	_ = s.Conn().Root().Call(s.t.Context(), "Browser.getVersion", nil, nil)
}

// Ended waits for the server to end the connection, and returns how it did.
func (s Session) Ended() error {
	s.t.Helper()
	s.until(func() bool { return s.ended != nil })
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended == nil {
		s.t.Fatal("the connection is still open")
	}
	return s.ended
}

func (s Session) until(done func() bool) {
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	for ctx.Err() == nil {
		s.mu.Lock()
		ok, arrived := done(), s.arrived
		s.mu.Unlock()
		if ok {
			return
		}
		select {
		case <-arrived:
		case <-ctx.Done():
		}
	}
}

// pipe makes the WebSocket look like Chromium's pipe to package cdp.
type pipe struct{ c *link }

func (p pipe) Close() error { return p.c.socket.CloseNow() }

func (p pipe) Write(data []byte) (int, error) {
	c := p.c
	c.unsent = append(c.unsent, data...)
	if message, whole := bytes.CutSuffix(c.unsent, []byte{0}); whole {
		c.Raw(message)
		c.unsent = nil
	}
	return len(data), nil
}

func (p pipe) Read(into []byte) (int, error) {
	c := p.c
	if len(c.unread) == 0 {
		_, message, err := c.socket.Read(context.Background())
		c.mu.Lock()
		c.received, c.ended = append(c.received, message), err
		close(c.arrived)
		c.arrived = make(chan struct{})
		c.mu.Unlock()
		if err != nil {
			return 0, err
		}
		c.unread = append(message, 0)
	}
	n := copy(into, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}
