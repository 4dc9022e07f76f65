package session

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"usher/internal/probe"
)

func TestAnEchoedKeyIsMaskedWhereverItFalls(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		key := rapid.StringMatching(`[A-Za-z0-9+/=&_-]{20,60}`).Draw(t, "key")
		before := rapid.StringMatching(`[a-z :]{0,9}`).Draw(t, "before")
		quoted, _ := json.Marshal(before + key)
		for _, echo := range []string{before + key, url.QueryEscape(before + key), string(quoted), base64.StdEncoding.EncodeToString([]byte(before + key))} {
			got := reveal(&probe.Response{Header: http.Header{"X-Echo": {echo}, "Set-Cookie": {"a=b"}}, Body: []byte(echo)}, &url.URL{}, maskKey(key))
			if !strings.Contains(string(got.Body), masked) || !strings.Contains(got.Header.Get("X-Echo"), masked) || got.Header.Get("Set-Cookie") != "" {
				t.Fatalf("%s became %s, %v", echo, got.Body, got.Header)
			}
		}
	})
}
