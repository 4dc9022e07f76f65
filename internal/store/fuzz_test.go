package store

import (
	"strings"
	"testing"
)

// However a password is written into the URL, it reaches neither an error nor a name that errors quote.
func FuzzURL(f *testing.F) {
	for _, odd := range []string{"", "@", "/", "?", "#", "%40", ":1/"} {
		f.Add(odd)
	}
	f.Fuzz(func(t *testing.T, odd string) {
		config, err := parseURL("postgres://ada:hunter" + odd + "hunter@db.invalid/usher")
		if err != nil && strings.Contains(err.Error(), "hunter") || err == nil && config.User+config.Host+config.Database != "adadb.invalidusher" {
			t.Fatalf("with %q in the password: %v, %v", odd, config, err)
		}
	})
}
