package browser

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	"usher/internal/cdp"
	"usher/internal/site"
)

// Cookie is a cookie as Chromium reports and accepts it.
type Cookie struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	// Domain begins with a dot unless the cookie is for that one host.
	Domain string `json:"domain"`
	Path   string `json:"path"`
	// Expires is in Unix seconds; zero or less is a session cookie. Zero is
	// left out on the wire, where it would delete the cookie.
	Expires      float64       `json:"expires,omitzero"`
	HTTPOnly     bool          `json:"httpOnly,omitzero"`
	Secure       bool          `json:"secure,omitzero"`
	SameSite     string        `json:"sameSite,omitzero"`
	Priority     string        `json:"priority,omitzero"`
	SourceScheme string        `json:"sourceScheme,omitzero"`
	SourcePort   int           `json:"sourcePort,omitzero"`
	PartitionKey *PartitionKey `json:"partitionKey,omitzero"`
}

// PartitionKey is the top-level site that a partitioned cookie is kept under.
type PartitionKey struct {
	TopLevelSite         string `json:"topLevelSite"`
	HasCrossSiteAncestor bool   `json:"hasCrossSiteAncestor"`
}

// Expired reports whether the cookie's time has passed.
func (c Cookie) Expired(now time.Time) bool {
	return c.Expires > 0 && c.Expires <= float64(now.Unix())
}

// ForHost reports whether a host of that name would be sent the cookie.
func (c Cookie) ForHost(name string) bool {
	parent, shared := strings.CutPrefix(c.Domain, ".")
	return name == parent || shared && strings.HasSuffix(name, c.Domain)
}

// Reaches reports whether the cookie is sent to a name that one of the hosts covers, on any port.
func (c Cookie) Reaches(hosts ...site.Host) bool {
	return site.Hosts(hosts).MatchName(strings.Trim(c.Domain, ".[]")) || slices.ContainsFunc(hosts, func(h site.Host) bool { return c.ForHost(h.Name) })
}

// ForPath reports whether the cookie's path covers u's, by RFC 6265's rule.
func (c Cookie) ForPath(u *url.URL) bool {
	rest, ok := strings.CutPrefix("/"+strings.TrimPrefix(u.EscapedPath(), "/"), c.Path)
	return ok && (rest == "" || rest[0] == '/' || strings.HasSuffix(c.Path, "/"))
}

// Cookies returns every cookie in the context.
func (c *Context) Cookies(ctx context.Context) ([]Cookie, error) {
	var jar struct {
		Cookies []Cookie `json:"cookies"`
	}
	err := c.Browser.Root.Call(ctx, "Storage.getCookies", cdp.Params{"browserContextId": c.ID}, &jar)
	return jar.Cookies, err
}

// SetCookies stores cookies. One that Chromium finds invalid fails them all.
func (c *Context) SetCookies(ctx context.Context, cookies []Cookie) error {
	if len(cookies) == 0 {
		return nil
	}
	return c.Browser.Root.Call(ctx, "Storage.setCookies", cdp.Params{"browserContextId": c.ID, "cookies": cookies}, nil)
}
