package probe

import (
	"regexp"
	"strings"

	"usher/internal/page"
)

var (
	refreshName = regexp.MustCompile(`(?i)refresh[^\t]*$`)
	sessionName = regexp.MustCompile(`(?i)(sess|sid|auth|token|refresh|\brt\b)[^\t]*$`)
	forgeryName = regexp.MustCompile(`(?i)csrf|xsrf|forgery|verification`)
)

// longestHandle tells a key to a row on the server from a signed record that holds
// the session itself. Sites rewrite the latter all the time, and old copies still work.
const longestHandle = 100

func credentials(state *page.State) map[string]string {
	held := values(state)
	for _, c := range state.Cookies {
		if c.HTTPOnly && len(c.Value) >= shortestToken {
			held["cookie\t"+c.Name] = c.Value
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
		if now[place] == "" || now[place] == old || forgeryName.MatchString(place) {
			continue
		}
		handle := strings.HasPrefix(place, "cookie\t") && sessionName.MatchString(place) && len(old) <= longestHandle
		if handle || refreshName.MatchString(place) {
			return true
		}
	}
	return false
}
