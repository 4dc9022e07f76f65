package probe

import (
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/publicsuffix"
	"pgregory.net/rapid"

	"usher/internal/browser"
)

func parse(address string) *url.URL {
	u, err := url.Parse(address)
	if err != nil {
		panic(err)
	}
	return u
}

func TestTheJarAgreesWithTheStandardOne(t *testing.T) {
	address := rapid.Custom(func(t *rapid.T) *url.URL {
		return parse("https://" + rapid.SampledFrom([]string{"example.co.uk", "app.example.co.uk", "badexample.co.uk"}).Draw(t, "host") +
			rapid.SampledFrom([]string{"", "/", "/a", "/a/", "/a/b", "/ab"}).Draw(t, "path"))
	})
	rapid.Check(t, func(t *rapid.T) {
		standard, _ := cookiejar.New(&cookiejar.Options{PublicSuffixList: publicsuffix.List})
		var jar []browser.Cookie
		for range rapid.IntRange(1, 6).Draw(t, "cookies") {
			u := address.Draw(t, "from")
			domain := rapid.SampledFrom([]string{"", "; Domain=example.co.uk", "; Domain=.co.uk", "; Domain=other.test"}).Draw(t, "domain")
			// The standard jar does not tell a host's own cookie from its domain's, so their names differ.
			line := rapid.SampledFrom([]string{"a", "b"}).Draw(t, "name") + strings.Repeat("d", min(1, len(domain))) + "=" +
				rapid.StringMatching(`[a-z]{4}`).Draw(t, "value") + domain +
				rapid.SampledFrom([]string{"", "; Path=/", "; Path=/a", "; Path=x"}).Draw(t, "path") +
				rapid.SampledFrom([]string{"", "; Secure", "; Max-Age=0", "; Max-Age=60", "; Expires=Thu, 01 Jan 1970 00:00:00 GMT"}).Draw(t, "more")
			standard.SetCookies(u, (&http.Response{Header: http.Header{"Set-Cookie": {line}}}).Cookies())
			jar = Apply(jar, setCookies(u, []string{line}, time.Now()))
		}
		u := address.Draw(t, "to")
		u.Scheme = rapid.SampledFrom([]string{"http", "https"}).Draw(t, "scheme")
		var want []string
		for _, c := range standard.Cookies(u) {
			want = append(want, c.String())
		}
		got := strings.FieldsFunc(cookieHeader(jar, u, time.Now()), func(r rune) bool { return r == ';' || r == ' ' })
		if slices.Sort(want); !slices.Equal(slices.Sorted(slices.Values(got)), want) {
			t.Fatalf("sent %v, want %v", got, want)
		}
	})
}

func TestCookiesFollowTheBrowsersFurtherRules(t *testing.T) {
	for line, kept := range map[string]bool{
		`json={"a":"b c"}`:            true,
		"user[id]=1":                  true,
		"__Host-a=1; Secure; Path=/":  true,
		"__Host-a=1; Secure; Path=/x": false,
		"__Secure-a=1":                false,
	} {
		u := parse("https://example.com/x")
		got := cookieHeader(setCookies(u, []string{line}, time.Now()), u, time.Now())
		if pair, _, _ := strings.Cut(line, ";"); kept != (got == pair) {
			t.Errorf("%s: sent %q", line, got)
		}
	}
}

func FuzzSetCookie(f *testing.F) {
	f.Add("a=b; Domain=.example.com; Path=/; Max-Age=1")
	f.Fuzz(func(t *testing.T, line string) {
		jar := setCookies(parse("https://app.example.com/"), []string{line}, time.Now())
		if sent := cookieHeader(jar, parse("https://elsewhere.com/"), time.Now()); sent != "" {
			t.Fatalf("another site is sent %q", sent)
		}
	})
}
