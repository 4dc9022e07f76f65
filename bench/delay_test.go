//go:build bench

package bench

import (
	"slices"
	"strings"
	"testing"
	"time"

	"usher/test/fixture"
	"usher/test/harness"
)

// TestAnswerDelay measures, on every shape, how long after the site's last response
// the answer comes. Each round has a new site, so nothing learned earlier helps.
func TestAnswerDelay(t *testing.T) {
	u := harness.New(t)
	mailbox := u.AddMailbox()
	bot := u.AddAgent("bot")
	u.Serve()
	for _, shape := range slices.Concat(fixture.Forms, fixture.Sessions, fixture.SSO, fixture.Factors, fixture.Verdicts, fixture.Hostile) {
		t.Run(shape.Name, func(t *testing.T) {
			u, bot := u.With(t), bot.With(t)
			compare(t, comparison{
				name: "Answer after the last response: " + shape.Name, limit: 300 * time.Millisecond, maxRounds: 3,
				usher: func() time.Duration {
					s := shape.Start(t)
					s.SendMailTo(mailbox.SMTPAddr)
					if !strings.HasPrefix(s.LoginURL, s.URL) {
						s.Policy += "app_hosts: [" + s.URL + "]\n" // a host on loopback is closed until it is named
					}
					s.AddTo(u, "app")
					defer u.Run("site", "rm", "app")
					u.Run("agent", "grant", bot.Name, "app")
					time.Sleep(settle)
					got := bot.Direct().Fill("app")
					delay := time.Since(s.LastAnswer())
					if !s.Accepts(got.String()) {
						t.Fatalf("got %s, want %s", got, s.Want)
					}
					return delay
				},
			})
		})
	}
}
