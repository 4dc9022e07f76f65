package probe

import (
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

// zstdWindow is the most that a browser gives an answer (RFC 9659).
const zstdWindow = 8 << 20

// decoders undo the encodings that Chromium asks for.
var decoders = map[string]func(io.Reader) (io.Reader, error){
	"gzip":    func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) },
	"deflate": func(r io.Reader) (io.Reader, error) { return zlib.NewReader(r) },
	"br":      func(r io.Reader) (io.Reader, error) { return brotli.NewReader(r), nil },
	// With no concurrency it starts no goroutine, and needs no closing.
	"zstd": func(r io.Reader) (io.Reader, error) {
		return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(zstdWindow))
	},
}

// decoded returns a response's body as the site meant it, and makes the headers say so.
func decoded(method string, response *http.Response) (io.Reader, error) {
	encoding := strings.ToLower(strings.Join(response.Header.Values("Content-Encoding"), ","))
	if encoding == "" || encoding == "identity" || response.ContentLength == 0 || method == http.MethodHead || response.StatusCode == http.StatusNotModified {
		return response.Body, nil
	}
	decode := decoders[encoding]
	if decode == nil { // nothing in it could be masked
		return nil, errors.New("the answer is in an encoding that was not asked for")
	}
	response.Header.Del("Content-Encoding")
	response.Header.Del("Content-Length")
	return decode(response.Body)
}
