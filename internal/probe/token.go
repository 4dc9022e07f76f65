package probe

import (
	"encoding/base64"
	"encoding/json/v2"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"usher/internal/page"
	"usher/internal/site"
)

// Token is a header that the app's own script fills from its storage or a cookie.
type Token struct {
	Origin string `json:"origin"` // the only one that is sent it
	Header string `json:"header"`
	Prefix string `json:"prefix,omitzero"`
	Source string `json:"source"` // where in a state the value is
}

// shortestToken keeps a language or a version from being taken for one.
const shortestToken = 12

// values lists a state's strings by where they are, looking inside those that are JSON or base64.
func values(state *page.State) map[string]string {
	found := map[string]string{}
	var add func(place string, value any)
	add = func(place string, value any) {
		switch v := value.(type) {
		case string:
			var inner any
			if v != "" && strings.Contains(`{["`, v[:1]) && json.Unmarshal([]byte(v), &inner) == nil {
				add(place, inner)
			} else if len(v) >= shortestToken && len(v) < 16<<10 {
				found[place] = v
				if plain := unbase64(v); plain != "" {
					add(place+"\tbase64", plain)
				}
			}
		case map[string]any:
			for key, inner := range v {
				add(place+"\t"+key, inner)
			}
		case []any:
			for i, inner := range v {
				add(fmt.Sprint(place, "\t", i), inner)
			}
		}
	}
	for _, c := range state.Cookies {
		if plain, err := url.PathUnescape(c.Value); err == nil && !c.HTTPOnly {
			add("cookie\t"+c.Name, plain)
		}
	}
	for _, origin := range state.Origins {
		var whole any
		if text, err := json.Marshal(origin); err == nil && json.Unmarshal(text, &whole) == nil {
			add(origin.Origin, whole)
		}
		delete(found, origin.Origin+"\torigin")
	}
	return found
}

var toRawStandard = strings.NewReplacer("-", "+", "_", "/", "=", "")

// unbase64 returns the text that s encodes in either alphabet, or "". Supabase's clients add the prefix.
func unbase64(s string) string {
	s = toRawStandard.Replace(strings.TrimPrefix(s, "base64-"))
	if plain, err := base64.RawStdEncoding.DecodeString(s); err == nil && utf8.Valid(plain) {
		return string(plain)
	}
	return ""
}

// FindTokens returns the headers of a request to u whose values end in something from the state.
func FindTokens(u *url.URL, headers map[string]string, state *page.State) []Token {
	var tokens []Token
	var held map[string]string
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		if !tokenHeader.MatchString(name) {
			continue
		}
		if held == nil {
			held = values(state)
		}
		for _, place := range slices.Sorted(maps.Keys(held)) {
			if prefix, ok := strings.CutSuffix(headers[name], held[place]); ok && len(prefix) < shortestToken {
				tokens = append(tokens, Token{site.Origin(u), name, prefix, place})
				break
			}
		}
	}
	return tokens
}

var tokenHeader = regexp.MustCompile(`(?i)auth|token|session|jwt|key|csrf|xsrf`)

// Authorise gives a request the headers that the app's own script would.
func Authorise(r *Request, tokens []Token, state *page.State) {
	if len(tokens) == 0 {
		return
	}
	held := values(state)
	for _, token := range tokens {
		if value := held[token.Source]; value != "" && token.Origin == site.Origin(r.URL) {
			r.Header.Set(token.Header, token.Prefix+value)
		}
	}
}
