package egress

import (
	"bufio"
	"bytes"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// longestHead is above Chromium's longest URL plus a full jar of cookies.
const longestHead = 4 << 20

var errMalformed = errors.New("not a proxy request")

// request is the head of a browser's request. It is not read by net/http, which
// would change the order, case and spelling of what the browser wrote.
type request struct {
	method  string
	host    string // HOST:PORT for CONNECT; else as in the URL
	path    string
	version string
	headers []byte // whole lines, without those addressed to the proxy
	length  int64  // of the body
	// navigation means that the answer becomes a page.
	navigation bool
}

func readRequest(in *bufio.Reader) (*request, error) {
	line, err := readLine(in, longestHead)
	if err != nil {
		return nil, err
	}
	r, err := parseRequestLine(string(line))
	if err != nil {
		return nil, err
	}
	for left, sized := longestHead-len(line), false; ; {
		if line, err = readLine(in, left); err != nil || len(line) == 0 {
			return r, err
		}
		left -= len(line) + 2
		name, value, found := bytes.Cut(line, []byte(":"))
		is := func(known string) bool { return bytes.EqualFold(name, []byte(known)) }
		switch {
		// Chromium never streams a body over HTTP/1.1, so a length says where each request ends.
		case !found, len(name) == 0, bytes.ContainsAny(name, " \t"), is("Transfer-Encoding"):
			return nil, errMalformed
		case is("Content-Length"):
			length, err := strconv.ParseUint(string(bytes.TrimSpace(value)), 10, 63)
			if err != nil || sized {
				return nil, errMalformed
			}
			r.length, sized = int64(length), true
		case is("Upgrade-Insecure-Requests"):
			r.navigation = true
		case is("Proxy-Authorization"):
			continue
		case is("Proxy-Connection"):
			line = line[len("Proxy-"):] // as the browser writes it when it has no proxy
		}
		r.headers = append(append(r.headers, line...), "\r\n"...)
	}
}

func parseRequestLine(line string) (*request, error) {
	parts := strings.Split(line, " ")
	if len(parts) != 3 || !strings.HasPrefix(parts[2], "HTTP/1.") || strings.Contains(line, "\t") {
		return nil, errMalformed
	}
	r := &request{method: parts[0], host: parts[1], version: parts[2]}
	if r.method == http.MethodConnect {
		return r, nil
	}
	// A bare path comes from something that takes this port for a web server.
	rest, absolute := strings.CutPrefix(parts[1], "http://")
	slash := strings.IndexByte(rest, '/')
	if !absolute || slash < 0 {
		return nil, errMalformed
	}
	r.host, r.path = rest[:slash], rest[slash:]
	return r, nil
}

// readLine returns a line without its end, valid until the next read.
func readLine(in *bufio.Reader, limit int) ([]byte, error) {
	line, err := in.ReadSlice('\n')
	for long := []byte(nil); errors.Is(err, bufio.ErrBufferFull) && len(line) <= limit; line = long {
		if long == nil {
			long = bytes.Clone(line)
		}
		line, err = in.ReadSlice('\n')
		long = append(long, line...)
	}
	if err != nil {
		return nil, err
	}
	line, ended := bytes.CutSuffix(line, []byte("\r\n"))
	if !ended || len(line) > limit || bytes.IndexByte(line, '\r') >= 0 {
		return nil, errMalformed
	}
	return line, nil
}

func (r *request) target() (target, *Error) {
	if r.method == http.MethodConnect {
		return parseAddress(r.host)
	}
	return targetOf(&url.URL{Scheme: "http", Host: r.host})
}

// head is the request as it is sent on.
func (r *request) head(to *conn) []byte {
	path, credentials := r.path, ""
	if to.forwards {
		path, credentials = "http://"+r.host+r.path, authorization(to.route.upstream)
	}
	head := make([]byte, 0, len(path)+len(r.headers)+256)
	for _, part := range [...]string{r.method, " ", path, " ", r.version, "\r\n"} {
		head = append(head, part...)
	}
	return append(append(append(head, r.headers...), credentials...), "\r\n"...)
}
