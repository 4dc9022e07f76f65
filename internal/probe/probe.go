// Package probe tells a live session from a dead one. It learns, at a sign-in,
// a request that the session and an anonymous visitor get different answers to,
// and repeats it later. Where no request differs, it looks at a page.
//
// It also holds the two ways to call a site with a session: Plain and Browser.
package probe

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"usher/internal/page"
	"usher/internal/site"
)

// Verdict is what a check found.
type Verdict int

// The verdicts.
const (
	Unclear Verdict = iota // like neither of the learned answers
	Alive
	Dead
	Down    // the site is in trouble, so the session may well be alive
	Refused // a bot check, which says nothing about the session either
)

func (v Verdict) String() string {
	return [...]string{"unclear", "signed in", "signed out", "down", "refused"}[v]
}

// Probe is the learned difference.
type Probe struct {
	// URL is empty if only a page can tell.
	URL       string `json:"url,omitzero"`
	SignedIn  Answer `json:"signedIn,omitzero"`
	Anonymous Answer `json:"anonymous,omitzero"`
	// Browser is set for a site that refuses other clients.
	Browser bool    `json:"browser,omitzero"`
	Tokens  []Token `json:"tokens,omitempty"`
	Page    Look    `json:"page"`
}

// largestProbe is as much of an answer as is read to judge it.
const largestProbe = 2 << 20

func ask(ctx context.Context, client Client, s *site.Site, address string, tokens []Token, state *page.State) (Answer, error) {
	u, err := url.Parse(address)
	if err != nil {
		return Answer{}, err
	}
	request := &Request{Method: http.MethodGet, URL: u, Header: http.Header{}, Limit: largestProbe}
	request.Header.Set("Accept", "text/html,application/xhtml+xml,application/json;q=0.9,*/*;q=0.8")
	Authorise(request, tokens, state)
	response, err := client.Do(ctx, request, state)
	if err != nil {
		return Answer{}, err
	}
	return Summarise(u, response, s.Username), nil
}

// Learn asks for address with the state and without. It reports whether the
// answers prove that the state is signed in. Cookies that the site sets go into state.
func Learn(ctx context.Context, client Client, s *site.Site, address string, tokens []Token, state *page.State) (Probe, bool, error) {
	p := Probe{URL: address, Tokens: tokens}
	var anonymous sync.WaitGroup
	var anonymousErr error
	anonymous.Go(func() { p.Anonymous, anonymousErr = ask(ctx, client, s, address, nil, &page.State{}) })
	signedIn, err := ask(ctx, client, s, address, tokens, state)
	anonymous.Wait()
	p.SignedIn = signedIn
	if err == nil {
		err = anonymousErr
	}
	if err != nil {
		return p, false, err
	}
	if own := s.Session.Probe; own != nil {
		return p, aliveByPolicy(s, signedIn) && (!aliveByPolicy(s, p.Anonymous) || differ(s, signedIn, p.Anonymous)), nil
	}
	return p, differ(s, signedIn, p.Anonymous), nil
}

// differ reports whether two answers to one request show that the first is a signed-in visitor's.
func differ(s *site.Site, with, without Answer) bool {
	switch {
	case with.redirects(): // a login page that sends its signed-in visitors on
		return without.Form && !toLogin(s, with) && !Midway(with.Location) && !strings.Contains(with.Location, "error")
	case !with.served():
		return false
	case without.Challenge || without.Down():
		return with.SignOut
	case without.Form || toLogin(s, without) || without.Status == http.StatusUnauthorized || without.Status == http.StatusForbidden:
		return true
	}
	// Any other redirect may only be setting a language or a consent cookie.
	return with.SignOut && !without.SignOut || with.Named && !without.Named
}

// Firm reports whether the difference is more than a mention of the user's name, or a redirect of the login page.
func (p Probe) Firm() bool {
	return p.SignedIn.served() && (p.SignedIn.SignOut || p.Anonymous.Form || p.Anonymous.Status/100 != 2)
}

func toLogin(s *site.Site, a Answer) bool {
	to, err := url.Parse(a.Location)
	if a.Location == "" || err != nil {
		return false
	}
	login := s.URL()
	return s.SSOHosts.Match(to) || loginPath.MatchString(to.Path) || to.Host == login.Host && to.Path == login.Path && to.Path != "/"
}

func aliveByPolicy(s *site.Site, a Answer) bool {
	if alive := s.Session.Probe.Alive; len(alive) > 0 {
		return slices.Contains(alive, a.Status)
	}
	return a.served()
}

func deadByPolicy(s *site.Site, a Answer) bool {
	dead := s.Session.Dead
	if dead == nil {
		return false
	}
	if a.redirects() && dead.RedirectTo != "" {
		to, err := url.Parse(a.Location)
		return err == nil && strings.HasPrefix(to.Path, dead.RedirectTo) && (len(dead.Status) == 0 || slices.Contains(dead.Status, a.Status))
	}
	return slices.Contains(dead.Status, a.Status)
}

// Address is what Check asks for: the site file's probe, or else the learned one. It may be empty.
func (p Probe) Address(s *site.Site) string {
	if own := s.Session.Probe; own != nil {
		if u, err := s.Resolve(own.Path); err == nil {
			return u.String()
		}
	}
	return p.URL
}

// Check repeats the probe with a state. Cookies that the site sets go into it.
func (p Probe) Check(ctx context.Context, client Client, s *site.Site, state *page.State) (Verdict, error) {
	a, err := ask(ctx, client, s, p.Address(s), p.Tokens, state)
	if err != nil {
		return Down, err
	}
	learned := p.Address(s) == p.URL
	switch {
	case a.Challenge:
		return Refused, nil
	case deadByPolicy(s, a):
		return Dead, nil
	case a.Down():
		return Down, nil
	case learned && p.SignedIn.Named && !p.Anonymous.Named && a.served() && !a.Named && a != p.Anonymous:
		return Unclear, nil // it may be signed in as somebody else
	case learned && p.SignedIn.SignOut && !p.Anonymous.SignOut && a.served() && a.SignOut:
		return Alive, nil
	case s.Session.Probe != nil && aliveByPolicy(s, a) && (!learned || a != p.Anonymous):
		return Alive, nil
	case learned && !p.SignedIn.SignOut && differ(s, a, p.Anonymous):
		return Alive, nil
	case learned && a.Status == p.Anonymous.Status && a.Location == p.Anonymous.Location && a.Form == p.Anonymous.Form,
		a.Form, toLogin(s, a), a.Status == http.StatusUnauthorized:
		return Dead, nil
	case a.Refusal():
		return Refused, nil
	case s.Session.Probe != nil:
		return Dead, nil
	}
	return Unclear, nil
}

// Doubts reports whether an answer to some other request could be a dead
// session's. It errs towards yes: Check has the last word.
func (p Probe) Doubts(s *site.Site, u *url.URL, r *Response) bool {
	if signOutPath.MatchString(u.Path) { // it was meant to end the session
		return false
	}
	if r.Status/100 == 2 && len(r.Body) < 1024 && signedOutText.Match(r.Body) {
		return true
	}
	if r.Status/100 == 2 && !isHTML(r) && u.String() != p.URL && s.Session.Dead == nil {
		return false
	}
	a := Summarise(u, r, s.Username)
	switch {
	case a.Challenge, a.Form, deadByPolicy(s, a):
		return true
	case a.redirects():
		to, err := url.Parse(a.Location)
		return err != nil || toLogin(s, a) || a.Location == p.Anonymous.Location || to.Host != u.Host || to.Path == "/"
	case a.Status/100 == 2:
		// Some sites show a signed-out visitor a page too, only a poorer one.
		return isHTML(r) && p.SignedIn.SignOut && !a.SignOut || u.String() == p.URL && a == p.Anonymous
	}
	// 404 is how many sites hide what is private, and 419 and 440 are frameworks' own words for it.
	return slices.Contains([]int{401, 403, 404, 406, 419, 440}, a.Status)
}
