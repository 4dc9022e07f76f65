package importer

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"usher/internal/browser"
	"usher/internal/page"
	"usher/internal/site"
)

var netscapeLine = regexp.MustCompile(`(?im)\A\s*# (Netscape )?HTTP Cookie File|^[^\s,]+\t(TRUE|FALSE)\t/[^\t]*\t(TRUE|FALSE)\t`)

// A Session is the part of a cookie file that belongs to one site.
type Session struct {
	State   page.State
	Skipped []Note
}

// Cookies reads a Netscape cookie file, a Playwright storageState, a Cookie-Editor export or a workbench session. It
// keeps what the site's app hosts would receive, less what has expired or would also reach its SSO hosts.
func Cookies(data []byte, s site.Site, now time.Time) (*Session, error) {
	data, err := decodeText(data)
	if err != nil {
		return nil, err
	}
	r := &cookieReader{site: s, now: now}
	if isJSON(data) {
		err = r.readJSON(data)
	} else {
		err = r.readNetscape(string(data))
	}
	switch {
	case err != nil:
		return nil, err
	case len(r.State.Cookies)+len(r.State.Origins) > 0:
		return &r.Session, nil
	case r.expired:
		return nil, fmt.Errorf("the file's cookies for %s have all expired; sign in again and export them anew", s.ID)
	}
	return nil, fmt.Errorf("the file holds no cookie for %s (%s); export it from that site's tab, or add the host to app_hosts",
		s.ID, strings.Join(s.Apps().Strings(), ", "))
}

type cookieReader struct {
	Session
	site    site.Site
	now     time.Time
	expired bool
}

func (r *cookieReader) add(where string, c browser.Cookie, subdomains bool) {
	name, err := site.CanonicalName(strings.TrimPrefix(strings.TrimSpace(c.Domain), "."))
	c.Domain, c.Path = name, cmp.Or(c.Path, "/")
	_, notIP := netip.ParseAddr(name)
	if _, tooWide := site.ParseHost("." + name); subdomains && notIP != nil && tooWide == nil && !strings.HasPrefix(c.Name, "__Host-") {
		c.Domain = "." + name
	}
	if c.Expires > 1e12 { // some exporters count milliseconds
		c.Expires /= 1000
	}
	c.Expires = max(c.Expires, 0)
	reason := ""
	switch {
	case err != nil || !c.Reaches(r.site.Apps()...):
		reason = "it is for another site"
	case c.Reaches(r.site.SSOHosts...):
		reason = "it would also reach an SSO host, whose session agents never get"
	case c.Expired(r.now):
		reason, r.expired = "it has expired", true
	case c.Name+c.Value == "" || len(c.Name)+len(c.Value) > 4096 || strings.Contains(c.Name, "=") || c.Path[0] != '/' ||
		strings.ContainsFunc(c.Name+c.Value+c.Path, func(r rune) bool { return r == ';' || unicode.IsControl(r) }):
		reason = "it is not a cookie that a browser accepts"
	default:
		r.State.Cookies = append(r.State.Cookies, c)
		return
	}
	r.Skipped = append(r.Skipped, Note{where, reason})
}

func (r *cookieReader) readNetscape(text string) error {
	flags := map[string]bool{"TRUE": true, "FALSE": false}
	for i, line := range strings.Split(strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		line, httpOnly := strings.CutPrefix(strings.TrimLeft(line, " "), "#HttpOnly_")
		if strings.TrimSpace(line) == "" || line[0] == '#' {
			continue
		}
		where := fmt.Sprintf("line %d", i+1)
		cells := strings.Split(line, "\t")
		count := filledWidth(cells)
		cells = append(cells, make([]string, 7)...) // editors cut the tab before an empty value
		subdomains, ok1 := flags[strings.ToUpper(strings.TrimSpace(cells[1]))]
		secure, ok2 := flags[strings.ToUpper(strings.TrimSpace(cells[3]))]
		expires, err := strconv.ParseFloat(cmp.Or(strings.TrimSpace(cells[4]), "0"), 64)
		if count < 6 || count > 7 || !ok1 || !ok2 || err != nil || math.IsNaN(expires) || math.IsInf(expires, 0) {
			return fmt.Errorf("%s is not a cookie of seven fields with tabs between them; --site takes a cookies.txt, storageState or Cookie-Editor file", where)
		}
		r.add(where, browser.Cookie{
			Domain: cells[0], Path: strings.TrimSpace(cells[2]), Secure: secure, Expires: expires, HTTPOnly: httpOnly,
			Name: strings.Trim(cells[5], " "), Value: strings.Trim(cells[6], " "),
		}, subdomains)
	}
	return nil
}

type jsonCookie struct {
	Name, Value, Domain, Path, SameSite string
	Expires, ExpirationDate             float64
	HTTPOnly, Secure, Session           bool
	HostOnly                            *bool
	PartitionKey                        any // Playwright writes the site, and browsers an object
}

var sameSites = map[string]string{"strict": "Strict", "lax": "Lax", "none": "None", "no_restriction": "None"}

func (r *cookieReader) readJSON(data []byte) error {
	var file struct {
		Cookies []jsonCookie
		Origins []struct {
			Origin       string
			LocalStorage []struct{ Name, Value string }
			IndexedDB    []struct{}
		}
	}
	var wrapper struct{ Session json.RawMessage } // workbench's
	if json.Unmarshal(data, &wrapper) == nil && wrapper.Session != nil {
		data = wrapper.Session
	}
	var into any = &file
	if bytes.TrimSpace(data)[0] == '[' {
		into = &file.Cookies
	}
	if err := decodeJSON(data, into); err != nil {
		return err
	}
	if file.Cookies == nil && file.Origins == nil {
		return errors.New("this is no cookie file; --site takes a cookies.txt, storageState or Cookie-Editor file")
	}
	for i, c := range file.Cookies {
		r.add(fmt.Sprintf("cookie %d", i+1), c.cookie(), c.HostOnly == nil && strings.HasPrefix(c.Domain, ".") || c.HostOnly != nil && !*c.HostOnly)
	}
	for i, o := range file.Origins {
		where := fmt.Sprintf("origin %d", i+1)
		u, err := site.ParseURL(o.Origin)
		if err != nil || !r.site.Apps().Match(u) || r.site.SSOHosts.Match(u) {
			r.Skipped = append(r.Skipped, Note{where, "it is for another site"})
			continue
		}
		if len(o.IndexedDB) > 0 {
			r.Skipped = append(r.Skipped, Note{where, "its IndexedDB is not imported"})
		}
		origin := page.OriginState{Origin: site.Origin(u), Local: page.Items{}}
		for _, item := range o.LocalStorage {
			origin.Local[item.Name] = item.Value
		}
		if !origin.Empty() {
			r.State.Origins = append(r.State.Origins, origin)
		}
	}
	return nil
}

func (c jsonCookie) cookie() browser.Cookie {
	out := browser.Cookie{
		Name: c.Name, Value: c.Value, Domain: c.Domain, Path: c.Path, HTTPOnly: c.HTTPOnly, Secure: c.Secure,
		SameSite: sameSites[strings.ToLower(c.SameSite)],
	}
	if !c.Session {
		out.Expires = cmp.Or(c.ExpirationDate, c.Expires)
	}
	if out.SameSite == "None" && !c.Secure { // Firefox's default, which Chromium refuses
		out.SameSite = ""
	}
	top, _ := c.PartitionKey.(string)
	key, _ := c.PartitionKey.(map[string]any)
	if top == "" {
		top, _ = key["topLevelSite"].(string)
	}
	if top != "" {
		out.PartitionKey = &browser.PartitionKey{TopLevelSite: top, HasCrossSiteAncestor: key["hasCrossSiteAncestor"] == true}
	}
	return out
}
