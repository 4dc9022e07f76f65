package probe

import (
	"compress/gzip"
	"compress/zlib"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"

	"usher/internal/page"
)

func TestPlainUndoesWhatABrowserWould(t *testing.T) {
	const accepted = "gzip, deflate, br, zstd"
	text := strings.Repeat("Signed in. ", 100_000)
	for encoding, encode := range map[string]func(io.Writer) io.WriteCloser{
		"gzip":     func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) },
		"deflate":  func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) },
		"br":       func(w io.Writer) io.WriteCloser { return brotli.NewWriter(w) },
		"zstd":     func(w io.Writer) io.WriteCloser { z, _ := zstd.NewWriter(w); return z },
		"compress": func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) },
	} {
		server := httptest.NewTestServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if got := r.Header.Get("Accept-Encoding"); got != accepted {
				t.Errorf("Accept-Encoding: %s", got)
			}
			w.Header().Set("Content-Encoding", encoding)
			if r.Method != http.MethodDelete {
				out := encode(w)
				_, _ = io.WriteString(out, text)
				out.Close()
			}
		}))
		do := func(method string, limit int) (*Response, error) {
			request := &Request{Method: method, URL: parse("http://example.com/"), Header: http.Header{}, Limit: limit}
			return Plain{Transport: server.Client().Transport, Encoding: accepted}.Do(t.Context(), request, &page.State{})
		}
		whole, err := do(http.MethodGet, len(text))
		if encoding == "compress" {
			if err == nil {
				t.Error("an unknown encoding was passed on")
			}
			continue
		}
		if err != nil || string(whole.Body) != text || whole.Cut || whole.Header.Get("Content-Encoding") != "" {
			t.Fatalf("%s: %v", encoding, err)
		}
		if cut, err := do(http.MethodGet, 6); err != nil || string(cut.Body) != "Signed" || !cut.Cut {
			t.Errorf("%s, with a limit: %+v, %v", encoding, cut, err)
		}
		for _, method := range []string{http.MethodHead, http.MethodDelete} {
			if empty, err := do(method, 6); err != nil || len(empty.Body) > 0 {
				t.Errorf("%s, %s: %+v, %v", encoding, method, empty, err)
			}
		}
	}
}
