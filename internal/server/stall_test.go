package server

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"
)

func TestOnlyAClientsOwnStallCutsIt(t *testing.T) {
	const limit = 300 * time.Millisecond
	for name, c := range map[string]struct {
		body, header string
		work         time.Duration
		answer       int
		wantCut      bool
	}{
		"it stops sending":            {body: "x", wantCut: true},
		"it offers HTTP/2, and stops": {body: "x", header: "Upgrade: h2c\r\n", wantCut: true},
		"it stops reading":            {body: "xx", answer: 64 << 20, wantCut: true},
		"the handler is slow":         {body: "xx", work: 2 * limit, answer: 1},
	} {
		t.Run(name, func(t *testing.T) {
			ended := make(chan error, 1)
			web := httptest.NewServer(cutStalled(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_, readErr := io.ReadAll(r.Body)
				_, _ = io.ReadAll(r.Body)
				time.Sleep(c.work)
				_, writeErr := w.Write(make([]byte, c.answer))
				ended <- errors.Join(readErr, writeErr, http.NewResponseController(w).Flush(), r.Context().Err())
			}), limit))
			defer web.Close()
			conn, err := net.Dial("tcp", web.Listener.Addr().String())
			if err != nil {
				t.Fatal(err)
			}
			defer conn.Close()
			fmt.Fprint(conn, "POST / HTTP/1.1\r\nHost: a\r\n"+c.header+"Content-Length: 2\r\n\r\n"+c.body)
			if err := <-ended; errors.Is(err, os.ErrDeadlineExceeded) != c.wantCut || !c.wantCut && err != nil {
				t.Errorf("the handler ended with %v", err)
			}
		})
	}
}
