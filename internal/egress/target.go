package egress

import (
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/net/idna"
)

const longestName = 253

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

var (
	validName = regexp.MustCompile(`^([a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}$`)
	// Some resolvers read 2130706433, 0x7f.1 and 0177.0.0.1 as addresses.
	endsInNumber = regexp.MustCompile(`(^|\.)([0-9]+|0x[0-9a-f]*)$`)
	// Unlike idna.Lookup, this accepts the underscores that real names have.
	nameMapping = idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false))
)

func parseTarget(host, port string) (target, *Error) {
	t := target{port: parsePort(port)}
	if addr, err := netip.ParseAddr(host); err == nil && addr.Zone() == "" {
		t.host = addr.Unmap().String()
	} else if len(host) <= 4*longestName {
		name, err := nameMapping.ToASCII(host)
		name = strings.TrimSuffix(name, ".")
		if err == nil && len(name) <= longestName && validName.MatchString(name) && !endsInNumber.MatchString(name) {
			t.host = name
		}
	}
	if t.host == "" || t.port == 0 {
		return t, badName(net.JoinHostPort(host, port))
	}
	return t, nil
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
