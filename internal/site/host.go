package site

import (
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/publicsuffix"
)

// A Host is one entry of a host list. The zero Host matches nothing.
type Host struct {
	Scheme     string // "http", "https", or "" for either
	Name       string // as CanonicalName spells it
	Port       int    // 0 is the scheme's default port
	Subdomains bool   // names below Name match too
}

// Hosts is a list of places. An empty list matches nothing.
type Hosts []Host

var defaultPorts = map[string]int{"http": 80, "https": 443}

// webSchemes maps each scheme that a host list speaks of to the one it counts as.
var webSchemes = map[string]string{"http": "http", "https": "https", "ws": "http", "wss": "https"}

// ParseHost reads [scheme://][.]name[:port]. It refuses "*" and public suffixes. Its errors never quote the text,
// and read well after the name of the setting.
func ParseHost(text string) (Host, error) {
	text = strings.TrimSpace(text)
	if strings.Contains(text, "*") {
		return Host{}, errors.New(`must not use "*"; name each host, or write ".example.com" for a domain and its subdomains`)
	}
	var h Host
	if scheme, rest, ok := strings.Cut(text, "://"); ok {
		h.Scheme, text = strings.ToLower(scheme), strings.TrimSuffix(rest, "/")
		if defaultPorts[h.Scheme] == 0 {
			return Host{}, errors.New("has a scheme other than http and https")
		}
	}
	if strings.ContainsAny(text, `/\?#@`) {
		return Host{}, errors.New("must be a host alone, with no path or user name, such as example.com or example.com:8443")
	}
	text, h.Subdomains = strings.CutPrefix(text, ".")
	port := ""
	if i := strings.LastIndexByte(text, ':'); i > 0 && (text[i-1] == ']' || strings.IndexByte(text, ':') == i) {
		text, port = text[:i], text[i+1:]
	}
	if err := h.locate(text, port); err != nil {
		return Host{}, err
	}
	if err := h.checkBreadth(); err != nil {
		return Host{}, err
	}
	return h, nil
}

// ParseHosts reads a list with ParseHost.
func ParseHosts(texts []string) (Hosts, error) {
	var hosts Hosts
	for _, text := range texts {
		h, err := ParseHost(text)
		if err != nil {
			return nil, err
		}
		hosts = hosts.With(h)
	}
	return hosts, nil
}

// locate sets the name and port of a Host whose scheme is known.
func (h *Host) locate(name, port string) (err error) {
	if h.Name, err = CanonicalName(name); err != nil || port == "" {
		return err
	}
	n, err := strconv.ParseUint(port, 10, 16)
	if err != nil || n == 0 {
		return errPort
	}
	if int(n) != defaultPorts[h.Scheme] {
		h.Port = int(n)
	}
	return nil
}

// checkBreadth refuses an entry that covers strangers. A single label such as "nas" is a host on a local network,
// and a whole origin such as https://duckdns.org is one company's own page.
func (h Host) checkBreadth() error {
	if isIP(h.Name) {
		if h.Subdomains {
			return errors.New("is an IP address, which has no subdomains; remove the leading dot")
		}
		return nil
	}
	suffix, icann := publicsuffix.PublicSuffix(h.Name)
	if suffix == h.Name && (h.Subdomains || h.Scheme == "" && (icann || strings.Contains(h.Name, "."))) {
		return errors.New("is a public suffix, under which anyone can have a site; name your site's own domain")
	}
	return nil
}

func originOf(u *url.URL) (Host, error) {
	if u == nil || webSchemes[u.Scheme] == "" {
		return Host{}, errName
	}
	h := Host{Scheme: webSchemes[u.Scheme]}
	if err := h.locate(u.Hostname(), u.Port()); err != nil {
		return Host{}, err
	}
	return h, nil
}

// HostOf returns the entry that matches exactly a URL's origin, or the zero Host if it is not a web URL.
func HostOf(u *url.URL) Host {
	h, _ := originOf(u)
	return h
}

func (h Host) authority() string {
	text := h.Name
	if strings.Contains(text, ":") {
		text = "[" + text + "]"
	}
	if h.Subdomains {
		text = "." + text
	}
	if h.Port != 0 {
		text += ":" + strconv.Itoa(h.Port)
	}
	return text
}

// String returns the text that ParseHost reads back.
func (h Host) String() string {
	if h.Scheme == "" {
		return h.authority()
	}
	return h.Scheme + "://" + h.authority()
}

// MarshalText implements encoding.TextMarshaler.
func (h Host) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *Host) UnmarshalText(text []byte) (err error) {
	*h, err = ParseHost(string(text))
	return err
}

// covers takes a canonical name. Subdomains stop at a public suffix: ".amazonaws.com" leaves out strangers' buckets.
func (h Host) covers(name string) bool {
	return name == h.Name || h.Subdomains && strings.HasSuffix(name, "."+h.Name) && SameSite(name, h.Name)
}

func (h Host) serves(scheme string, port int) bool {
	if h.Scheme != "" && h.Scheme != scheme {
		return false
	}
	if h.Port == 0 {
		return port == defaultPorts[scheme]
	}
	return port == h.Port
}

// port returns the port of an origin.
func (h Host) port() int {
	if h.Port == 0 {
		return defaultPorts[h.Scheme]
	}
	return h.Port
}

// Match reports whether an entry covers the URL's scheme, host and port. ws and wss count as http and https.
func (hs Hosts) Match(u *url.URL) bool {
	o, err := originOf(u)
	return err == nil && slices.ContainsFunc(hs, func(h Host) bool { return h.covers(o.Name) && h.serves(o.Scheme, o.port()) })
}

// MatchOrigin is Match for a URL that has not been parsed.
func (hs Hosts) MatchOrigin(origin string) bool {
	u, err := url.Parse(origin)
	return err == nil && hs.Match(u)
}

// MatchAddr is Match for a connection, whose scheme is not known.
func (hs Hosts) MatchAddr(host string, port int) bool {
	name, err := CanonicalName(host)
	return err == nil && slices.ContainsFunc(hs, func(h Host) bool {
		return h.covers(name) && (h.serves("https", port) || h.serves("http", port))
	})
}

// MatchName reports whether an entry covers the name on any port, which is how cookies see hosts.
func (hs Hosts) MatchName(hostname string) bool {
	name, err := CanonicalName(hostname)
	return err == nil && slices.ContainsFunc(hs, func(h Host) bool { return h.covers(name) })
}

// With returns a new list that also holds more, without repeats.
func (hs Hosts) With(more ...Host) Hosts {
	var all Hosts
	seen := map[Host]bool{}
	for _, h := range slices.Concat(hs, more) {
		if h.Name != "" && !seen[h] {
			all, seen[h] = append(all, h), true
		}
	}
	return all
}

// Strings returns each entry as text.
func (hs Hosts) Strings() []string {
	texts := make([]string, len(hs))
	for i, h := range hs {
		texts[i] = h.String()
	}
	return texts
}
