package hands

import (
	"regexp"
	"testing"
)

// What is typed as an address is refused, or begins with a scheme that the proxy carries or that fetches nothing.
func FuzzAddress(f *testing.F) {
	for _, typed := range []string{"example.com/a", " localhost:3000", "FILE:80", "view-source:https://a.example", "about:blank#a", "[::1]:80"} {
		f.Add(typed)
	}
	harmless := regexp.MustCompile(`^(?i:https?:|data:|blob:(https?:|null/)|about:blank($|[#?]))`)
	f.Fuzz(func(t *testing.T, typed string) {
		address, err := parseAddress(typed)
		if err != nil {
			return
		}
		if again, _ := parseAddress(address); !harmless.MatchString(address) || again != address {
			t.Fatalf("%q opens %q, which opens %q", typed, address, again)
		}
	})
}
