package bus

import (
	"context"
	"sync"
	"time"

	"github.com/coder/websocket"
)

const (
	// maxUnsent is how far a client may fall behind before it is cut, so that it holds nobody up. What it missed is in the store.
	maxUnsent = 128 << 20
	// drained is how much may be unsent before a sender that can wait does.
	drained    = 1 << 20
	writeLimit = 2 * time.Minute
)

// outgoing is a frame in two parts: all up to its payload, and the payload, which many frames may share.
type outgoing struct{ head, payload []byte }

// outbox queues a socket's frames without blocking the sender.
type outbox struct {
	cut func()

	mu      sync.Mutex
	changed sync.Cond
	queue   []outgoing
	unsent  int
	closed  bool
}

func newOutbox(ctx context.Context, cut func()) *outbox {
	o := &outbox{cut: cut}
	o.changed.L = &o.mu
	context.AfterFunc(ctx, func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.closed, o.queue = true, nil
		o.changed.Broadcast()
	})
	return o
}

func (o *outbox) add(frame outgoing) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.unsent += len(frame.head) + len(frame.payload); o.closed || o.unsent > maxUnsent {
		o.cut()
		return
	}
	o.queue = append(o.queue, frame)
	o.changed.Broadcast()
}

// Drain waits until little is left to send, and reports whether the socket is still open.
func (o *outbox) Drain() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	for !o.closed && o.unsent > drained {
		o.changed.Wait()
	}
	return !o.closed
}

// take notes that sent bytes have gone, and waits for more frames. It returns none once the socket has ended.
func (o *outbox) take(sent int) (frames []outgoing) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.unsent -= sent
	o.changed.Broadcast()
	for !o.closed && len(o.queue) == 0 {
		o.changed.Wait()
	}
	frames, o.queue = o.queue, nil
	return frames
}

// writeTo sends frames until the socket ends.
func (o *outbox) writeTo(conn *websocket.Conn) {
	defer o.cut()
	stuck := time.AfterFunc(writeLimit, o.cut)
	defer stuck.Stop()
	for sent := 0; ; {
		stuck.Stop()
		frames := o.take(sent)
		if frames == nil {
			return
		}
		sent = 0
		for _, frame := range frames {
			stuck.Reset(writeLimit)
			size := len(frame.head) + len(frame.payload)
			text := append(append(append(make([]byte, 0, size+1), frame.head...), frame.payload...), ']')
			if conn.Write(context.Background(), websocket.MessageText, text) != nil {
				return
			}
			sent += size
		}
	}
}
