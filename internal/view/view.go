// Package view reports what a tab shows, as far as signing in is concerned: its
// forms, its ways on, its complaints and its challenges, in every frame. It
// touches nothing. The judging is done by the page script, in web/page.
package view

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"usher/internal/page"
	"usher/web"
)

// Script is what a page.Page needs as its Options.Script for Of to work.
var Script = web.Script("dom", "words", "phrases", "boxes", "buttons", "groups", "detect", "notices", "signs", "changes", "look")

// Hints tell the page script what to look for.
type Hints struct {
	Username  string   `json:"username"`
	Providers []string `json:"providers"` // host names of identity providers
	Selectors []string `json:"selectors"` // each is reported in Frame.Matches if it can be seen
	Passkey   bool     `json:"passkey"`
	Consent   bool     `json:"consent"` // look for a banner even beside a form
	TOTP      bool     `json:"totp"`    // usher can give an authenticator app's code
}

// The challenges that a page can put up.
const (
	Captcha        = "captcha"
	DeviceApproval = "device_approval"
	Interstitial   = "interstitial"
	Blocked        = "blocked"
)

// Alert is a complaint on the page. Kind is empty if its words are not known.
type Alert struct {
	Text string `json:"text"`
	Kind string `json:"kind"` // wrong, locked, throttled, password_rule, taken, down or blocked
}

// Control is something to press.
type Control struct {
	Ref      int    `json:"ref"`
	Label    string `json:"label"`
	Disabled bool   `json:"disabled"`
	Checked  bool   `json:"checked"`
	SSO      bool   `json:"sso"`   // it leads to an identity provider
	Plain    bool   `json:"plain"` // it says "sign in", where others only may lead there
}

// Frame is one document.
type Frame struct {
	Document *page.Document  `json:"-"`
	State    page.FrameState `json:"-"`

	Origin     string           `json:"origin"`
	Ancestors  []string         `json:"ancestors"`
	Forms      []Form           `json:"forms"`
	Matches    map[string]Field `json:"matches"`
	Text       string           `json:"text"` // its beginning
	Alerts     []Alert          `json:"alerts"`
	Challenge  string           `json:"challenge"`
	SignOut    bool             `json:"signOut"`
	Busy       bool             `json:"busy"`
	Consent    *Control         `json:"consent"`
	Passkey    *Control         `json:"passkey"`
	Openers    []Control        `json:"openers"`
	Proceed    *Control         `json:"proceed"`
	CodeSource string           `json:"codeSource"` // totp, email, sms or empty
	Gate       bool             `json:"gate"`       // it is little but a question, such as for a new password
	MailSent   bool             `json:"mailSent"`
}

// Tab is a page at one moment. Frames[0] is its main frame.
type Tab struct {
	Page   *page.Page
	Frames []*Frame
}

// stuckFrame is how long a subframe, such as a busy advertisement, may hold a look up.
const stuckFrame = 2 * time.Second

// Of looks at a tab, and arms its Changed for the next change in any frame. It
// returns page.ErrGone while the main frame is between documents.
func Of(ctx context.Context, p *page.Page, hints Hints) (*Tab, error) {
	top, err := look(ctx, p.Main(), hints)
	if err != nil {
		return nil, err
	}
	tab := &Tab{Page: p, Frames: []*Frame{top}}
	for _, f := range p.Frames()[1:] {
		limited, cancel := context.WithTimeout(ctx, stuckFrame)
		if seen, err := look(limited, f, hints); err == nil {
			tab.Frames = append(tab.Frames, seen)
		}
		cancel()
	}
	if !top.Document.Live() {
		return nil, page.ErrGone
	}
	return tab, context.Cause(ctx)
}

func look(ctx context.Context, f *page.Frame, hints Hints) (*Frame, error) {
	document := f.Current()
	if document == nil {
		return nil, page.ErrGone
	}
	state := f.State()
	once := func() (*Frame, error) {
		seen := &Frame{Document: document, State: state}
		return seen, document.Call(ctx, "hints => usherLook.look(hints)", seen, hints)
	}
	if !state.Parsed || state.Failed {
		document.Prepare() // while the page waits for its own files
		return &Frame{Document: document, State: state}, nil
	}
	seen, err := once()
	if err != nil || seen.SignOut || slices.ContainsFunc(seen.Forms, func(f Form) bool { return f.Has(Password) }) {
		return seen, err
	}
	// Closed shadow roots are dear to find, so they are sought only when nothing else explains the page.
	found, err := document.AdoptClosedRoots(ctx)
	if errors.Is(err, page.ErrGone) {
		return nil, err
	}
	if found == 0 {
		return seen, nil
	}
	return once()
}

// Top is the main frame.
func (t *Tab) Top() *Frame { return t.Frames[0] }

// Find returns the first frame for which has is true, or nil.
func (t *Tab) Find(has func(*Frame) bool) *Frame {
	if at := slices.IndexFunc(t.Frames, has); at >= 0 {
		return t.Frames[at]
	}
	return nil
}

// SignOut reports whether any frame offers to sign out.
func (t *Tab) SignOut() bool { return t.Find(func(f *Frame) bool { return f.SignOut }) != nil }

// Busy reports whether any frame shows that it is working.
func (t *Tab) Busy() bool { return t.Find(func(f *Frame) bool { return f.Busy }) != nil }

// Challenge returns the first that any frame puts up.
func (t *Tab) Challenge() string {
	if f := t.Find(func(f *Frame) bool { return f.Challenge != "" }); f != nil {
		return f.Challenge
	}
	return ""
}

// Brief reports whether the tab says so little that what it says is its whole purpose.
func (t *Tab) Brief() bool { return len(t.Text()) < 400 }

// Alerts returns those of every frame.
func (t *Tab) Alerts() []Alert {
	var all []Alert
	for _, f := range t.Frames {
		all = append(all, f.Alerts...)
	}
	return all
}

// Text joins what the frames say.
func (t *Tab) Text() string {
	texts := make([]string, len(t.Frames))
	for i, f := range t.Frames {
		texts[i] = f.Text
	}
	return strings.TrimSpace(strings.Join(texts, " "))
}

// Asks reports whether the tab wants a user name, a password or a code. Beside a
// way to sign out, a lone box for an address is taken for something else.
func (t *Tab) Asks() bool {
	return t.Find(func(f *Frame) bool {
		form := f.Form(Login)
		return form != nil && (form.Has(Password) || form.Has(Code) || !t.SignOut())
	}) != nil
}

// Invites reports whether the tab offers a way to sign in and none to sign out.
func (t *Tab) Invites() bool {
	return !t.SignOut() && slices.ContainsFunc(t.Top().Openers, func(c Control) bool { return c.Plain })
}

// Waiting reports whether the tab is still to get something that may change it.
// A request older than patience is taken for a long poll.
func (t *Tab) Waiting(patience time.Duration) bool {
	now := t.Page.Main().State()
	if !t.Top().State.Parsed || now.Navigating || now.Loader != t.Top().State.Loader {
		return true
	}
	return slices.ContainsFunc(t.Page.InFlight(), func(r page.Request) bool {
		// The page's own script is never a long poll, and a large one is slow.
		own := r.Type == "Script" && strings.HasPrefix(r.URL, t.Top().Origin+"/")
		return own && time.Since(r.Started) < 5*patience || !r.Polls && time.Since(r.Started) < patience
	})
}
