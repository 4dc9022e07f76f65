package gate

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"runtime"
	"strings"
	"testing"
	"weak"

	"usher/internal/cdp"
)

func TestAnAgentsOutboxesShareOneLimit(t *testing.T) {
	agent, other := newShare(), newShare()
	overflows := func(s *share, size int) (overflowed bool) {
		o := &outbox{limit: 1 << 20, shared: &s.unread, overflow: func() { overflowed = true }, tryWrite: func(p []byte) int { return len(p) }}
		near, far := net.Pipe() // nobody reads it
		t.Cleanup(func() { _ = far.Close() })
		o.Conn = near
		o.send(nil, make([]byte, size), nil)
		return overflowed
	}
	if overflows(agent, 3<<20) || overflows(agent, 1<<19) || overflows(other, 2<<20) {
		t.Error("a message within its agent's share was refused")
	}
	if !overflows(agent, 2<<20) {
		t.Error("a further connection got a share of its own")
	}
	if overflows(agent, 100) {
		t.Error("a client that keeps up was closed")
	}
}

func TestLargeMessagesTakeTurns(t *testing.T) {
	s := newShare()
	receive := func(ctx context.Context, size int) (got int, err error) {
		err = s.receive(ctx, bytes.NewReader(make([]byte, size)), new(bytes.Buffer), func(data []byte) { got = len(data) })
		return got, err
	}
	var stalled []*io.PipeWriter
	for range largeAtOnce {
		frames, client := io.Pipe()
		defer client.Close()
		go s.receive(t.Context(), frames, new(bytes.Buffer), func([]byte) {}) //nolint:errcheck // Only its turn matters.
		_, err := client.Write(make([]byte, smallMessage+1))
		check(t, err)
		stalled = append(stalled, client)
	}
	if got, err := receive(t.Context(), smallMessage-1); got != smallMessage-1 {
		t.Errorf("a small message: %d bytes, %v", got, err)
	}
	ended, end := context.WithCancel(t.Context())
	end()
	var partial bytes.Buffer
	if err := s.receive(ended, bytes.NewReader(make([]byte, 2*smallMessage)), &partial, nil); !errors.Is(err, errHungUp) || partial.Len() > smallMessage {
		t.Errorf("out of turn, %d bytes were read: %v", partial.Len(), err)
	}
	check(t, stalled[0].Close())
	for _, size := range []int{smallMessage, 2 * smallMessage} {
		if got, err := receive(t.Context(), size); got != size {
			t.Errorf("in its turn: %d of %d bytes, %v", got, size, err)
		}
	}
}

func TestAnUnansweredCommandKeepsNoMessage(t *testing.T) {
	near, far := net.Pipe()
	defer far.Close()
	go io.Copy(io.Discard, far) //nolint:errcheck // A browser that never answers.
	c := &conn{share: newShare(), out: &outbox{stopped: true}, sessions: map[string]*session{}}
	c.adopt(&session{Session: cdp.NewConn(near).Root()})

	message := []byte(`{"id":1,"method":"Runtime.evaluate","params":{"expression":"1"}}` + strings.Repeat(" ", 1<<20))
	kept := weak.Make(&message[0])
	c.handle(new(decoder).decode(message))
	runtime.GC()
	if c.pending.Load() != 1 || kept.Value() != nil {
		t.Errorf("%d commands are unanswered; the message is kept: %v", c.pending.Load(), kept.Value() != nil)
	}
}
