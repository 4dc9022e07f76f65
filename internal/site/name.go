package site

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"
	"golang.org/x/net/publicsuffix"
)

// domains maps names as the URL standard does, which allows "_" and leading hyphens.
var domains = idna.New(idna.MapForLookup(), idna.BidiRule(), idna.StrictDomainName(false), idna.CheckHyphens(false))

var (
	errName = errors.New("is not a host name or an IP address")
	errPort = errors.New("has a port outside 1 to 65535")
)

// CanonicalName spells a host name as Chromium does: lower case, Punycode, and an IP address in its usual form
// (0x7f.1 is 127.0.0.1). The result has no trailing dot and no brackets.
func CanonicalName(name string) (string, error) {
	if strings.ContainsAny(name, ":[") {
		return canonicalIPv6(name)
	}
	valid := utf8.ValidString(name)
	name, err := domains.ToASCII(name)
	name = strings.TrimSuffix(name, ".")
	if err != nil || !valid || len(name) > 253 || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.") != "" {
		return "", errName
	}
	labels := strings.Split(name, ".")
	if slices.Contains(labels, "") {
		return "", errName
	}
	if isNumber(labels[len(labels)-1]) {
		return canonicalIPv4(labels)
	}
	return name, nil
}

func canonicalIPv6(name string) (string, error) {
	if strings.HasPrefix(name, "[") && strings.HasSuffix(name, "]") {
		name = name[1 : len(name)-1]
	}
	addr, err := netip.ParseAddr(name)
	if err != nil || !addr.Is6() || addr.Zone() != "" {
		return "", errName
	}
	if b := addr.As16(); addr.Is4In6() {
		return fmt.Sprintf("::ffff:%x:%x", binary.BigEndian.Uint16(b[12:]), binary.BigEndian.Uint16(b[14:])), nil
	}
	return addr.String(), nil
}

func isNumber(label string) bool {
	if hex, ok := strings.CutPrefix(label, "0x"); ok {
		return strings.Trim(hex, "0123456789abcdef") == ""
	}
	return strings.Trim(label, "0123456789") == ""
}

// canonicalIPv4 reads one to four decimal, octal or hexadecimal parts. The last fills the bytes that are left.
func canonicalIPv4(parts []string) (string, error) {
	if len(parts) > 4 {
		return "", errName
	}
	var addr uint64
	for i, part := range parts {
		base := 10
		if hex, ok := strings.CutPrefix(part, "0x"); ok {
			part, base = "0"+hex, 16
		} else if part[0] == '0' {
			base = 8
		}
		bits := 8
		if i == len(parts)-1 {
			bits = 32 - 8*i
		}
		n, err := strconv.ParseUint(part, base, bits)
		if err != nil {
			return "", errName
		}
		addr = addr<<bits | n
	}
	return fmt.Sprintf("%d.%d.%d.%d", addr>>24, addr>>16&255, addr>>8&255, addr&255), nil
}

func isIP(name string) bool {
	_, err := netip.ParseAddr(name)
	return err == nil
}

// IsLoopback reports whether a host name always means this machine.
func IsLoopback(name string) bool {
	name, err := CanonicalName(name)
	if err != nil {
		return false
	}
	if addr, err := netip.ParseAddr(name); err == nil {
		return addr.IsLoopback()
	}
	return name == "localhost" || strings.HasSuffix(name, ".localhost")
}

// Registrable returns the domain that a name's owner registered: example.co.uk for git.example.co.uk. An IP address,
// a single label and a public suffix stand for themselves. It returns "" for what is not a name.
func Registrable(name string) string {
	name, err := CanonicalName(name)
	if err != nil {
		return ""
	}
	if domain, err := publicsuffix.EffectiveTLDPlusOne(name); err == nil && !isIP(name) {
		return domain
	}
	return name
}

// SameSite reports whether two host names lie within one registrable domain.
func SameSite(a, b string) bool {
	domain := Registrable(a)
	return domain != "" && domain == Registrable(b)
}

// ParseURL reads an absolute http or https URL and spells its origin canonically. It refuses what Go and a browser
// could read differently: a user name, backslashes and control characters. Its errors never quote the URL.
func ParseURL(raw string) (*url.URL, error) {
	u, err := url.Parse(raw)
	switch {
	case err != nil || strings.Contains(raw, `\`):
		return nil, errors.New("is not a valid URL; copy it from the browser's address bar")
	case u.Scheme != "http" && u.Scheme != "https" || u.Host == "":
		return nil, errors.New("must be a whole URL, such as https://example.com/login")
	case u.User != nil:
		return nil, errors.New("must not hold a user name or password; use username and `usher secret set`")
	}
	host, err := originOf(u)
	if err != nil {
		return nil, err
	}
	u.Host = host.authority()
	return u, nil
}

// Origin returns a URL's origin as Chromium writes it, less any trailing dot, or "" if it is not a web URL.
func Origin(u *url.URL) string { return HostOf(u).String() }
