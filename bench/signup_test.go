//go:build bench

package bench

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"usher/test/apps"
	"usher/test/harness"
)

// TestSignUp registers a new Gitea account each round. The mail's own delay, over
// loopback, is left in.
func TestSignUp(t *testing.T) {
	u := harness.New(t)
	app := apps.StartGiteaWithMail(t, u)
	u.Serve()
	var signUp, signIn, capture, call, whole samples
	for round, counts := range schedule(7) {
		user := fmt.Sprint("user", round)
		u.Apply(app.SignupSite(user))
		bot := u.AddAgent(user, user, user+"-token").Direct()
		time.Sleep(settle)
		a := timed(func() { bot.Want("registered", "begin_credential_registration", harness.Args{"site_id": user}) })
		b := fill(bot, user)
		c := timed(func() { bot.Want("captured", "begin_credential_capture", harness.Args{"site_id": user + "-token"}) })
		d := timed(func() {
			if got := bot.Get(user+"-token", "/api/v1/user"); got.HTTPStatus != http.StatusOK {
				t.Fatalf("the API answered %s", got.Raw)
			}
		})
		u.Run("agent", "rm", user)
		if counts {
			signUp, signIn, capture, call = append(signUp, a), append(signIn, b), append(capture, c), append(call, d)
			whole = append(whole, a+b+c+d)
		}
	}
	reportTimes("Gitea: sign up, confirm by mail and sign in", signUp, 0)
	reportTimes("Gitea: `request_fill` after that", signIn, 0)
	reportTimes("Gitea: capture a token", capture, 0)
	reportTimes("Gitea: call the API with it", call, 0)
	reportTimes("Gitea: from no account to an API answer", whole, 2*time.Second)
}
