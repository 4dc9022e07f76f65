// Package wire is a bare CDP client over a WebSocket, for tests that send what no
// stock client would, and that must see every byte that comes back.
package wire

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/coder/websocket"
	"github.com/go-json-experiment/json"

	"usher/internal/cdp"
	"usher/test/harness"
)

// Client is one connection. Its own session is the browser's.
type Client struct {
	Session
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

	client *Client
	t      testing.TB
}

// Dial connects until the test ends.
func Dial(t testing.TB, url string) *Client {
	t.Helper()
	c, status, body := TryDial(t, url, nil)
	if c == nil {
		t.Fatalf("connecting: HTTP %d %s", status, body)
	}
	return c
}

// TryDial is Dial for a request that may be refused. A Host among the headers is sent as such.
func TryDial(t testing.TB, url string, header http.Header) (c *Client, status int, body string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	socket, response, err := websocket.Dial(ctx, url, &websocket.DialOptions{HTTPHeader: header, Host: header.Get("Host")}) //nolint:bodyclose // The library closes it.
	if response == nil {
		t.Fatal(err)
	}
	if err != nil {
		text, _ := io.ReadAll(response.Body)
		return nil, response.StatusCode, string(text)
	}
	socket.SetReadLimit(-1)
	c = &Client{socket: socket, arrived: make(chan struct{})}
	c.Session = Session{Session: cdp.NewConn(pipe{c}).Root(), client: c, t: t}
	t.Cleanup(c.Close)
	return c, response.StatusCode, ""
}

// Close drops the connection without a word.
func (c *Client) Close() { _ = c.socket.CloseNow() }

// Raw sends a message as it is. Its id should be one that the session's own commands do not reach.
func (c *Client) Raw(message []byte) {
	_ = c.socket.Write(context.Background(), websocket.MessageText, message) // Ended tells
}

// Received returns every message so far, a line each.
func (c *Client) Received() []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	return bytes.Join(c.received, []byte("\n"))
}

// Await returns the first message, past or to come, that holds all of the texts.
func (c *Client) Await(texts ...string) []byte {
	c.t.Helper()
	var found []byte
	c.until(func() bool {
		at := slices.IndexFunc(c.received, func(message []byte) bool {
			return !slices.ContainsFunc(texts, func(text string) bool { return !bytes.Contains(message, []byte(text)) })
		})
		if at >= 0 {
			found = c.received[at]
		}
		return at >= 0 || c.ended != nil
	})
	if found == nil {
		c.t.Fatalf("no message holds %q", texts)
	}
	return found
}

// Event waits as Await does for an event, and decodes its params.
func (c *Client) Event(params any, method string, texts ...string) {
	c.t.Helper()
	event := struct {
		Params any `json:"params"`
	}{params}
	if err := json.Unmarshal(c.Await(append(texts, `{"method":"`+method+`"`)...), &event); err != nil {
		c.t.Fatal(err)
	}
}

// Ended waits for the server to end the connection, and returns how it did.
func (c *Client) Ended() error {
	c.t.Helper()
	c.until(func() bool { return c.ended != nil })
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ended == nil {
		c.t.Fatal("the connection is still open")
	}
	return c.ended
}

func (c *Client) until(done func() bool) {
	ctx, cancel := context.WithTimeout(c.t.Context(), harness.Patience/2)
	defer cancel()
	for ctx.Err() == nil {
		c.mu.Lock()
		ok, arrived := done(), c.arrived
		c.mu.Unlock()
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
type pipe struct{ c *Client }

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
