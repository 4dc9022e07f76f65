package session

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"usher/internal/browser"
	"usher/internal/outcome"
	"usher/internal/probe"
)

const masked = "[masked]"

// mask hides something that a site may echo.
type mask func([]byte) []byte

// reveal is an answer as the agent may see it.
func reveal(answer *probe.Response, at *url.URL, masks []mask) Response {
	hide := func(text []byte) []byte {
		for _, m := range masks {
			text = m(text)
		}
		return text
	}
	header := http.Header{}
	for name, values := range answer.Header {
		if lower := []byte(strings.ToLower(name)); !bytes.Equal(hide(lower), lower) {
			continue
		}
		for _, value := range values {
			header.Add(name, string(hide([]byte(value))))
		}
	}
	header.Del("Set-Cookie")
	header.Del("Set-Cookie2")
	body := hide(answer.Body)
	if answer.Cut { // the cut may fall inside something that would have been masked
		body = body[:max(0, len(body)-64<<10)]
	}
	return Response{outcome.Outcome{URL: string(hide([]byte(at.String())))}, answer.Status, header, body, answer.Cut}
}

// spellings are the ways in which a site may repeat a value.
func spellings(value string) []string {
	quoted, _ := json.Marshal(value) // a string always marshals
	inJSON := string(quoted[1 : len(quoted)-1])
	all := []string{
		value, strings.ToLower(value), url.QueryEscape(value), url.PathEscape(value), html.EscapeString(value), hex.EncodeToString([]byte(value)),
		inJSON, strings.ReplaceAll(inJSON, "/", `\/`), strings.Trim(fmt.Sprintf("%+q", value), `"`),
	}
	// Inside longer base64 it may start at any of three offsets, and its ends mix with its neighbours.
	for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		for skip := range min(3, len(value)) {
			if whole := (len(value) - skip) / 3 * 3; whole >= 6 {
				all = append(all, encoding.EncodeToString([]byte(value[skip:skip+whole])))
			}
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func maskKey(key string) []mask {
	all := spellings(key)
	return []mask{func(text []byte) []byte {
		for _, spelling := range all {
			if bytes.Contains(text, []byte(spelling)) {
				text = bytes.ReplaceAll(text, []byte(spelling), []byte(masked))
			}
		}
		return text
	}}
}

// unguessable is the length from which a cookie's value is taken for a token and not a setting.
const unguessable = 16

func maskCookies(cookies []browser.Cookie) []mask {
	var masks []mask
	for _, c := range cookies {
		if c.HTTPOnly && len(c.Value) >= unguessable {
			masks = append(masks, maskKey(c.Value)...)
			if decoded, err := url.QueryUnescape(c.Value); err == nil && decoded != c.Value {
				masks = append(masks, maskKey(decoded)...)
			}
		}
	}
	return masks
}

// maskBasic hides HTTP Basic credentials. A password can be guessed, and a mask
// that fell only on the right guess would confirm it. So the header is found by
// its shape and the user's name, and the password is left where the agent wrote it.
func maskBasic(username, password string, r Request) []mask {
	named := []byte(username + ":")
	start := base64.StdEncoding.EncodeToString(named[:len(named)/3*3])
	shape := `(?i:basic)(?: |%20|\+)[\w+/\\%=]{8,}`
	if start != "" {
		shape += "|" + regexp.QuoteMeta(start) + `[\w+/\\%=]{4,}`
	}
	header := regexp.MustCompile(shape)
	masks := []mask{func(text []byte) []byte {
		return header.ReplaceAllFunc(text, func(found []byte) []byte {
			if start != "" && !bytes.Contains(found, []byte(start)) {
				return found // only the word "basic"
			}
			return []byte(masked)
		})
	}}
	written := fmt.Appendln(slices.Clone(r.body), r.url, r.header)
	if bytes.Equal(maskKey(password)[0](written), written) {
		masks = append(masks, maskKey(password)...)
	}
	return masks
}
