package site

import (
	"errors"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

var (
	keyNames = []string{
		"Space", "Enter", "Tab", "Escape", "Backspace", "Delete", "ArrowUp", "ArrowDown", "ArrowLeft", "ArrowRight",
		"Home", "End", "PageUp", "PageDown",
	}
	keyAliases   = []string{"esc", "return"}
	keyModifiers = []string{"alt", "ctrl", "control", "meta", "cmd", "shift"}

	errKey = errors.New("must be one character, " + strings.Join(keyNames, ", ") + ", or a chord such as Control+a")
)

// CheckKey checks the argument of a press step: a key, after any modifiers joined with "+".
func CheckKey(chord string) error {
	for {
		modifier, rest, _ := strings.Cut(chord, "+")
		if !slices.Contains(keyModifiers, strings.ToLower(modifier)) {
			break
		}
		chord = rest
	}
	r, size := utf8.DecodeRuneInString(chord)
	character := size == len(chord) && r != utf8.RuneError && unicode.IsPrint(r)
	same := func(name string) bool { return strings.ToLower(name) == strings.ToLower(chord) } //nolint:staticcheck // EqualFold would take "Eſc", which the keyboard does not.
	if character || slices.ContainsFunc(keyNames, same) || slices.ContainsFunc(keyAliases, same) {
		return nil
	}
	return errKey
}
