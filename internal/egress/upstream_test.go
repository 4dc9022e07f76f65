package egress

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

// behindProxy returns a world whose proxy answers CONNECT with the status that
// admit gives, then echoes. It passes on each request line that has its password.
func behindProxy(t *testing.T, admit func(address string) int) (*world, func() []string) {
	t.Setenv("HTTPS_PROXY", "http://ada:p%40ss@proxy.test:3128")
	t.Setenv("HTTP_PROXY", "ada:p%40ss@proxy.test:3128")
	t.Setenv("NO_PROXY", ".direct.test")
	upstream, err := UpstreamFromEnvironment()
	w := newWorld(t, Config{Upstream: upstream})
	w.must(err)
	var seen []string
	w.serve(func(c net.Conn) {
		r, err := http.ReadRequest(bufio.NewReader(c))
		if err != nil || r.Header.Get("Proxy-Authorization") != "Basic YWRhOnBAc3M=" {
			return
		}
		w.locked(func() { seen = append(seen, r.Method+" "+r.RequestURI) })
		fmt.Fprintf(c, "HTTP/1.1 %d Answer\r\n\r\n", admit(r.RequestURI))
		echo(c)
	}, "proxy.test:3128")
	return w, func() (lines []string) {
		w.locked(func() { lines = slices.Clone(seen) })
		return lines
	}
}

func (w *world) tunnels(address string) {
	w.Helper()
	w.expect(w.send("CONNECT "+address+" HTTP/1.1\r\n\r\nhello"), established+"hello")
}

func TestUpstreamGetsTheCheckedAddress(t *testing.T) {
	w, seen := behindProxy(t, func(string) int { return http.StatusOK })
	w.names["a.root-servers.net"], w.names["www.direct.test"], w.names["rebound.test"] = []string{publicIP}, []string{otherIP}, []string{"127.0.0.1"}
	w.serve(echo, otherIP+":443", "127.0.0.1:3000")
	w.rules.Local = hosts("localhost:3000")
	w.tunnels("public.test:443")
	w.tunnels("www.direct.test:443")
	w.tunnels("localhost:3000")
	w.expect(w.send("GET http://public.test/ HTTP/1.1\r\n\r\n"), "GET / HTTP/1.1\r\n\r\n")
	w.want(Loopback, "https://rebound.test")
	w.want(DNSFailed, "https://unknown.test")
	if want := []string{"CONNECT " + publicIP + ":443", "CONNECT " + publicIP + ":80"}; !slices.Equal(seen(), want) {
		t.Errorf("the proxy saw %q", seen())
	}
}

func TestUpstreamThatWantsNames(t *testing.T) {
	w, seen := behindProxy(t, func(address string) int {
		if _, err := netip.ParseAddrPort(address); err == nil {
			return http.StatusForbidden
		}
		return http.StatusOK
	})
	w.tunnels("public.test:443")
	w.tunnels("only-the-proxy-knows.test:443")
	w.expect(w.send("GET http://only-the-proxy-knows.test/a HTTP/1.1\r\n\r\n"), "HTTP/1.1 200")
	w.want(DNSFailed, "https://wiki.internal")
	want := []string{"CONNECT " + publicIP + ":443", "CONNECT public.test:443", "CONNECT only-the-proxy-knows.test:443", "GET http://only-the-proxy-knows.test/a"}
	if !slices.Equal(seen(), want) {
		t.Errorf("the proxy saw %q", seen())
	}
}

func TestAFailedUpstreamIsNotBypassed(t *testing.T) {
	w, seen := behindProxy(t, func(string) int { return http.StatusBadGateway })
	w.serve(echo, publicIP+":443")
	_, err := w.client.DialContext(t.Context(), "tcp", "public.test:443")
	if log := w.log.String(); reasonOf(err) != UpstreamFailed || len(seen()) != 1 || len(w.dialled) != 1 || !strings.Contains(log, "502") || strings.Contains(log, "ada") {
		t.Errorf("got %v after %q and %q; the log: %s", err, seen(), w.dialled, log)
	}
}

func TestSOCKSUpstream(t *testing.T) {
	t.Setenv("HTTPS_PROXY", "socks5://proxy.test")
	t.Setenv("NO_PROXY", "none.test")
	upstream, err := UpstreamFromEnvironment()
	w := newWorld(t, Config{Upstream: upstream})
	w.must(err)
	w.serve(func(c net.Conn) {
		request := make([]byte, 10)
		_, _ = io.ReadFull(c, request[:3])
		_, _ = c.Write([]byte{5, 0})
		if _, _ = io.ReadFull(c, request); netip.AddrFrom4([4]byte(request[4:])).String() == publicIP {
			_, _ = c.Write([]byte{5, 0, 0, 1, 0, 0, 0, 0, 0, 0})
			echo(c)
		}
	}, "proxy.test:1080")
	w.tunnels("public.test:443")
}

func TestAnUnusableUpstreamIsAnError(t *testing.T) {
	for _, value := range []string{"ftp://ada:hunter2@proxy.test", "http://ada:hunter2@", "http://ada:hunter2@proxy.test:port"} {
		t.Setenv("HTTPS_PROXY", value)
		if _, err := UpstreamFromEnvironment(); err == nil || !strings.Contains(err.Error(), "HTTPS_PROXY") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", value, err)
		}
	}
}
