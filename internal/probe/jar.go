package probe

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"usher/internal/browser"
	"usher/internal/site"
)

// A session's cookies go back into a browser with every attribute, and
// net/http's jar gives out only names and values; so the jar is a plain list.

const mostCookies = 1000

func secure(u *url.URL) bool { return u.Scheme == "https" || site.IsLoopback(u.Hostname()) }

func cookieHost(u *url.URL) string {
	if name := u.Hostname(); !strings.Contains(name, ":") {
		return name
	}
	return "[" + u.Hostname() + "]"
}

// cookieHeader is what a browser would send with a first-party request for u.
func cookieHeader(jar []browser.Cookie, u *url.URL, now time.Time) string {
	sent := slices.DeleteFunc(slices.Clone(jar), func(c browser.Cookie) bool {
		return !c.ForHost(cookieHost(u)) || !c.ForPath(u) || c.Expired(now) || c.Secure && !secure(u) ||
			c.PartitionKey != nil && c.PartitionKey.HasCrossSiteAncestor
	})
	slices.SortStableFunc(sent, func(a, b browser.Cookie) int { return cmp.Compare(len(b.Path), len(a.Path)) })
	pairs := make([]string, len(sent))
	for i, c := range sent {
		pairs[i] = strings.TrimPrefix(c.Name+"="+c.Value, "=")
	}
	return strings.Join(pairs, "; ")
}

// setCookies reads the Set-Cookie lines from u that a browser would accept.
func setCookies(u *url.URL, lines []string, now time.Time) []browser.Cookie {
	var set []browser.Cookie
	for _, line := range lines {
		if c, ok := parseCookie(u, line, now); ok {
			set = append(set, c)
		}
	}
	return set
}

func sameAs(c browser.Cookie) func(browser.Cookie) bool {
	return func(other browser.Cookie) bool {
		return other.Name == c.Name && other.Domain == c.Domain && other.Path == c.Path
	}
}

// Changes returns the cookies that a request set, and as expired ones those that it removed.
func Changes(before, after []browser.Cookie) []browser.Cookie {
	changed := slices.DeleteFunc(slices.Clone(after), func(c browser.Cookie) bool { return slices.Contains(before, c) })
	for _, c := range before {
		if !slices.ContainsFunc(after, sameAs(c)) {
			c.Expires = 1
			changed = append(changed, c)
		}
	}
	return changed
}

// Apply returns a jar with the changes made. It leaves its argument alone.
func Apply(jar, changes []browser.Cookie) []browser.Cookie {
	now := time.Now()
	for _, c := range changes {
		jar = slices.Clone(jar)
		at := slices.IndexFunc(jar, sameAs(c))
		switch {
		case at >= 0 && c.Expired(now):
			jar = slices.Delete(jar, at, at+1)
		case at >= 0:
			c.PartitionKey = jar[at].PartitionKey
			jar[at] = c
		case !c.Expired(now) && len(jar) < mostCookies:
			jar = append(jar, c)
		}
	}
	return jar
}

var sameSiteNames = map[http.SameSite]string{http.SameSiteLaxMode: "Lax", http.SameSiteStrictMode: "Strict", http.SameSiteNoneMode: "None"}

func parseCookie(u *url.URL, line string, now time.Time) (browser.Cookie, bool) {
	// Browsers keep names and values that net/http refuses, so it reads only the attributes.
	pair, attributes, _ := strings.Cut(line, ";")
	name, value, named := strings.Cut(pair, "=")
	if !named {
		name, value = "", pair
	}
	set, err := http.ParseSetCookie("a=b;" + attributes)
	if err != nil || len(pair) > 4096 {
		return browser.Cookie{}, false
	}
	c := browser.Cookie{
		Name: strings.TrimSpace(name), Value: strings.TrimSpace(value), Domain: cookieHost(u), Path: set.Path,
		HTTPOnly: set.HttpOnly, Secure: set.Secure, SameSite: sameSiteNames[set.SameSite],
		SourceScheme: "NonSecure", SourcePort: 80,
	}
	if u.Scheme == "https" {
		c.SourceScheme, c.SourcePort = "Secure", 443
	}
	if port, err := strconv.Atoi(u.Port()); err == nil {
		c.SourcePort = port
	}
	if !strings.HasPrefix(c.Path, "/") {
		c.Path = cmp.Or(u.EscapedPath()[:max(0, strings.LastIndex(u.EscapedPath(), "/"))], "/")
	}
	switch {
	case set.MaxAge < 0:
		c.Expires = 1
	case set.MaxAge > 0:
		c.Expires = float64(now.Unix()) + float64(set.MaxAge)
	case !set.Expires.IsZero():
		c.Expires = float64(max(1, set.Expires.Unix()))
	}
	if domain := strings.ToLower(strings.TrimPrefix(set.Domain, ".")); domain != "" {
		// A domain is refused for the same causes as a host list's ".name": an address, or a public suffix.
		if _, err := site.ParseHost("." + domain); err == nil {
			c.Domain = "." + domain
		} else if domain != c.Domain {
			return c, false
		}
	}
	lower := strings.ToLower(c.Name)
	return c, c.ForHost(cookieHost(u)) && (!c.Secure || secure(u)) &&
		(!strings.HasPrefix(lower, "__secure-") || c.Secure) &&
		(!strings.HasPrefix(lower, "__host-") || c.Secure && c.Path == "/" && set.Domain == "")
}
