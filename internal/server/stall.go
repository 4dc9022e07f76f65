package server

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"usher/internal/audio"
)

// stallLimit is how long a client may take over one piece of a request or an answer.
// Without it, one that has stopped would hold the whole of either in memory for good.
const (
	stallLimit = time.Minute
	stallPiece = 64 << 10
)

// cutStalled ends the connections of clients that stop sending or reading. The time
// that a handler takes does not count. Sockets and audio have limits of their own.
func cutStalled(next http.Handler, limit time.Duration) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		socket := r.Body == http.NoBody && strings.EqualFold(r.Header.Get("Upgrade"), "websocket")
		if socket || strings.HasPrefix(r.URL.Path, audio.Routes) {
			next.ServeHTTP(w, r)
			return
		}
		out := pacedAnswer{w, http.NewResponseController(w), limit}
		defer out.allow() // for what is still in the buffer
		if r.Body != http.NoBody {
			body := &pacedBody{ReadCloser: r.Body, control: out.control, limit: limit}
			body.allow() // for a body that only the server reads, to discard it
			r = r.WithContext(r.Context())
			r.Body = body
		}
		next.ServeHTTP(out, r)
	})
}

type pacedAnswer struct {
	http.ResponseWriter
	control *http.ResponseController
	limit   time.Duration
}

// allow fails only on a closed connection, which the next write reports.
func (a pacedAnswer) allow() { _ = a.control.SetWriteDeadline(time.Now().Add(a.limit)) }

func (a pacedAnswer) Write(p []byte) (written int, err error) {
	for piece := range slices.Chunk(p, stallPiece) {
		a.allow()
		n, err := a.ResponseWriter.Write(piece)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

func (a pacedAnswer) FlushError() error {
	a.allow()
	return a.control.Flush()
}

func (a pacedAnswer) Flush() { _ = a.FlushError() }

func (a pacedAnswer) Unwrap() http.ResponseWriter { return a.ResponseWriter }

type pacedBody struct {
	io.ReadCloser
	control *http.ResponseController
	limit   time.Duration
	ended   bool
}

func (b *pacedBody) allow() { _ = b.control.SetReadDeadline(time.Now().Add(b.limit)) }

func (b *pacedBody) Read(p []byte) (int, error) {
	// After the body the server reads on, to learn of a client that leaves. A deadline there would cancel the call.
	if !b.ended {
		b.allow()
	}
	n, err := b.ReadCloser.Read(p)
	b.ended = err != nil
	return n, err
}
