package probe

import (
	"bytes"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Answer is what matters in a response for telling a signed-in visitor from an
// anonymous one. It leaves out what differs on every visit, such as CSRF tokens.
type Answer struct {
	Status    int    `json:"status"`
	Location  string `json:"location,omitzero"` // of a redirect, without its query
	Form      bool   `json:"form,omitzero"`     // it has a password field and no way to sign out
	SignOut   bool   `json:"signOut,omitzero"`
	Named     bool   `json:"named,omitzero"` // it mentions the user
	Challenge bool   `json:"challenge,omitzero"`
}

var (
	signOutTarget = regexp.MustCompile(`(?i)(?:href|action|url|onclick)\s*=\s*["']?[^\s<>]*(?:log|sign)[-_]?(?:out|off)|>\s*(?:log|sign) ?(?:out|off)\s*<`)
	signOutPath   = regexp.MustCompile(`(?i)(log|sign)[-_]?(out|off)`)
	// What an API, or a page that redirects by script, says with a 200.
	signedOutText = regexp.MustCompile(`(?i)not.?(logged|signed|auth)|unauth|log.?in|sign.?in|expired|"(user|authenticated)"\s*:\s*(null|false)`)
	loginPath     = regexp.MustCompile(`(?i)log[-_]?[io]n|sign[-_]?[io]n|/(?:o?auth2?|authorize|authenticate|sso|saml|oidc|session/new)\b`)
	botCheck      = regexp.MustCompile(`(?i)just a moment|checking your browser|verify(?:ing)? (?:that )?you are (?:a )?human|are you a (?:ro)?bot|` +
		`enable javascript and cookies|unusual traffic|cf-chl|_Incapsula_Resource|captcha-delivery`)
)

var midway = regexp.MustCompile(`(?i)([/_-](2fa|mfa|otp|totp|two.?(factor|step)|webauthn)|/(challenge|push|verif(y|ication)))($|[/_-]|\.(php|aspx?|html?)$)`)

// Midway reports whether an address looks like that of a page between a password and a session.
func Midway(address string) bool { return midway.MatchString(address) }

// longestCheck is the size above which a page is the site's own, whatever it says.
const longestCheck = 32 << 10

// Summarise reads a response to a request for u.
func Summarise(u *url.URL, r *Response, username string) Answer {
	a := Answer{Status: r.Status}
	if to, err := u.Parse(r.Header.Get("Location")); err == nil && a.redirects() {
		a.Location = (&url.URL{Scheme: to.Scheme, Host: to.Host, Path: to.Path}).String()
		return a
	}
	text := bytes.ToLower(r.Body)
	a.SignOut = near(text, "out", signOutTarget) || near(text, "off", signOutTarget)
	a.Form = !a.SignOut && hasPasswordField(text)
	a.Named = Mentions(string(text), username)
	a.Challenge = r.Header.Get("Cf-Mitigated") != "" || r.Header.Get("X-Amzn-Waf-Action") != "" ||
		!a.SignOut && !a.Form && len(text) < longestCheck && isHTML(r) && botCheck.Match(text)
	return a
}

func isHTML(r *Response) bool { return strings.Contains(r.Header.Get("Content-Type"), "html") }

// near matches a pattern only around a word that it needs, which is far quicker than matching a whole page.
func near(text []byte, word string, pattern *regexp.Regexp) bool {
	for at := 0; ; at += len(word) {
		next := bytes.Index(text[at:], []byte(word))
		if next < 0 {
			return false
		}
		at += next
		before := bytes.TrimRight(text[max(0, at-5):at], " -_")
		signs := bytes.HasSuffix(before, []byte("log")) || bytes.HasSuffix(before, []byte("sign"))
		if signs && pattern.Match(text[max(0, at-200):min(len(text), at+80)]) {
			return true
		}
	}
}

func hasPasswordField(lower []byte) bool {
	// The space tells an attribute from a selector in a style sheet or script.
	return slices.ContainsFunc([]string{` type="password"`, ` type='password'`, ` type=password`, "\ttype=\"password\"", "\ntype=\"password\""},
		func(attribute string) bool { return bytes.Contains(lower, []byte(attribute)) })
}

// Mentions reports whether text has the user's name as a word of its own, in any case.
func Mentions(text, username string) bool {
	text, username = strings.ToLower(text), strings.ToLower(username)
	inWord := func(r rune, _ int) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	for username != "" {
		before, after, found := strings.Cut(text, username)
		if !found {
			break
		}
		if !inWord(utf8.DecodeLastRuneInString(before)) && !inWord(utf8.DecodeRuneInString(after)) {
			return true
		}
		text = after
	}
	return false
}

func (a Answer) redirects() bool { return a.Status/100 == 3 && a.Status != http.StatusNotModified }

func (a Answer) served() bool { return a.Status/100 == 2 && !a.Form && !a.Challenge }

// Down reports an answer that says nothing about the session, because the site is in trouble.
func (a Answer) Down() bool {
	return !a.Challenge && (a.Status >= 500 || a.Status == http.StatusTooManyRequests)
}

// Refusal reports an answer that a site may give to any client that is not a browser.
func (a Answer) Refusal() bool {
	return a.Challenge || a.Status == http.StatusForbidden || a.Status == http.StatusNotAcceptable
}
