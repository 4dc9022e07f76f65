package secret_test

import (
	"strings"
	"testing"

	"usher/internal/secret"
)

// What an editor adds around a secret is cut, and nothing else.
func FuzzRead(f *testing.F) {
	f.Add(" a\n")
	f.Add("\ufeff\r")
	f.Fuzz(func(t *testing.T, text string) {
		file := "\ufeff" + text + "\r\n"
		got, err := secret.Read(strings.NewReader(file))
		if fits := len(file) <= secret.MaxSize; fits != (err == nil) || fits && !got.Equal(secret.New([]byte(text))) {
			t.Fatalf("%q was changed: %v", text, err)
		}
	})
}
