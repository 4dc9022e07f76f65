package gate

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"net/url"
	"slices"
	"strings"

	"usher/internal/browser"
	"usher/internal/site"
)

// The agents' browser sends a cookie only to the scheme and port that it came
// from. Clients name neither, and Chromium would then assume port 80 or 443, so
// the gate fills in what the client means.

// bindCookies is for the methods that set a list of cookies.
func bindCookies(cmd *command) error {
	var cookies, bound []jsontext.Value
	if err := cmd.param("cookies", &cookies); err != nil || cookies == nil {
		return err
	}
	b, err := newBinder(cmd)
	for _, cookie := range cookies {
		for _, each := range b.bind(parseObject(cookie)) {
			bound = append(bound, each.encode())
		}
	}
	cmd.set("cookies", bound)
	return err
}

// bindCookie is for Network.setCookie, whose params are the cookie.
func bindCookie(cmd *command) error {
	b, err := newBinder(cmd)
	cmd.params, cmd.changed = b.bind(cmd.params)[0], true
	return err
}

type binder struct {
	jar   []browser.Cookie
	named site.Hosts // what the owner has named for the agent
}

func newBinder(cmd *command) (b binder, err error) {
	in, err := cmd.context()
	if err != nil {
		return b, err
	}
	b.named = in.Scope.Grants().Named()
	b.jar, err = in.Cookies(cmd.conn.life)
	return b, err
}

// bind returns the cookie once for each server that it is meant for.
func (b binder) bind(cookie object) (bound []object) {
	var c struct {
		browser.Cookie
		URL string `json:"url"`
	}
	at := func(scheme string, port int) {
		if c.Secure && scheme == "NonSecure" {
			scheme = "Unset" // a page on loopback can set that pair, but a command cannot
		}
		bound = append(bound, slices.Clone(cookie).with("sourceScheme", scheme).with("sourcePort", port))
	}
	if json.Unmarshal(cookie.encode(), &c, lenient) != nil || c.SourcePort != 0 {
		return []object{cookie}
	}
	var origin site.Host
	if u, err := url.Parse(c.URL); err == nil {
		origin = site.HostOf(u)
	}
	domain := strings.ToLower(cmp.Or(c.Domain, origin.Name))
	for _, old := range b.jar {
		// One that is there already is replaced or expired, wherever it came from.
		if old.Name == c.Name && old.Domain == domain && old.Path == cmp.Or(c.Path, "/") {
			at(old.SourceScheme, old.SourcePort)
		}
	}
	hasPort := func(h site.Host) bool { return h.Name == domain && h.Port != 0 }
	switch {
	case bound != nil:
	case origin.Scheme == "https":
		at("Secure", cmp.Or(origin.Port, 443))
	case origin.Scheme == "http":
		at("NonSecure", cmp.Or(origin.Port, 80))
	case c.Secure && !site.IsLoopback(domain) && !slices.ContainsFunc(b.named, hasPort):
		at("Secure", 443)
	default:
		at("Unset", -1) // any scheme and port
	}
	return bound
}
