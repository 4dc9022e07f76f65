package gate

import (
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"usher/internal/scope"
)

// Whatever a later Chromium nests them in, the fields that carry cookies are found.
func TestWithholdAtAnyDepth(t *testing.T) {
	carriers := []string{
		`"headers":{"cOOKIe":"a=SECRET; b=1","Accept":"KEPT"}`,
		`"requestHeaders":[{"name":"Cookie","value":"SECRET"},{"name":"Accept","value":"KEPT"}]`,
		`"responseHeaders":[{"name":"set-cookie","value":"a=SECRET;httponly"},{"name":"Set-Cookie","value":"b=KEPT"}]`,
		`"headers":{"Set-Cookie":"a=SECRET; HttpOnly\nb=KEPT\nc=SECRET; HTTPONLY"},"headersText":"Set-Cookie: a=SECRET"`,
		`"requestHeadersText":"COOKIE: a=SECRET","url":"KEPT"`,
		`"rawCookieLine":"a=SECRET","text":"KEPT \ud800"`,
		`"blockedCookies":[{"cookieLine":"SECRET"},{"cookieLine":"SECRET","cookie":{"httpOnly":true}},{"cookie":{"value":"KEPT"}}]`,
		`"exemptedCookies":[{"cookie":{"value":"SECRET","httpOnly":true}},{"cookie":{"value":"KEPT"}}]`,
		`"associatedCookies":[{"cookie":{"name":"a","value":"SECRET","httpOnly":true}},{"cookie":{"name":"b","value":"KEPT"}}],"headers":{"Cookie":"a=SECRET; b=KEPT"}`,
	}
	wrappers := []string{`{"response":_}`, `{"n":1,"list":[2,_,"x"]}`, `{"k":"K","nested":_,"z":null}`}
	rapid.Check(t, func(t *rapid.T) {
		event := "{" + rapid.SampledFrom(carriers).Draw(t, "carrier") + "}"
		for _, wrapper := range rapid.SliceOfN(rapid.SampledFrom(wrappers), 0, 4).Draw(t, "wrappers") {
			event = strings.Replace(wrapper, "_", event, 1)
		}
		if got := withhold([]byte(event), scope.Grants{}); !json.Valid(got) || strings.Contains(string(got), "SECRET") || !strings.Contains(string(got), "KEPT") {
			t.Fatalf("%s became %s", event, got)
		}
	})
}

func FuzzMentionsCookies(f *testing.F) {
	for _, seed := range []string{"cookie", "COOKIE", "kkkkcooKie", "cooki", "ookie", "k", "xcookiex", "cook cookie"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		lower := []byte(text)
		for i, b := range lower {
			if b >= 'A' && b <= 'Z' {
				lower[i] += 'a' - 'A'
			}
		}
		if got := mentionsCookies([]byte(text)); got != strings.Contains(string(lower), "cookie") {
			t.Fatalf("%q: got %v", text, got)
		}
	})
}
