package scope

import (
	"cmp"
	"slices"
	"strings"

	"usher/internal/browser"
	"usher/internal/site"
)

// Chromium's names for the scheme that a cookie is bound to.
const (
	overHTTPS  = "Secure"
	overHTTP   = "NonSecure"
	overEither = "Unset"
)

func forDomain(c browser.Cookie) bool { return strings.HasPrefix(c.Domain, ".") }

// reaches reports whether the agents' browser sends a cookie to one of the hosts.
// It binds a cookie to its port unless the cookie is for a whole domain.
func reaches(c browser.Cookie, hosts site.Hosts) bool {
	if !forDomain(c) && c.SourcePort > 0 {
		return hosts.MatchAddr(c.Domain, c.SourcePort)
	}
	return c.Reaches(hosts...)
}

// cookieKey tells apart the cookies that one origin can have.
func cookieKey(c browser.Cookie) string { return c.Domain + ";" + c.Path + ";" + c.Name }

// bind makes, of cookies from a browser that ignores ports and schemes, a copy
// for each of the hosts' origins that such a browser would send them to.
func bind(cookies []browser.Cookie, hosts site.Hosts) []browser.Cookie {
	// The last of two alike wins, so one that its own origin set comes after any other's copy.
	var copied, own []browser.Cookie
	for _, c := range cookies {
		for _, h := range hosts {
			if !c.Reaches(h) {
				continue
			}
			for _, scheme := range schemesFor(c, h) {
				bound := c
				bound.SourceScheme, bound.SourcePort = scheme, cmp.Or(h.Port, 443)
				if h.Port == 0 && (scheme == overHTTP || h.Scheme == "http") {
					bound.SourcePort = 80
				}
				if bound.SourcePort == c.SourcePort {
					own = append(own, bound)
				} else {
					copied = append(copied, bound)
				}
			}
		}
	}
	return append(copied, own...)
}

// schemesFor gives a cookie to plain http only where the owner wrote http, the
// cookie came from there, or nothing says which a port speaks.
func schemesFor(c browser.Cookie, h site.Host) []string {
	switch {
	case c.Secure, h.Scheme == "https": // a Secure cookie counts as from https, on loopback too
		return []string{overHTTPS}
	case h.Scheme == "http":
		return []string{overHTTP}
	case h.Port != 0:
		return []string{overEither}
	case c.SourceScheme == overHTTP:
		return []string{overHTTPS, overHTTP}
	}
	return []string{overHTTPS}
}

// replacing returns the writes that turn old cookies into fresh ones. One that
// stays the same is not deleted first, or a request in between would lack it.
func replacing(old, fresh []browser.Cookie) []browser.Cookie {
	var writes []browser.Cookie
	for _, c := range old {
		stays := slices.ContainsFunc(fresh, func(f browser.Cookie) bool {
			return f.Value == c.Value && cookieKey(f) == cookieKey(c) && f.SourcePort == c.SourcePort &&
				f.SourceScheme == c.SourceScheme && f.PartitionKey == nil && c.PartitionKey == nil
		})
		if !stays {
			c.Expires = 1
			writes = append(writes, c)
		}
	}
	return append(writes, fresh...)
}
