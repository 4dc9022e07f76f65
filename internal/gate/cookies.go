package gate

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"slices"
	"strings"

	"usher/internal/browser"
	"usher/internal/scope"
)

// withholdCookies filters a result that lists cookies.
func withholdCookies(cmd *command) error {
	cmd.onResult = func(result jsontext.Value) jsontext.Value {
		grants := cmd.in.CookieGrants()
		cookies := keep(parseObject(result).get("cookies"), func(cookie jsontext.Value) bool {
			var c browser.Cookie
			return json.Unmarshal(cookie, &c, lenient) == nil && grants.MayRead(c)
		})
		return object{{[]byte("cookies"), cookies}}.encode()
	}
	return nil
}

// withholdHeaders filters a result that has headers in it.
func withholdHeaders(cmd *command) error {
	cmd.onResult = func(result jsontext.Value) jsontext.Value { return withhold(result, cmd.in.CookieGrants()) }
	return nil
}

// withhold takes HttpOnly cookies out of an event or result. It goes by the names
// of fields at any depth, so a new event that reuses a type is covered. It never
// looks for a value: that would let an agent test guesses.
func withhold(value jsontext.Value, grants scope.Grants) jsontext.Value {
	if kind := value.Kind(); kind != '{' && kind != '[' || !mentionsCookies(value) {
		return value
	}
	if value.Kind() == '[' {
		all := elements(value)
		for i, element := range all {
			all[i] = withhold(element, grants)
		}
		return encode(all)
	}
	fields := parseObject(value)
	sent := sentCookies(fields.get("associatedCookies"), grants)
	var kept object
	for _, field := range fields {
		switch string(field.name) {
		case "headersText", "requestHeadersText", "rawCookieLine":
			continue
		case "headers", "requestHeaders", "responseHeaders":
			field.value = withholdInHeaders(field.value, sent)
		case "associatedCookies", "blockedCookies", "exemptedCookies":
			field.value = keep(field.value, func(entry jsontext.Value) bool {
				_, ok := readable(entry, grants)
				return ok
			})
		default:
			field.value = withhold(field.value, grants)
		}
		kept = append(kept, field)
	}
	return kept.encode()
}

// mentionsCookies lets most events pass unparsed.
func mentionsCookies(data []byte) bool {
	for _, k := range []byte("kK") {
		for at := 3; at < len(data)-2; at++ {
			next := bytes.IndexByte(data[at:len(data)-2], k)
			if next < 0 {
				break
			}
			if at += next; bytes.EqualFold(data[at-3:at+3], []byte("cookie")) {
				return true
			}
		}
	}
	return false
}

// cookieEntry is an element of the lists that say why a cookie was or was not used.
type cookieEntry struct {
	Cookie  *browser.Cookie `json:"cookie"`
	Blocked []string        `json:"blockedReasons"`
}

// readable reports false for a line that Chromium could not parse, too.
func readable(value jsontext.Value, grants scope.Grants) (entry cookieEntry, ok bool) {
	err := json.Unmarshal(value, &entry, lenient)
	return entry, err == nil && entry.Cookie != nil && grants.MayRead(*entry.Cookie)
}

// sentCookies rebuilds a request's Cookie header from those that may be read.
func sentCookies(associated jsontext.Value, grants scope.Grants) string {
	var pairs []string
	for _, value := range elements(associated) {
		if entry, ok := readable(value, grants); ok && len(entry.Blocked) == 0 {
			pairs = append(pairs, strings.TrimPrefix(entry.Cookie.Name+"="+entry.Cookie.Value, "="))
		}
	}
	return strings.Join(pairs, "; ")
}

// withholdInHeaders takes both of the protocol's forms: an object, or a list of names and values.
func withholdInHeaders(headers jsontext.Value, sent string) jsontext.Value {
	if headers.Kind() == '[' {
		var kept []header
		for _, value := range elements(headers) {
			var h header
			if json.Unmarshal(value, &h, lenient) == nil && h.withhold(sent) {
				kept = append(kept, h)
			}
		}
		return encode(kept)
	}
	var kept object
	for _, field := range parseObject(headers) {
		h := header{Name: string(field.name)}
		if json.Unmarshal(field.value, &h.Value, lenient) == nil && h.withhold(sent) {
			kept = append(kept, member{field.name, encode(h.Value)})
		}
	}
	return kept.encode()
}

type header struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// withhold edits the header, and reports whether anything is left of it. A Cookie
// header does not say which of its pairs are HttpOnly, so it is replaced whole.
func (h *header) withhold(sent string) bool {
	switch strings.ToLower(h.Name) {
	case "cookie":
		h.Value = sent
	case "set-cookie", "set-cookie2":
		lines := strings.Split(h.Value, "\n")
		h.Value = strings.Join(slices.DeleteFunc(lines, func(line string) bool { return strings.Contains(strings.ToLower(line), "httponly") }), "\n")
	default:
		return true
	}
	return h.Value != ""
}
