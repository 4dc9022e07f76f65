// Package site holds the owner's policy for one account, and the host matching that every other check stands on.
//
// Read sites from a file with Load, or build a Site and call Normalize; either way it is then valid and its defaults
// are filled in. A Site is stored as plain JSON. The package holds no secrets and touches no network, and its errors
// never quote a value, since a value may be a password typed in the wrong place.
package site

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"
)

// Slots with a meaning of their own. Steps may name others.
const (
	SlotUsername = "username" // the site's Username, which is no secret
	SlotPassword = "password"
	SlotTOTP     = "totp"
	SlotAPIKey   = "api_key" // where a site's Inject reads by default
)

// Defaults that Normalize fills in, and that Step.Limit and Source.Limit fall back on.
const (
	DefaultPerHour        = 6
	DefaultCooldown       = 10 * time.Minute
	DefaultTimeout        = time.Minute
	DefaultStepTimeout    = 10 * time.Second
	DefaultCommandTimeout = 30 * time.Second
)

// A Site is one account on one web site.
type Site struct {
	ID            string            `json:"id"`
	LoginURL      string            `json:"login_url"`
	Username      string            `json:"username,omitzero"`
	Hosts         Hosts             `json:"hosts,omitempty"`     // where secrets may be typed
	SSOHosts      Hosts             `json:"sso_hosts,omitempty"` // the same, but their session stays behind
	AppHosts      Hosts             `json:"app_hosts,omitempty"` // empty unless the owner set it; see Apps
	Via           string            `json:"via,omitzero"`        // the site that is the provider and holds the secrets
	Fields        Fields            `json:"fields,omitempty"`
	Approval      Approval          `json:"approval,omitzero"`
	Attempts      Attempts          `json:"attempts,omitzero"`
	Timeout       Duration          `json:"timeout,omitzero"` // of a whole run
	ExportSession bool              `json:"export_session,omitzero"`
	PinForm       bool              `json:"pin_form,omitzero"`
	AllowHTTP     bool              `json:"allow_http,omitzero"`
	TLS           TLS               `json:"tls,omitzero"`
	Secrets       map[string]Source `json:"secrets,omitempty"` // by slot; other slots are in the vault
	Session       Session           `json:"session,omitzero"`
	Steps         []Step            `json:"steps,omitempty"`
	Mail          Mail              `json:"mail,omitzero"`
	Inject        *Inject           `json:"inject,omitzero"`
	Signup        *Signup           `json:"signup,omitzero"`
	Captures      []Capture         `json:"captures,omitempty"`
}

// Approval says when a person must agree before an agent uses a site.
type Approval string

// The values of Approval.
const (
	ApprovalNever  Approval = "never"
	ApprovalFirst  Approval = "first"
	ApprovalAlways Approval = "always"
)

// Attempts is the budget of password submissions. The zero value takes the defaults.
type Attempts struct {
	PerHour  int      `json:"per_hour"`
	Cooldown Duration `json:"cooldown"`
}

// TLS names a private certificate authority for one site.
type TLS struct {
	CAFile string `json:"ca_file,omitzero"`
	CA     string `json:"ca,omitzero"` // PEM; Load reads it from CAFile
}

// A Source is a command that prints a secret.
type Source struct {
	Command []string `json:"command"`
	Timeout Duration `json:"timeout,omitzero"`
}

// Limit is how long the command may run.
func (s Source) Limit() time.Duration { return s.Timeout.or(DefaultCommandTimeout) }

// Session overrides what the first sign-in learns about telling a live session from a dead one.
type Session struct {
	Probe *Probe `json:"probe,omitzero"`
	Dead  *Dead  `json:"dead,omitzero"`
}

// A Probe is a GET that a live session answers with one of the Alive statuses.
type Probe struct {
	Path  string `json:"path"` // a path or a whole URL; see Site.Resolve
	Alive []int  `json:"alive,omitempty"`
}

// Dead describes the answer to a dead session. RedirectTo narrows the 3xx statuses to a path prefix.
type Dead struct {
	Status     []int  `json:"status,omitempty"`
	RedirectTo string `json:"redirect_to,omitzero"`
}

// Mail says which messages may carry the site's codes and links.
type Mail struct {
	From     []string `json:"from,omitempty"`     // addresses or domains; see Site.Senders
	LinkPath string   `json:"link_path,omitzero"` // the path prefix of a link that may be followed
	To       string   `json:"to,omitzero"`        // see Site.Recipient
}

// Inject says how a key goes into a request. Normalize fills in Header, Hosts and, for a site's own key, Slot.
type Inject struct {
	Header string `json:"header,omitzero"`
	Prefix string `json:"prefix,omitzero"`
	Basic  bool   `json:"basic,omitzero"` // HTTP Basic: the site's Username, and the key as the password
	Slot   string `json:"slot,omitzero"`  // empty in a capture, whose key is the captured one
	Hosts  Hosts  `json:"hosts,omitempty"`
}

// Signup lets agents register the account.
type Signup struct {
	URL         string         `json:"url"`
	Email       string         `json:"email,omitzero"`
	Name        string         `json:"name,omitzero"` // the person's name; the handle is the site's Username
	AcceptTerms bool           `json:"accept_terms,omitzero"`
	Selectors   Selectors      `json:"selectors,omitzero"`
	Fields      Fields         `json:"fields,omitempty"`
	Success     Success        `json:"success,omitzero"`
	Error       Signal         `json:"error,omitzero"`
	Password    PasswordPolicy `json:"password,omitzero"`
}

// Selectors name the controls of a sign-up form. The detector finds those left empty.
type Selectors struct {
	Username string `json:"username,omitzero"`
	Email    string `json:"email,omitzero"`
	Password string `json:"password,omitzero"`
	Confirm  string `json:"confirm,omitzero"`
	Submit   string `json:"submit,omitzero"`
}

// Success lists the signs that a sign-up worked. Any one is enough.
type Success struct {
	Selector   string `json:"selector,omitzero"`
	URL        string `json:"url,omitzero"` // see Site.Reached
	URLChanges bool   `json:"url_changes,omitzero"`
}

// A Signal is an element whose presence means something.
type Signal struct {
	Selector string `json:"selector,omitzero"`
}

// PasswordPolicy shapes a generated password. What is unset is left to the generator and the form.
type PasswordPolicy struct {
	Length  int     `json:"length,omitzero"`
	Lower   *bool   `json:"lower,omitzero"` // true requires the class; false forbids it
	Upper   *bool   `json:"upper,omitzero"`
	Digits  *bool   `json:"digits,omitzero"`
	Symbols *string `json:"symbols,omitzero"` // one of these is required, and no others; "" forbids symbols
	Rules   string  `json:"rules,omitzero"`   // in the syntax of the passwordrules attribute
}

// A Capture lets agents have a key made and sealed.
type Capture struct {
	ID     string  `json:"id"`
	URL    string  `json:"url"`
	Steps  []Step  `json:"steps,omitempty"`
	Value  Value   `json:"value"`
	Inject *Inject `json:"inject,omitzero"` // never nil after Normalize: the default is "Authorization: Bearer KEY"
}

// Value says where a captured key is: in an attribute if Attr is set, else in the element's value or text.
type Value struct {
	Selector string `json:"selector"`
	Attr     string `json:"attr,omitzero"`
}

// URL returns the login URL, parsed. It is empty for a site that is not valid.
func (s Site) URL() *url.URL {
	u, err := ParseURL(s.LoginURL)
	if err != nil {
		return &url.URL{}
	}
	return u
}

// Resolve reads a whole URL, or a path on the login URL's origin. It does not check the host.
func (s Site) Resolve(ref string) (*url.URL, error) {
	if strings.HasPrefix(ref, "/") && !strings.HasPrefix(ref, "//") {
		ref = Origin(s.URL()) + ref
	}
	return ParseURL(ref)
}

// Secure reports whether the URL's scheme may carry this site's secrets. Under AllowHTTP, whoever dials must still
// check that the name resolves to a private address.
func (s Site) Secure(u *url.URL) bool {
	o := HostOf(u)
	return o.Scheme == "https" || o.Scheme == "http" && (IsLoopback(o.Name) || s.AllowHTTP && !isPublicIP(o.Name))
}

// MayType reports whether a secret may be typed at, or sent to, the URL.
func (s Site) MayType(u *url.URL) bool {
	return (s.Hosts.Match(u) || s.SSOHosts.Match(u)) && s.Secure(u)
}

// Apps returns the hosts whose state the agent gets, before any that a sign-in adds by landing there.
func (s Site) Apps() Hosts {
	if len(s.AppHosts) > 0 {
		return s.AppHosts
	}
	return s.Hosts
}

// AllHosts returns every host on the site's three lists.
func (s Site) AllHosts() Hosts { return s.Hosts.With(s.SSOHosts...).With(s.AppHosts...) }

// Capture returns the capture with that id.
func (s Site) Capture(id string) (Capture, bool) {
	for _, c := range s.Captures {
		if c.ID == id {
			return c, true
		}
	}
	return Capture{}, false
}

// Slots lists the secrets that the site can use: password, totp, and any that its policy names.
func (s Site) Slots() []string {
	slots := []string{SlotPassword, SlotTOTP}
	steps := slices.Clone(s.Steps)
	for _, c := range s.Captures {
		steps = append(steps, c.Steps...)
	}
	for _, step := range steps {
		for _, part := range step.Parts() {
			slots = append(slots, part.Slot)
		}
	}
	for slot := range s.Secrets {
		slots = append(slots, slot)
	}
	if s.Inject != nil {
		slots = append(slots, s.Inject.Slot)
	}
	slices.Sort(slots)
	return slices.DeleteFunc(slices.Compact(slots), func(slot string) bool { return slot == "" || slot == SlotUsername })
}

// Senders returns the addresses and domains that the site's mail may come from. The default is the registrable
// domain of the login URL, or localhost for a site on this machine.
func (s Site) Senders() []string {
	if len(s.Mail.From) > 0 {
		return s.Mail.From
	}
	name := s.URL().Hostname()
	if isIP(name) && IsLoopback(name) {
		return []string{"localhost", name}
	}
	return []string{Registrable(name)}
}

// Recipient returns the address that the site's mail must be for, or "" if the policy does not tell.
func (s Site) Recipient() string {
	switch {
	case s.Mail.To != "":
		return s.Mail.To
	case s.Signup != nil && s.Signup.Email != "":
		return s.Signup.Email
	case isAddress(s.Username):
		return s.Username
	}
	return ""
}

// Account names the account that the site signs in to. Two entries with the same login host and user name share it,
// however either is spelled, so that they share one budget of attempts.
func (s Site) Account() string {
	h := HostOf(s.URL())
	h.Name = strings.TrimPrefix(h.Name, "www.")
	if isIP(h.Name) && IsLoopback(h.Name) {
		h.Name = "localhost"
	}
	return fmt.Sprintf("%s %s", h.authority(), strings.ToLower(strings.TrimSpace(s.Username)))
}

// Version is a hash of the whole policy. It changes whenever the policy does.
func (s Site) Version() string {
	data, _ := json.Marshal(s) // no field of a Site can fail to marshal
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16])
}
