package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"
)

var upstreamPorts = map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}

// UpstreamFromEnvironment reads HTTPS_PROXY, HTTP_PROXY and NO_PROXY, for
// [Config.Upstream]. A value that cannot be used is an error: going direct
// instead would be a silent leak.
func UpstreamFromEnvironment() (func(*url.URL) (*url.URL, error), error) {
	settings := httpproxy.FromEnvironment()
	for name, value := range map[string]string{"HTTPS_PROXY": settings.HTTPSProxy, "HTTP_PROXY": settings.HTTPProxy} {
		if value == "" {
			continue
		}
		if !strings.Contains(value, "://") {
			value = "http://" + value
		}
		// The value may hold a password, so it is not quoted.
		if u, err := url.Parse(value); err != nil || upstreamPorts[u.Scheme] == "" || u.Hostname() == "" {
			return nil, fmt.Errorf("%s is not a proxy's address; write http://HOST:PORT (or https:// or socks5://), or unset it", name)
		}
	}
	return settings.ProxyFunc(), nil
}

func (g *Guard) upstreamFor(t target) (*url.URL, error) {
	if g.config.Upstream == nil {
		return nil, nil
	}
	u := &url.URL{Scheme: "https", Host: t.String()}
	if t.plain {
		u.Scheme = "http"
	}
	return g.config.Upstream(u)
}

// leavesNameToUpstream decides about a name that did not resolve. Some networks
// have no public DNS but their proxy's. Anywhere else the failure stands: a
// name's owner could fail the guard's question and answer the proxy's.
func (g *Guard) leavesNameToUpstream(t target) bool {
	if !strings.Contains(t.host, ".") || t.under("local", "internal", "localdomain", "lan", "home", "corp", "arpa") {
		return false
	}
	return t.neverInDNS() || !g.publicDNS.get(time.Minute, func() bool {
		ctx, cancel := context.WithTimeout(context.Background(), lookupLimit)
		defer cancel()
		_, err := g.config.Resolver.LookupNetIP(ctx, "ip", "a.root-servers.net")
		return err == nil
	})
}

var errUpstreamPolicy = errors.New("the proxy's policy refused the tunnel")

// dialUpstream asks the proxy for the address that was checked. A proxy that
// filters by name or port refuses that, and is then given the name to judge.
func (g *Guard) dialUpstream(ctx context.Context, r route) (opened net.Conn, forwards bool, err error) {
	tunnel := func(ctx context.Context, _, address string) (net.Conn, error) {
		return g.tunnel(ctx, r.upstream, address)
	}
	if len(r.answers) > 0 {
		if opened, err = race(ctx, r, tunnel); !errors.Is(err, errUpstreamPolicy) {
			return opened, false, err
		}
	}
	if r.plain && !isSOCKS(r.upstream) {
		opened, err = g.dialProxy(ctx, r.upstream)
		return opened, true, err
	}
	opened, err = tunnel(ctx, "tcp", r.String())
	return opened, false, err
}

func isSOCKS(upstream *url.URL) bool { return strings.HasPrefix(upstream.Scheme, "socks") }

// dialProxy is not judged: the owner chose the proxy, and it is usually local.
func (g *Guard) dialProxy(ctx context.Context, upstream *url.URL) (net.Conn, error) {
	address := net.JoinHostPort(upstream.Hostname(), cmp.Or(upstream.Port(), upstreamPorts[upstream.Scheme]))
	opened, err := g.config.Dial(ctx, "tcp", address)
	if err == nil && upstream.Scheme == "https" {
		opened = tls.Client(opened, &tls.Config{ServerName: upstream.Hostname()})
	}
	return opened, err
}

func (g *Guard) tunnel(ctx context.Context, upstream *url.URL, address string) (net.Conn, error) {
	opened, err := g.dialProxy(ctx, upstream)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = opened.Close() })
	if isSOCKS(upstream) {
		err = askSOCKS(opened, upstream, address)
	} else {
		err = askConnect(opened, upstream, address)
	}
	if !stop() {
		err = context.Cause(ctx)
	}
	if err != nil {
		_ = opened.Close()
		return nil, err
	}
	return opened, nil
}

// dialled is a [proxy.Dialer] for a connection that is already open.
type dialled struct{ net.Conn }

func (d dialled) Dial(_, _ string) (net.Conn, error) { return d.Conn, nil }

func askSOCKS(opened net.Conn, upstream *url.URL, address string) error {
	socks, err := proxy.FromURL(upstream, dialled{opened})
	if err == nil {
		_, err = socks.Dial("tcp", address)
	}
	return err
}

func askConnect(opened net.Conn, upstream *url.URL, address string) error {
	if _, err := fmt.Fprintf(opened, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n%s\r\n", address, authorization(upstream)); err != nil {
		return err
	}
	// The site says nothing until it is spoken to, so the buffer takes none of its bytes.
	in := bufio.NewReader(io.LimitReader(opened, longestHead))
	reply, err := http.ReadResponse(in, &http.Request{Method: http.MethodConnect}) //nolint:bodyclose // Its body is the tunnel.
	switch {
	case err != nil:
		return err
	case reply.StatusCode == http.StatusForbidden, reply.StatusCode == http.StatusMethodNotAllowed:
		return errUpstreamPolicy
	case reply.StatusCode != http.StatusOK:
		return fmt.Errorf("the proxy answered %d %s", reply.StatusCode, http.StatusText(reply.StatusCode))
	}
	return nil
}

// authorization is the header line for a proxy's credentials, if it has any.
func authorization(upstream *url.URL) string {
	if upstream.User == nil {
		return ""
	}
	password, _ := upstream.User.Password()
	return "Proxy-Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(upstream.User.Username()+":"+password)) + "\r\n"
}
