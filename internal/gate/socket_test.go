package gate

import (
	"bytes"
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"
)

// connectOutbox returns both ends of a WebSocket that writes through o.
func connectOutbox(t *testing.T, o *outbox) (server, client *websocket.Conn) {
	accepted := make(chan *websocket.Conn, 1)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		socket, _ := o.accept(w, r)
		accepted <- socket
	}))
	t.Cleanup(web.Close)
	client, _, err := websocket.Dial(t.Context(), web.URL, nil) //nolint:bodyclose // The library closes it.
	check(t, err)
	client.SetReadLimit(-1)
	server = <-accepted
	t.Cleanup(func() { _, _ = client.CloseNow(), server.CloseNow() })
	return server, client
}

func TestOutboxKeepsOrderWithoutWaiting(t *testing.T) {
	o := &outbox{limit: maxQueued, shared: new(atomic.Int64)}
	_, client := connectOutbox(t, o)
	var want [][]byte
	// Around each length that is framed or queued differently, and more in all than a socket holds.
	for range 4 {
		for _, size := range []int{8, 125, 126, smallFrame, smallFrame + 1, 1<<16 - 1, 1 << 16, 4 << 20, 9} {
			head, tail := []byte(strconv.Itoa(1000+len(want))), []byte("end")
			body := bytes.Repeat([]byte("x"), size-len(head)-len(tail))
			want = append(want, bytes.Join([][]byte{head, body, tail}, nil))
			o.send(head, body, tail)
			clear(head)
			clear(tail)
		}
	}
	for i, message := range want {
		if _, got, err := client.Read(t.Context()); !bytes.Equal(got, message) {
			t.Fatalf("message %d has %d bytes, want %d: %v", i, len(got), len(message), err)
		}
	}
}

func TestOutboxOverflowEndsWithAReason(t *testing.T) {
	life, end := context.WithCancel(t.Context())
	o := &outbox{limit: 1 << 20, shared: new(atomic.Int64), overflow: end}
	server, client := connectOutbox(t, o)
	sent := 0
	for body := make([]byte, 20_000); life.Err() == nil; sent++ {
		if o.send(nil, body, nil); sent > 10_000 {
			t.Fatal("the queue has no limit")
		}
	}
	go server.Close(closeCode(errTooSlow), errTooSlow.Error())
	for read := 0; ; read++ {
		_, message, err := client.Read(t.Context())
		if err != nil {
			if !strings.Contains(err.Error(), "MiB unread") || read >= sent {
				t.Errorf("after %d of %d messages: %v", read, sent, err)
			}
			return
		}
		if len(message) != 20_000 {
			t.Fatalf("a message of %d bytes", len(message))
		}
	}
}

func TestOldTempCopiesMakeRoom(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	copies := &tempCopies{home: t.TempDir(), limit: 10, byAgent: map[string][]tempCopy{}}
	for _, name := range []string{"1", "2", "3"} {
		check(t, copies.add("agent", dir, name, strings.NewReader("four")))
	}
	check(t, copies.add("other", dir, "4", strings.NewReader("four")))
	if err := copies.add("agent", dir, "4", strings.NewReader("")); !os.IsExist(err) {
		t.Errorf("writing over a file: %v", err)
	}
	if left, _ := filepath.Glob(filepath.Join(dir, "*")); len(left) != 3 || filepath.Base(left[0]) != "2" {
		t.Errorf("the folder holds %v", left)
	}
}
