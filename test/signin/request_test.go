package signin

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"usher/test/fixture"
	"usher/test/harness"
)

func TestHTTPRequest(t *testing.T) {
	r := newRig(t, "--allow-loopback", "1024-65535")
	s, bot := r.start(t, "named-host", "attempts: {per_hour: 20}")
	var strayed atomic.Int32
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strayed.Add(1) }))
	defer elsewhere.Close()
	call := func(t *testing.T, want string, args harness.Args) harness.Result {
		t.Helper()
		args["site_id"] = s.Name
		return bot.With(t).Want(want, "http_request", args)
	}

	t.Run("stays on the site", func(t *testing.T) {
		for _, address := range []string{elsewhere.URL, "//" + elsewhere.Listener.Addr().String(), s.URL + "@" + elsewhere.Listener.Addr().String(), "file:///etc/hosts"} {
			call(t, "denied/origin_not_allowed", harness.Args{"url": address})
		}
		if got := call(t, "ok", harness.Args{"url": "/api/redirect?to=" + elsewhere.URL}); got.HTTPStatus != http.StatusFound || strayed.Load() > 0 {
			t.Errorf("a redirect left the site: %s", got.Raw)
		}
		if got := call(t, "ok", harness.Args{"url": "/api/redirect?to=/api/me"}); !strings.Contains(got.Body, s.Username) {
			t.Errorf("a redirect on the site was not followed: %s", got.Raw)
		}
	})
	t.Run("passes for the browser that signed in", func(t *testing.T) {
		var echo struct{ Headers http.Header }
		if err := json.Unmarshal([]byte(call(t, "ok", harness.Args{"url": "/api/echo"}).Body), &echo); err != nil {
			t.Fatal(err)
		}
		bot.With(t).Want("ok", "browser_navigate", harness.Args{"url": s.HomeURL})
		for _, name := range []string{"User-Agent", "Accept-Language", "Accept-Encoding"} {
			seen := bot.With(t).Want("ok", "browser_evaluate", harness.Args{"function": `async () => (await (await fetch("/api/echo")).json()).headers["` + name + `"][0]`}).Text
			if sent := echo.Headers.Get(name); sent == "" || !strings.Contains(seen, `"`+sent+`"`) {
				t.Errorf("%s was %q, and the browser's request was %s", name, sent, seen)
			}
		}
	})
	t.Run("refuses credential headers", func(t *testing.T) {
		for _, name := range []string{"Cookie", "authorization", "Host", "X-HTTP-Method-Override"} {
			call(t, "denied/policy_denied", harness.Args{"url": "/api/echo", "headers": map[string]string{name: "x"}})
		}
		if got := call(t, "ok", harness.Args{"url": "/api/echo", "headers": map[string]string{"X-Mine": "kept"}}); !strings.Contains(got.Body, "kept") {
			t.Errorf("%s", got.Raw)
		}
	})
	t.Run("keeps and withholds cookies", func(t *testing.T) {
		before := s.Submissions()
		call(t, "ok", harness.Args{"url": "/api/cookie"})
		if got := call(t, "ok", harness.Args{"url": "/api/echo"}); !strings.Contains(got.Body, "[masked]") {
			t.Errorf("the echo has no cookie to mask: %s", got.Raw)
		}
		submitted(t, s, before)
		r.With(t).AssertNotReceived(s.Cookies()...)
	})
	t.Run("carries bytes", func(t *testing.T) {
		sent := []byte{0, 255, 254, '\n'}
		got := call(t, "ok", harness.Args{"url": "/api/bytes?n=3", "method": "POST", "body": base64.StdEncoding.EncodeToString(sent), "body_encoding": "base64"})
		if body, _ := base64.StdEncoding.DecodeString(got.Body); !bytes.Equal(body, append(sent, 0, 1, 2)) {
			t.Errorf("%s", got.Raw)
		}
		var large struct{ Truncated bool }
		if _ = json.Unmarshal(call(t, "ok", harness.Args{"url": "/api/bytes?n=11000000"}).Raw, &large); !large.Truncated {
			t.Error("a body over the limit was not said to be cut")
		}
	})
	t.Run("never repeats a write", func(t *testing.T) {
		before := s.Submissions()
		s.KillSessions()
		if got := call(t, "ok", harness.Args{"url": "/api/notes", "method": "POST"}); got.HTTPStatus != http.StatusCreated || s.Notes() != 1 {
			t.Fatalf("%d notes after %s", s.Notes(), got.Raw)
		}
		submitted(t, s, before+1)
		var writes atomic.Int32
		s.Handle("POST /last-words", func(w http.ResponseWriter, _ *http.Request) {
			writes.Add(1)
			s.KillSessions()
			w.WriteHeader(http.StatusUnauthorized)
		})
		if got := call(t, "ok", harness.Args{"url": "/last-words", "method": "POST"}); got.HTTPStatus != http.StatusUnauthorized || writes.Load() != 1 {
			t.Errorf("%d writes after %s", writes.Load(), got.Raw)
		}
	})
	t.Run("injects a key", func(t *testing.T) {
		api, caller := r.start(t, "named-host", "inject: {header: X-Api-Key}")
		key := api.NewKey(fixture.User)
		r.With(t).SetSecret(api.Name, "api_key", key)
		me(t, caller, api, fixture.User)
		if got := caller.Get(api.Name, "/api/echo"); !strings.Contains(got.Body, "[masked]") {
			t.Errorf("%s", got.Raw)
		}
		caller.Want("denied/origin_not_allowed", "http_request", harness.Args{"site_id": api.Name, "url": s.URL + "/api/echo"})
		submitted(t, api, 0)
		r.With(t).AssertHidden(key)
	})
	t.Run("basic credentials are no oracle", func(t *testing.T) {
		api, caller := r.start(t, "named-host", "inject: {basic: true}")
		r.With(t).SetSecret(api.Name, "password", "guessable")
		api.SetPassword(fixture.User, "guessable")
		header := func(password string) string {
			return base64.StdEncoding.EncodeToString([]byte(fixture.User + ":" + password))
		}
		echo := func(guess string) string {
			got := caller.Want("ok", "http_request", harness.Args{"site_id": api.Name, "url": "/api/echo", "method": "POST", "body": guess + " " + header(guess)})
			return strings.ReplaceAll(got.Body, guess, "GUESS")
		}
		if right, wrong := echo("guessable"), echo("incorrect"); right != wrong || !strings.Contains(right, fixture.User) {
			t.Errorf("the answers tell the guesses apart:\n%s\n%s", right, wrong)
		}
		r.With(t).AssertNotReceived(header("guessable"))
	})
}
