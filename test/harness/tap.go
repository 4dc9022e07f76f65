package harness

import (
	"bytes"
	"io"
	"net"
	"sync"
	"testing"
)

// record is a buffer that several goroutines share.
type record struct {
	mu   sync.Mutex
	data []byte
}

func (r *record) add(p []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.data = append(r.data, p...)
}

func (r *record) Write(p []byte) (int, error) {
	r.add(p)
	return len(p), nil
}

func (r *record) bytes() []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.data[:len(r.data):len(r.data)]
}

// tap relays TCP to the server and keeps what comes back. Each connection has its
// own record, so that a value is never split by another connection's bytes.
type tap struct {
	listener net.Listener

	mu      sync.Mutex
	records []*record
}

func newTap(t testing.TB, target func() string) *tap {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	tp := &tap{listener: listener}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go tp.relay(client, target())
		}
	}()
	return tp
}

func (tp *tap) relay(client net.Conn, addr string) {
	defer client.Close()
	if addr == "" {
		return
	}
	server, err := net.Dial("tcp", addr)
	if err != nil {
		return
	}
	// Either side's end, clean or not, is passed on as a close.
	go func() {
		_, _ = io.Copy(server, client)
		server.Close()
	}()
	seen := new(record)
	tp.mu.Lock()
	tp.records = append(tp.records, seen)
	tp.mu.Unlock()
	_, _ = io.Copy(io.MultiWriter(seen, client), server)
}

func (tp *tap) close() { tp.listener.Close() }

// Received returns every byte that the server has sent through URL, on any door.
func (u *Usher) Received() []byte {
	u.tap.mu.Lock()
	defer u.tap.mu.Unlock()
	var all [][]byte
	for _, r := range u.tap.records {
		all = append(all, r.bytes())
	}
	return bytes.Join(all, []byte("\n"))
}
