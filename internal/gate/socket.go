package gate

import (
	"bufio"
	"crypto/sha1" //nolint:gosec // The WebSocket handshake is defined with it.
	"encoding/base64"
	"encoding/binary"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
)

const (
	// smallFrame is the most that is copied, to be written by one system call.
	smallFrame = 32 << 10
	// linger is how long a closed connection may take to read what it was sent.
	linger = 10 * time.Second
)

// outbox is the writing half of a client's connection. Writing never waits, so
// the pipe's reader can do it: what the socket does not take at once is queued
// for a goroutine. It frames messages itself, so that a large one is sent from
// where it was read. The WebSocket library reads, and writes control frames here.
type outbox struct {
	net.Conn
	tryWrite func([]byte) int
	shared   *atomic.Int64 // unsent, summed over the agent's outboxes
	limit    int64
	overflow func()
	textOnly bool // the client is rod, which takes every frame for JSON and panics at a close frame

	mu       sync.Mutex
	scratch  []byte
	queue    net.Buffers // whole frames, behind those that are being written
	unsent   int64
	draining bool
	stopped  bool // no more messages, only control frames
	closed   bool
}

// accept upgrades a request to a WebSocket that writes through o.
func (o *outbox) accept(w http.ResponseWriter, r *http.Request) (*websocket.Conn, error) {
	// Chromium takes any key, and rod relies on that; the library wants 16 bytes.
	key := r.Header.Get("Sec-WebSocket-Key")
	o.textOnly = key == "nil"
	r.Header.Set("Sec-WebSocket-Key", base64.StdEncoding.EncodeToString(make([]byte, 16)))
	return websocket.Accept(&upgrader{w, o, key}, r, nil)
}

type upgrader struct {
	http.ResponseWriter
	out *outbox
	key string
}

func (u *upgrader) WriteHeader(status int) {
	if status == http.StatusSwitchingProtocols {
		sum := sha1.Sum([]byte(u.key + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11")) //nolint:gosec // As above.
		u.Header().Set("Sec-WebSocket-Accept", base64.StdEncoding.EncodeToString(sum[:]))
	}
	u.ResponseWriter.WriteHeader(status)
}

func (u *upgrader) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	socket, buffers, err := http.NewResponseController(u.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	u.out.Conn, u.out.tryWrite = socket, nonBlocking(socket)
	return u.out, bufio.NewReadWriter(buffers.Reader, bufio.NewWriter(u.out)), nil
}

// send writes one text message. It keeps body, but neither head nor tail.
func (o *outbox) send(head, body, tail []byte) {
	size := len(head) + len(body) + len(tail)
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case o.stopped:
	case o.full(int64(size)):
		o.stopLocked()
		o.overflow()
	case size <= smallFrame:
		o.scratch = append(append(append(frameHeader(o.scratch[:0], size), head...), body...), tail...)
		o.write(o.scratch)
	default:
		o.enqueue(append(frameHeader(nil, size), head...), body, slices.Clone(tail))
	}
}

// full spares a client that keeps up, unless its message is large and the agent's share is spent.
func (o *outbox) full(more int64) bool {
	if o.unsent > 0 && o.unsent+more > o.limit {
		return true
	}
	return (o.unsent > 0 || more > smallFrame) && o.shared.Load()+more > fullQueues*o.limit
}

func (o *outbox) count(change int64) {
	o.unsent += change
	o.shared.Add(change)
}

func frameHeader(to []byte, size int) []byte {
	const finalText = 0x81
	switch {
	case size < 126:
		return append(to, finalText, byte(size))
	case size < 1<<16:
		return binary.BigEndian.AppendUint16(append(to, finalText, 126), uint16(size))
	}
	return binary.BigEndian.AppendUint64(append(to, finalText, 127), uint64(size))
}

// Write takes a whole control frame from the library.
func (o *outbox) Write(frame []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed || len(o.queue) > 0 && o.full(0) {
		return 0, net.ErrClosed
	}
	o.write(frame)
	return len(frame), nil
}

func (o *outbox) write(frame []byte) {
	if !o.draining {
		frame = frame[o.tryWrite(frame):]
	}
	if len(frame) > 0 {
		o.enqueue(slices.Clone(frame))
	}
}

func (o *outbox) enqueue(parts ...[]byte) {
	o.count(lengthOf(parts))
	if o.draining {
		o.queue = append(o.queue, parts...)
		return
	}
	o.draining = true
	go o.drain(slices.Clone(parts))
}

func lengthOf(parts [][]byte) (n int64) {
	for _, part := range parts {
		n += int64(len(part))
	}
	return n
}

func (o *outbox) drain(batch net.Buffers) {
	for more := true; more; {
		size := lengthOf(batch)
		_, err := batch.WriteTo(o.Conn)
		o.mu.Lock()
		if err != nil {
			o.stopLocked()
			o.closed = true
		}
		o.count(-size)
		batch, o.queue = o.queue, nil
		more = len(batch) > 0
		if o.draining = more; !more && o.closed {
			_ = o.Conn.Close()
		}
		o.mu.Unlock()
	}
}

// stop discards the messages that have not begun to be written, and all later ones.
func (o *outbox) stop() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.stopLocked()
}

func (o *outbox) stopLocked() {
	o.count(-lengthOf(o.queue))
	o.stopped, o.queue = true, nil
}

// Close closes the socket once the queue is written, and ends reading at once.
func (o *outbox) Close() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.stopped, o.closed = true, true
	if !o.draining {
		return o.Conn.Close()
	}
	_ = o.SetReadDeadline(time.Now()) // it fails only on a socket that is closed
	return o.SetWriteDeadline(time.Now().Add(linger))
}
