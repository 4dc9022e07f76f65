package site

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"maps"
	"net/mail"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
)

// Limits on a policy, all well above real use.
const (
	MaxIDLength = 100
	maxSteps    = 200
	maxTimeout  = 15 * time.Minute
)

// An Error is a fault in a site's policy.
type Error struct {
	Line    int    // in the file, if the site came from one
	Path    string // of the setting, such as "steps[2].fill"; lists count from 1
	Problem string // reads on from Path
}

func (e *Error) Error() string {
	text := strings.TrimSpace(e.Path + " " + e.Problem)
	if e.Line > 0 {
		return fmt.Sprintf("line %d: %s", e.Line, text)
	}
	return text
}

var (
	idSyntax   = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]*$`)
	slotSyntax = regexp.MustCompile(`^[a-z0-9_][a-z0-9_-]{0,63}$`)
	sharedNAT  = netip.MustParsePrefix("100.64.0.0/10")
)

// ValidID reports whether id can name a site or a capture.
func ValidID(id string) bool { return len(id) <= MaxIDLength && idSyntax.MatchString(id) }

// ValidSlot reports whether slot can name a secret.
func ValidSlot(slot string) bool { return slot != SlotUsername && slotSyntax.MatchString(slot) }

func isPublicIP(name string) bool {
	addr, err := netip.ParseAddr(name)
	addr = addr.Unmap()
	return err == nil && addr.IsGlobalUnicast() && !addr.IsPrivate() && !sharedNAT.Contains(addr)
}

func isAddress(text string) bool {
	addr, err := mail.ParseAddress(text)
	return err == nil && addr.Address == text
}

// A checker walks a site, filling in defaults and keeping the first fault.
type checker struct {
	*Site
	fault *Error
}

func (c *checker) require(ok bool, path, problem string) {
	if !ok && c.fault == nil {
		c.fault = &Error{Path: path, Problem: problem}
	}
}

func (c *checker) accept(err error, path string) bool {
	if err != nil {
		c.require(false, path, err.Error())
	}
	return err == nil
}

func item(path string, i int) string { return fmt.Sprintf("%s[%d]", path, i+1) }

// Normalize fills in the site's defaults and checks all of it. Calling it again changes nothing. The error is an *Error.
func (s *Site) Normalize() error {
	c := &checker{Site: s}
	c.id(s.ID, "id")
	c.require(s.LoginURL != "", "login_url", "is required: the address of the site's login page")
	login, err := ParseURL(strings.TrimSpace(s.LoginURL))
	if c.accept(err, "login_url") {
		s.LoginURL = login.String()
		c.hosts(login)
		c.account()
		c.secrets()
		c.session()
		c.mail()
		c.steps(s.Steps, "steps")
		if s.Inject != nil {
			c.siteInject()
		}
		if s.Signup != nil {
			c.signup()
		}
		c.captures()
	}
	if c.fault != nil {
		return c.fault
	}
	return nil
}

func (c *checker) id(id, path string) {
	c.require(id != "", path, "is required: a short name such as forge")
	c.require(ValidID(id), path, fmt.Sprintf(`must be at most %d letters, digits, "-", "_" and ".", starting with a letter or digit`, MaxIDLength))
}

func (c *checker) hosts(login *url.URL) {
	if len(c.Hosts) == 0 {
		c.Hosts = Hosts{HostOf(login)}
	}
	c.Hosts, c.SSOHosts, c.AppHosts = c.withLoginPort(c.Hosts), c.withLoginPort(c.SSOHosts), c.withLoginPort(c.AppHosts)
	c.secure(login, "login_url")
	c.require(c.AllHosts().Match(login), "login_url", "is on none of the site's hosts; add its host to hosts")
	if c.TLS.CA != "" {
		c.TLS.CA = certificates(c.TLS.CA)
		c.require(c.TLS.CA != "", "tls.ca", noCertificate)
	}
}

const noCertificate = "holds no certificate; give the CA's certificate in PEM form (-----BEGIN CERTIFICATE-----)"

// certificates keeps the certificates of a PEM file, which often holds the private key too.
func certificates(text string) string {
	var kept []byte
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if _, err := x509.ParseCertificate(block.Bytes); err == nil {
			kept = append(kept, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: block.Bytes})...)
		}
	}
	return string(kept)
}

// withLoginPort spells out that an entry with no port also means the login URL's port on the login URL's host.
func (c *checker) withLoginPort(hosts Hosts) Hosts {
	login := HostOf(c.URL())
	bare := slices.ContainsFunc(hosts, func(h Host) bool { return h.Scheme == "" && h.Port == 0 && h.covers(login.Name) })
	if bare && !hosts.Match(c.URL()) {
		return hosts.With(login)
	}
	return hosts.With()
}

func (c *checker) secure(u *url.URL, path string) {
	if c.AllowHTTP {
		c.require(c.Secure(u), path, "uses http on a public address, which allow_http does not cover; use https")
	}
	c.require(c.Secure(u), path, "uses http, which would expose the password; use https, or set allow_http: true for a private address")
}

// place checks a path or URL that the clean room opens or waits for.
func (c *checker) place(ref, path string) *url.URL {
	c.require(ref != "", path, "is required")
	c.plain(ref, path)
	c.require(strings.HasPrefix(ref, "/") != strings.HasPrefix(ref, "//") || strings.Contains(ref, "://"), path,
		"must be a path that starts with one / or a whole URL")
	u, err := c.Resolve(ref)
	if !c.accept(err, path) {
		return &url.URL{}
	}
	c.require(c.AllHosts().Match(u), path, "is on none of the site's hosts; add its host to hosts, sso_hosts or app_hosts")
	c.secure(u, path)
	return u
}

// plain checks text that is used as it stands.
func (c *checker) plain(text, path string) {
	c.require(!nearPlaceholder.MatchString(text), path, "must not hold a placeholder; {{cred:SLOT}} works only in the value of a fill step")
}

func (c *checker) timeout(d Duration, path string) {
	c.require(d >= 0 && time.Duration(d) <= maxTimeout, path, "must be at most "+Duration(maxTimeout).String())
}

func (c *checker) account() {
	c.plain(c.Username, "username")
	c.require(!strings.ContainsFunc(c.Username, unicode.IsControl), "username", "must be one line, with no control characters")
	if c.Via != "" {
		c.id(c.Via, "via")
		c.require(c.Via != c.ID, "via", "must name another site, the one that signs in to the provider")
	}
	c.fields(c.Fields, "fields")
	if c.Approval == "" {
		c.Approval = ApprovalNever
	}
	c.require(slices.Contains([]Approval{ApprovalNever, ApprovalFirst, ApprovalAlways}, c.Approval), "approval", "must be never, first or always")
	if c.Attempts == (Attempts{}) {
		c.Attempts = defaultAttempts
	}
	c.require(c.Attempts.PerHour > 0, "attempts.per_hour", "must be at least 1")
	c.Timeout = Duration(c.Timeout.or(DefaultTimeout))
	c.timeout(c.Timeout, "timeout")
}

var defaultAttempts = Attempts{DefaultPerHour, Duration(DefaultCooldown)}

func (c *checker) fields(fields Fields, path string) {
	for i, f := range fields {
		c.require(f.Selector != "", item(path, i), "needs a selector")
		c.selector(f.Selector, item(path, i))
		c.plain(f.Value, item(path, i))
	}
}

func (c *checker) slot(slot, path string) {
	_, captured := c.Capture(slot)
	c.require(!captured, path, "names a captured key, which only that capture's inject can use and which is never typed")
	c.require(ValidSlot(slot), path, `must name a slot in lower-case letters, digits, "_" and "-", other than username`)
}

func (c *checker) secrets() {
	for _, slot := range slices.Sorted(maps.Keys(c.Secrets)) {
		source, path := c.Secrets[slot], entry("secrets", slot)
		c.slot(slot, path)
		c.require(len(source.Command) > 0 && source.Command[0] != "", path+".command", "is required: a list such as [pass, show, forge]")
		c.timeout(source.Timeout, path+".timeout")
	}
}

// entry is the path of a slot's source. Only a well-known slot is named, since any other key could be a secret.
func entry(path, slot string) string {
	if !slices.Contains([]string{SlotPassword, SlotTOTP, SlotAPIKey}, slot) {
		slot = "SLOT"
	}
	return path + "." + slot
}

func (c *checker) session() {
	if probe := c.Session.Probe; probe != nil {
		c.place(probe.Path, "session.probe.path")
		if len(probe.Alive) == 0 {
			probe.Alive = []int{200}
		}
		c.statuses(probe.Alive, "session.probe.alive")
	}
	if dead := c.Session.Dead; dead != nil {
		c.require(len(dead.Status) > 0 || dead.RedirectTo != "", "session.dead", "needs status or redirect_to")
		if len(dead.Status) == 0 {
			dead.Status = []int{301, 302, 303, 307, 308}
		}
		c.statuses(dead.Status, "session.dead.status")
		c.pathPrefix(dead.RedirectTo, "session.dead.redirect_to")
	}
}

func (c *checker) statuses(statuses []int, path string) {
	for i, status := range statuses {
		c.require(status >= 200 && status <= 599, item(path, i), "must be an HTTP status from 200 to 599")
	}
}

func (c *checker) pathPrefix(prefix, path string) {
	c.require(prefix == "" || strings.HasPrefix(prefix, "/") && !strings.HasPrefix(prefix, "//") && !strings.ContainsAny(prefix, "? \\"),
		path, "must be a path that starts with /, with no host or query")
}

func (c *checker) mail() {
	for i, from := range c.Mail.From {
		if isAddress(from) {
			continue
		}
		h, err := ParseHost(strings.TrimPrefix(from, "@"))
		if c.accept(err, item("mail.from", i)) {
			c.require(h.Scheme == "" && h.Port == 0, item("mail.from", i), "must be an email address or a domain")
			c.Mail.From[i] = h.Name
		}
	}
	c.pathPrefix(c.Mail.LinkPath, "mail.link_path")
	c.require(c.Mail.To == "" || isAddress(c.Mail.To), "mail.to", "must be an email address, such as ada@example.com")
}
