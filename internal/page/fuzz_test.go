package page

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"regexp"
	"testing"
	"unicode/utf8"

	"usher/internal/site"
)

// A chord is understood or refused before anything is sent, and no spelling of a paste is understood.
// What a site's press step may say is known here.
func FuzzChord(f *testing.F) {
	for _, chord := range []string{"Enter", "Control++", "ctrl+Shift+KeyV", "Shift+Insert", "+", "Digit1", "a+b"} {
		f.Add(chord)
	}
	paste := regexp.MustCompile(`(?i)^(.*\+)?((control|ctrl|cmd|meta|controlormeta)\+(.*\+)?(key)?v|shift\+(.*\+)?insert)(\+[^+]+)*$`)
	ended, end := context.WithCancel(f.Context())
	end()
	f.Fuzz(func(t *testing.T, chord string) {
		err := new(Page).Press(ended, chord)
		if site.CheckKey(chord) == nil && errors.Is(err, ErrUnknownKey) {
			t.Fatalf("a site may press %q: %v", chord, err)
		}
		if understood := errors.Is(err, context.Canceled); understood && paste.MatchString(chord) || !understood && utf8.RuneCountInString(chord) == 1 {
			t.Fatalf("%q: %v", chord, err)
		}
	})
}

// An event stays JSON when its lone surrogates are packed, and loses none of them.
func FuzzPackSurrogates(f *testing.F) {
	f.Add(`a\ud800\\ud800\ud83d\udd11\udb80\udc00`)
	f.Fuzz(func(t *testing.T, escaped string) {
		body := []byte(`"` + escaped + `"`)
		var before, after string
		if !utf8.Valid(body) || json.Unmarshal(body, &before, jsontext.AllowInvalidUTF8(true)) != nil {
			return
		}
		if err := json.Unmarshal(packSurrogates(body), &after); err != nil || utf8.RuneCountInString(after) < utf8.RuneCountInString(before) {
			t.Fatalf("%s is packed as %q: %v", body, after, err)
		}
	})
}
