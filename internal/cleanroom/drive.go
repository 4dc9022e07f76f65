package cleanroom

import (
	"bytes"
	"context"
	"errors"
	"net/url"
	"unicode/utf8"

	"usher/internal/cdp"
	"usher/internal/page"
	"usher/internal/secret"
	"usher/web"
)

// Driver is one person's mouse and keyboard on a paused run's front tab. What they
// put into a password field is withheld from the session, as a stored secret is.
type Driver struct{ takeover *Takeover }

// Drive returns a driver for the run.
func (t *Takeover) Drive() Driver { return Driver{t} }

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
func (d Driver) Point(ctx context.Context, m Mouse) error {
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
func (d Driver) Press(ctx context.Context, chord string) error {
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
func (d Driver) Paste(ctx context.Context, text string) error {
	tab := d.takeover.Page()
	if err := d.withhold(ctx, tab, text, false); err != nil {
		return err
	}
	return tab.Insert(ctx, text)
}

// Back closes a popup, or else goes back a page.
func (d Driver) Back(ctx context.Context) error {
	tab := d.takeover.Page()
	if tab != d.takeover.cell.main {
		return tab.Session.Call(ctx, "Page.close", nil, nil)
	}
	return tab.Session.Call(ctx, "Runtime.evaluate", cdp.Params{"expression": "history.back()"}, nil)
}

// Open loads a web address, such as a link that the site has mailed. A run that
// types secrets refuses, since it may open only what the site's policy names.
func (d Driver) Open(ctx context.Context, address string) error {
	if !d.takeover.byHand {
		return errors.New("only a sign-in by hand can go to another address")
	}
	if u, err := url.Parse(address); err != nil || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New("give a whole address, starting with https://")
	}
	return d.takeover.cell.main.Navigate(ctx, address)
}

var readTyped = "(text, hide) => { self.usherTyped ??= (() => {" + web.Script("typed") + "return usherTyped; })(); return usherTyped.after(text, hide); }"

// withhold notes what the tab's password fields will hold once text is typed. If it fails, nothing may be typed.
func (d Driver) withhold(ctx context.Context, tab *page.Page, text string, maySend bool) error {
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
		told := ""
		if focused {
			told = text
		}
		if err == nil {
			err = document.Call(ctx, readTyped, &values, told, !d.takeover.byHand)
		}
		if err != nil && !errors.Is(err, page.ErrGone) {
			return errors.New("the page is not answering; try again")
		}
		for i, value := range values {
			d.takeover.typed.revise(draftKey{document, i}, value, maySend)
		}
	}
	return nil
}

// draftKey names a password field that a person types into.
type draftKey struct {
	document *page.Document
	field    int
}

// shortestPassword keeps a slip of the finger from being withheld for good.
const shortestPassword = 4

// revise holds a field's value as a draft that the next one replaces, since a password's
// first letters would be found in any cookie. A value that may have been sent is kept.
func (t *typedSecrets) revise(key draftKey, value string, maySend bool) {
	now := secret.New([]byte(value))
	t.mu.Lock()
	old := t.drafts[key]
	if t.drafts == nil {
		t.drafts = map[draftKey]secret.Value{}
	}
	if t.drafts[key] = now; now.IsZero() {
		delete(t.drafts, key)
	}
	t.mu.Unlock()
	old.Use(func(before []byte) {
		// A page may send a field by itself, and then clear it.
		grown := bytes.HasPrefix([]byte(value), before)
		rubbedOut := bytes.HasPrefix(before, []byte(value)) && utf8.RuneCount(before) == utf8.RuneCountInString(value)+1
		if utf8.RuneCount(before) >= shortestPassword && !grown && !rubbedOut {
			t.add(old)
		}
	})
	if maySend && utf8.RuneCountInString(value) >= shortestPassword {
		t.add(now)
	}
}
