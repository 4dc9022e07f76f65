package probe

import (
	"encoding/base64"
	"net/http"
	"testing"

	"usher/internal/browser"
	"usher/internal/page"
	"usher/internal/site"
)

func TestOnlyARealDifferenceIsEvidence(t *testing.T) {
	s := &site.Site{ID: "app", LoginURL: "https://example.com/enter", Username: "ada"}
	if err := s.Normalize(); err != nil {
		t.Fatal(err)
	}
	answer := func(status int, text string) Answer {
		header := http.Header{"Content-Type": {"text/html"}, "Location": {text}}
		return Summarise(parse("https://example.com/home"), &Response{Status: status, Header: header, Body: []byte(text)}, s.Username)
	}
	const form = `<input name=p type="password">`
	for name, c := range map[string]struct {
		with, without Answer
		want          bool
	}{
		"sent to the login page":          {answer(200, "Hello"), answer(302, "/enter?next=/home"), true},
		"refused":                         {answer(200, "{}"), answer(401, ""), true},
		"shown the form":                  {answer(200, "Hello"), answer(200, form), true},
		"offered a way out":               {answer(200, `<a href="/user/logout">`+form), answer(200, "Welcome"), true},
		"greeted":                         {answer(200, "Hello, Ada!"), answer(200, "Hello, Canada!"), true},
		"sent on from the login page":     {answer(302, "/home"), answer(200, form), true},
		"only a token differs":            {answer(200, "csrf 123"), answer(200, "csrf 456"), false},
		"only a language redirect":        {answer(200, "Hello"), answer(302, "/en/home"), false},
		"still shown the form":            {answer(200, "ada "+form), answer(302, "/enter"), false},
		"only a bot check differs":        {answer(200, "Welcome"), answer(403, "Just a moment..."), false},
		"the site is failing":             {answer(200, "Welcome"), answer(502, ""), false},
		"a style sheet names a password":  {answer(200, `input[type="password"]{}`), answer(302, "/enter"), true},
		"an error page with a 200 either": {answer(200, "Sorry"), answer(200, "Sorry"), false},
	} {
		if differ(s, c.with, c.without) != c.want {
			t.Errorf("%s: want %v for %+v and %+v", name, c.want, c.with, c.without)
		}
	}
}

func TestATokenGoesOnlyWhereTheAppSentIt(t *testing.T) {
	state := func(token string) *page.State {
		return &page.State{Origins: []page.OriginState{{Origin: "https://example.com", Local: page.Items{"auth": `{"access":"` + token + `"}`}}}}
	}
	tokens := FindTokens(parse("https://example.com/me"), map[string]string{"Authorization": "Bearer first-long-token", "Accept": "*/*"}, state("first-long-token"))
	for address, want := range map[string]string{"https://example.com/x": "Bearer second-long-token", "https://api.example.com/x": ""} {
		r := &Request{URL: parse(address), Header: http.Header{}}
		if Authorise(r, tokens, state("second-long-token")); r.Header.Get("Authorization") != want {
			t.Errorf("%s got %v", address, r.Header)
		}
	}
}

func TestATokenIsFoundInsideBase64(t *testing.T) {
	for name, store := range map[string]func(string) string{
		"alone": func(token string) string { return base64.StdEncoding.EncodeToString([]byte(token)) },
		"in JSON, with a prefix": func(token string) string {
			return "base64-" + base64.RawURLEncoding.EncodeToString([]byte(`{"access_token":"`+token+`"}`))
		},
	} {
		state := func(token string) *page.State {
			return &page.State{Origins: []page.OriginState{{Origin: "https://example.com", Local: page.Items{"auth": store(token)}}}}
		}
		r := &Request{URL: parse("https://example.com/me"), Header: http.Header{}}
		tokens := FindTokens(r.URL, map[string]string{"Authorization": "Bearer first-long-token???"}, state("first-long-token???"))
		if Authorise(r, tokens, state("second-long-token>>>")); r.Header.Get("Authorization") != "Bearer second-long-token>>>" {
			t.Errorf("%s: got %v", name, r.Header)
		}
	}
}

func TestRotationIsToldFromRewriting(t *testing.T) {
	for name, c := range map[string]struct {
		cookie string
		length int
		want   bool
	}{
		"a session's handle":    {"acme", 32, true},
		"a refresh token":       {"refresh_token", 400, true},
		"a self-contained one":  {"_app_session", 400, false},
		"a token against CSRF":  {"csrf_token", 32, false},
		"a load balancer's own": {"route", 32, false},
	} {
		state := func(letter byte) page.State {
			value := make([]byte, c.length)
			for i := range value {
				value[i] = letter
			}
			return page.State{Cookies: []browser.Cookie{{Name: c.cookie, Value: string(value), HTTPOnly: true}}}
		}
		if Rotated(state('a'), state('b')) != c.want || Rotated(state('a'), state('a')) {
			t.Errorf("%s: want %v", name, c.want)
		}
	}
}
