package harness

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestFindSeesThroughEncodings(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secret := rapid.StringMatching(`[ -~é]{10,30}`).Draw(t, "secret")
		before := rapid.StringMatching(`\n{0,5}`).Draw(t, "before")
		form := url.Values{before: {secret}}.Encode()
		quoted, _ := json.Marshal(before + secret)
		for _, carrier := range []string{
			before + secret, form, string(quoted), url.PathEscape(secret), strings.ReplaceAll(form, "%21", "!"),
			base64.StdEncoding.EncodeToString([]byte(before + secret + "\n")),
			base64.RawURLEncoding.EncodeToString([]byte(form)),
		} {
			if Find([]byte(carrier), secret) == "" {
				t.Fatalf("not found in %q", carrier)
			}
		}
		if how := Find([]byte(before+secret[:5]), secret); how != "" {
			t.Fatalf("half of it is found as %s", how)
		}
	})
}
