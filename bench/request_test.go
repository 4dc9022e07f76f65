//go:build bench

package bench

import (
	"io"
	"net/http"
	"testing"
	"time"

	"usher/test/fixture"
)

func TestHTTPRequest(t *testing.T) {
	_, s, bot := servePlain(t)
	client := s.Client()
	direct, err := http.NewRequest(http.MethodGet, s.URL+"/api/me", nil)
	check(t, err)
	direct.AddCookie(s.NewSession(fixture.User))
	compare(t, comparison{
		name: "`http_request`, signed in", repeat: 100,
		usher: func() time.Duration {
			return timed(func() {
				if got := bot.Get("app", "/api/me"); got.HTTPStatus != http.StatusOK {
					t.Fatalf("got %s", got.Raw)
				}
			})
		},
		peers: []peer{{name: "The same request, direct", plus: 2 * time.Millisecond, run: func() time.Duration {
			return timed(func() {
				resp, err := client.Do(direct)
				check(t, err)
				defer resp.Body.Close()
				if _, err := io.ReadAll(resp.Body); err != nil || resp.StatusCode != http.StatusOK {
					t.Fatalf("got %s, %v", resp.Status, err)
				}
			})
		}}},
	})
}
