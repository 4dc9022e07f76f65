package egress

import (
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"usher/internal/site"
)

// longestSpelling is DNS's longest name in the widest characters. It bounds the work of IDNA.
const longestSpelling = 4 * 253

// target is a destination in canonical form.
type target struct {
	host string // a lower-case ASCII name, or an IP address
	port uint16
	// plain means an http request that the guard reads, as opposed to a tunnel.
	plain bool
}

func (t target) String() string { return net.JoinHostPort(t.host, strconv.Itoa(int(t.port))) }

func (t target) fails(reason Reason, cause error) *Error {
	return &Error{Reason: reason, Addr: t.String(), cause: cause}
}

func parseTarget(host, port string) (target, *Error) {
	t := target{port: parsePort(port)}
	if addr, err := netip.ParseAddr(host); err == nil && addr.Zone() == "" {
		t.host = addr.Unmap().String()
	} else {
		t.host = canonicalName(host)
	}
	if t.host == "" || t.port == 0 {
		return t, badName(net.JoinHostPort(host, port))
	}
	return t, nil
}

// canonicalName returns "" for what is not a name. That includes numbers such as
// 2130706433 and 0x7f.1, which resolvers read as addresses, each in its own way.
func canonicalName(host string) string {
	if len(host) > longestSpelling {
		return ""
	}
	name, err := site.CanonicalName(host)
	_, notAddr := netip.ParseAddr(name)
	tooLong := func(label string) bool { return len(label) > 63 }
	if err != nil || notAddr == nil || slices.ContainsFunc(strings.Split(name, "."), tooLong) {
		return ""
	}
	return name
}

// badName quotes what a page wrote, which may end up in the owner's terminal.
func badName(text string) *Error {
	return &Error{Reason: BadName, Addr: strconv.QuoteToASCII(text[:min(len(text), 80)])}
}

func parseAddress(address string) (target, *Error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return target{}, badName(address)
	}
	return parseTarget(host, port)
}

var defaultPorts = map[string]string{"http": "80", "ws": "80", "https": "443", "wss": "443"}

func targetOf(u *url.URL) (target, *Error) {
	port, known := defaultPorts[u.Scheme]
	if !known {
		return target{}, &Error{Reason: BadScheme, Addr: badName(u.Scheme + ":").Addr}
	}
	if u.Port() != "" {
		port = u.Port()
	}
	t, err := parseTarget(u.Hostname(), port)
	t.plain = u.Scheme == "http"
	return t, err
}

// under reports whether the target's name is one of the domains or below one.
func (t target) under(domains ...string) bool {
	for _, domain := range domains {
		if rest, ok := strings.CutSuffix(t.host, domain); ok && (rest == "" || rest[len(rest)-1] == '.') {
			return true
		}
	}
	return false
}
