package cleanroom

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"unicode/utf8"

	"usher/internal/cdp"
	"usher/internal/page"
	"usher/internal/secret"
	"usher/web"
)

// Driver is one person's mouse and keyboard on a paused run's front tab. What they
// put into a password field is withheld from the session, as a stored secret is.
// It is not safe for concurrent use.
type Driver struct {
	takeover *Takeover
	drafts   map[draftKey]draft
}

type draftKey struct {
	document *page.Document
	field    int
}

// draft is a field's value so far. The next replaces it, since a password's
// first letters would be found in any cookie.
type draft struct {
	value secret.Value
	long  bool // enough to be a password
	final bool // it may have been sent, or is a secret that the run knew already
}

const shortestPassword = 4

// Drive returns a driver for the run.
func (t *Takeover) Drive() *Driver { return &Driver{t, map[draftKey]draft{}} }

// Mouse is an event as Input.dispatchMouseEvent takes it.
type Mouse struct {
	Type      string  `json:"type"`
	X         float64 `json:"x"`
	Y         float64 `json:"y"`
	Buttons   int     `json:"buttons"`
	Clicks    int     `json:"clickCount"`
	Modifiers int     `json:"modifiers"`
	DeltaX    float64 `json:"deltaX"`
	DeltaY    float64 `json:"deltaY"`
}

// Point moves the mouse, or works its wheel or its left button. The middle one would paste what another run selected.
func (d *Driver) Point(ctx context.Context, m Mouse) error {
	tab, button := d.takeover.Page(), "none"
	clicks := m.Type == "mousePressed" || m.Type == "mouseReleased"
	if m.Buttons &= 1; clicks || m.Buttons != 0 {
		button = "left"
	}
	if clicks {
		if err := d.withhold(ctx, tab, "", true); err != nil {
			return err
		}
	}
	// Chromium answers a move only with its next frame, and keeps the order without being waited for.
	sent := tab.Session.Start("Input.dispatchMouseEvent", struct {
		Mouse
		Button string `json:"button"`
	}{m, button})
	if !clicks {
		return nil
	}
	return cdp.WaitAll(ctx, sent)
}

// Press sends a key or a chord; see [page.Page.Press].
func (d *Driver) Press(ctx context.Context, chord string) error {
	tab, text := d.takeover.Page(), ""
	if utf8.RuneCountInString(chord) == 1 {
		text = chord
	}
	if err := d.withhold(ctx, tab, text, chord == "Enter" || chord == "Tab"); err != nil {
		return err
	}
	return tab.Press(ctx, chord)
}

// Paste puts text in place of the selection.
func (d *Driver) Paste(ctx context.Context, text string) error {
	tab := d.takeover.Page()
	if err := d.withhold(ctx, tab, text, false); err != nil {
		return err
	}
	return tab.Insert(ctx, text)
}

// Back closes a popup, or else goes back a page.
func (d *Driver) Back(ctx context.Context) error {
	tab := d.takeover.Page()
	if tab != d.takeover.cell.main {
		return tab.Session.Call(ctx, "Page.close", nil, nil)
	}
	return tab.Session.Call(ctx, "Runtime.evaluate", cdp.Params{"expression": "history.back()"}, nil)
}

// Open loads a web address, such as a link that the site has mailed. It ends on a session only at the site's own hosts.
func (d *Driver) Open(ctx context.Context, address string) error {
	if u, err := url.Parse(address); err != nil || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New("give a whole address, starting with https://")
	}
	return d.takeover.cell.main.Navigate(ctx, address)
}

var readTyped = fmt.Sprintf("text => { self.usherTyped ??= (() => { %s return usherTyped; })(); return usherTyped.after(text); }", web.Script("typed"))

// withhold notes what the tab's password fields will hold once text is typed. If it fails, nothing may be typed.
func (d *Driver) withhold(ctx context.Context, tab *page.Page, text string, maySend bool) error {
	for _, f := range tab.Frames() {
		document := f.Current()
		if document == nil {
			continue
		}
		// Only the frame that has the focus is told the text.
		var focused bool
		var values []string
		var err error
		if text != "" {
			err = document.Call(ctx, "() => usherDom.active() instanceof HTMLInputElement && document.hasFocus()", &focused)
		}
		if err == nil && focused {
			err = document.Call(ctx, readTyped, &values, text)
		} else if err == nil {
			err = document.Call(ctx, readTyped, &values, "")
		}
		if err != nil && !errors.Is(err, page.ErrGone) {
			return errors.New("the page is not answering; try again")
		}
		for i, value := range values {
			d.revise(draftKey{document, i}, value, maySend)
		}
	}
	return nil
}

func (d *Driver) revise(key draftKey, value string, maySend bool) {
	typed := d.takeover.typed
	now := draft{value: secret.New([]byte(value)), long: utf8.RuneCountInString(value) >= shortestPassword}
	old := d.drafts[key]
	typed.mu.Lock()
	defer typed.mu.Unlock()
	// A field that is suddenly empty may have been sent by the page itself.
	if !old.final && (value != "" || !old.long) {
		typed.all = slices.DeleteFunc(typed.all, old.value.Equal)
	}
	known := slices.ContainsFunc(typed.all, now.value.Equal)
	if !known && value != "" {
		typed.all = append(typed.all, now.value)
	}
	now.final = known || maySend && now.long
	d.drafts[key] = now
}
