package probe

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"time"

	"usher/internal/page"
	"usher/internal/site"
	"usher/internal/view"
)

// Look is how a page appears to a signed-in visitor, for sites that draw it by script.
type Look struct {
	URL     string `json:"url"`
	SignOut bool   `json:"signOut,omitzero"`
	Named   bool   `json:"named,omitzero"`
	Text    string `json:"text,omitzero"` // its beginning
}

// LookOf records a tab that shows address.
func LookOf(address string, tab *view.Tab, username string) Look {
	text := tab.Text()
	return Look{address, tab.SignOut(), Mentions(text, username), strings.ToValidUTF8(text[:min(len(text), 600)], "")}
}

// Resembles reports whether two pages share most of their words.
func (l Look) Resembles(other Look) bool {
	words := map[string]int{}
	for bit, text := range []string{l.Text, other.Text} {
		for word := range strings.FieldsSeq(text) {
			words[word] |= 1 << bit
		}
	}
	shared := 0
	for _, in := range words {
		if in == 3 {
			shared++
		}
	}
	return shared*10 >= len(words)*6
}

const (
	// LongPoll is the age at which a request is no longer waited for.
	LongPoll = 2 * time.Second
	// Grace is how long a page gets to act on the last answer that it had.
	Grace = 200 * time.Millisecond
	// lateDraw is how long a page that shows neither look may still be drawing itself.
	lateDraw     = 3 * time.Second
	longestVisit = 20 * time.Second
	// LookAgain catches changes that no event reports, such as inside an unseen shadow root.
	LookAgain = 250 * time.Millisecond
)

// Visit loads the page in a tab that has view.Script, and says whether it shows a
// signed-in visitor.
func (l Look) Visit(ctx context.Context, p *page.Page, s *site.Site, hosts site.Hosts) (Verdict, error) {
	if err := p.Navigate(ctx, l.URL); err != nil {
		return Down, err
	}
	began := time.Now()
	steady, since, text := Unclear, began, ""
	for {
		changed := p.Changed()
		tab, err := view.Of(ctx, p, view.Hints{})
		if err != nil && (!errors.Is(err, page.ErrGone) || p.Closed()) {
			return Down, err
		}
		wait := LookAgain
		if err == nil {
			seen := LookOf(l.URL, tab, s.Username)
			verdict, certain := l.judge(tab, seen, hosts)
			if verdict != steady || tab.Waiting(LongPoll) || verdict == Unclear && seen.Text != text {
				steady, since = verdict, time.Now()
			}
			text = seen.Text
			limit := Grace
			if verdict == Unclear || verdict == Refused {
				limit = lateDraw
			}
			if certain || time.Since(since) >= limit || time.Since(began) > longestVisit {
				return verdict, nil
			}
			wait = min(wait, limit-time.Since(since))
		}
		select {
		case <-changed:
		case <-time.After(wait):
		case <-ctx.Done():
			return Down, context.Cause(ctx)
		}
	}
}

func (l Look) judge(tab *view.Tab, seen Look, hosts site.Hosts) (verdict Verdict, certain bool) {
	top := tab.Top()
	at, err := url.Parse(top.State.URL)
	idle := !tab.Waiting(LongPoll)
	switch {
	case err != nil || !hosts.Match(at): // sent to sign in elsewhere
		return Dead, false
	case top.State.Failed:
		return Down, false
	case tab.Asks():
		return Dead, false
	case tab.Challenge() != "":
		return Refused, false
	case l.SignOut && seen.SignOut, !l.SignOut && l.Named && seen.Named && !tab.Invites():
		// A shell may draw these before it knows, so they settle it only beside the same words.
		return Alive, idle && l.Resembles(seen)
	case tab.Invites():
		return Dead, false
	case !l.SignOut && !l.Named && seen.Text != "" && l.Resembles(seen):
		return Alive, false
	}
	return Unclear, false
}
