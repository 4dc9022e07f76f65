package site

import (
	"testing"
	"unicode/utf8"
)

// A chord that is accepted means the same in its usual spelling.
func FuzzKey(f *testing.F) {
	for _, chord := range []string{"Enter", "ctrl+SHIFT+a", "Control++", "space", "é", "\xff"} {
		f.Add(chord)
	}
	f.Fuzz(func(t *testing.T, chord string) {
		key, err := ParseKey(chord)
		if err != nil {
			return
		}
		if again, err := ParseKey(key.String()); err != nil || again != key || !utf8.ValidString(key.Name) {
			t.Fatalf("%q is %+v, and then %+v, %v", chord, key, again, err)
		}
	})
}
