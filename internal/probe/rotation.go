package probe

import (
	"regexp"
	"strings"

	"usher/internal/page"
)

var (
	refreshName = regexp.MustCompile(`(?i)refresh[^\t]*$`)
	// These change with use and hold no session.
	passingName = regexp.MustCompile(`(?i)csrf|xsrf|forgery|verification|flash|message|route|affinity|balanc|sticky|last|time|visit|trace|nonce|redirect`)
)

// longestHandle tells a key to a row on the server from a signed record that holds
// the session itself. Sites rewrite the latter all the time, and old copies still work.
const longestHandle = 100

const hiddenCookie = "HttpOnly\t"

func credentials(state *page.State) map[string]string {
	held := values(state)
	for _, c := range state.Cookies {
		if c.HTTPOnly && len(c.Value) >= shortestToken {
			held[hiddenCookie+c.Name] = c.Value
		}
	}
	return held
}

// HasRefreshToken reports whether a state holds what most sites that have one will rotate.
func HasRefreshToken(state page.State) bool {
	for place := range credentials(&state) {
		if refreshName.MatchString(place) {
			return true
		}
	}
	return false
}

// Rotated reports whether using a session replaced one of its tokens.
func Rotated(before, after page.State) bool {
	now := credentials(&after)
	for place, old := range credentials(&before) {
		if now[place] == "" || now[place] == old || passingName.MatchString(place) {
			continue
		}
		handle := strings.HasPrefix(place, hiddenCookie) && len(old) <= longestHandle
		if handle || refreshName.MatchString(place) {
			return true
		}
	}
	return false
}
