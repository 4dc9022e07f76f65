//go:build apps

package apps

import (
	"strings"
	"sync"
	"testing"

	"usher/test/harness"
)

func wantFill(bot *harness.Agent, site, want string) {
	bot.Want(want, "request_fill", harness.Args{"binding_id": site})
}

// wantPrivatePage has stock Playwright call request_fill and read the signed-in page.
func wantPrivatePage(t *testing.T, bot *harness.Agent, site string, app *App) {
	t.Helper()
	if seen := bot.Visit(site, app.URL+app.Private, app.Selector); !strings.Contains(seen.Text, app.Proof) {
		t.Errorf("%s lacks %q:\n%s", seen.URL, app.Proof, seen.Text)
	}
}

func wantSubmissions(t *testing.T, app *App, password string, want int) {
	t.Helper()
	if got := app.Submissions(password); got != want {
		t.Errorf("%s was sent %q %d times, want %d", app.Name, password, got, want)
	}
}

func TestSignInWithNoSelectors(t *testing.T) {
	for _, kind := range All {
		t.Run(kind.Name, func(t *testing.T) {
			app, u := kind.Start(t), harness.New(t)
			u.AddSite("app", app.LoginURL, app.User, WrongPassword)
			bot, second := u.AddAgent("bot", "app"), u.AddAgent("second", "app")
			u.Serve()

			wantFill(bot, "app", "rejected/wrong_credentials")
			wantFill(second, "app", "rejected/wrong_credentials")
			wantSubmissions(t, app, WrongPassword, 1)

			u.SetSecret("app", "password", Password)
			wantPrivatePage(t, bot, "app", app)
			u.AssertHidden(Password, WrongPassword)

			// The session outlives usher and its browsers, and serves another agent.
			u.Restart()
			wantPrivatePage(t, second, "app", app)
			wantSubmissions(t, app, Password, 1)
			u.Stop()
			u.AssertHidden(Password, WrongPassword)
		})
	}
}

func TestSessionsComeBack(t *testing.T) {
	for _, kind := range []Kind{Gitea, Django} {
		t.Run(kind.Name, func(t *testing.T) {
			app, u := kind.Start(t), harness.New(t)
			u.AddSite("app", app.LoginURL, app.User, Password)
			var bots []*harness.Agent
			for _, name := range []string{"a", "b", "c", "d", "e"} {
				bots = append(bots, u.AddAgent(name, "app"))
			}
			u.Serve()
			read := func(bot *harness.Agent) {
				got, err := bot.Try("http_request", harness.Args{"site_id": "app", "url": app.Private})
				if err != nil || got.HTTPStatus != 200 || !strings.Contains(got.Body, app.Proof) {
					t.Errorf("http_request = %.300s, %v", got.Raw, err)
				}
			}
			fiftyAtOnce := func(call func(*harness.Agent)) {
				var calls sync.WaitGroup
				for i := range 50 {
					calls.Go(func() { call(bots[i%len(bots)]) })
				}
				calls.Wait()
			}

			fiftyAtOnce(func(bot *harness.Agent) {
				if got, err := bot.Try("request_fill", harness.Args{"binding_id": "app"}); got.String() != "filled" {
					t.Errorf("request_fill = %s, %v", got.Raw, err)
				}
			})
			read(bots[0])
			wantSubmissions(t, app, Password, 1)

			app.KillSessions()
			read(bots[0])
			wantSubmissions(t, app, Password, 2)

			app.KillSessions()
			fiftyAtOnce(read)
			wantSubmissions(t, app, Password, 3)

			wantPrivatePage(t, bots[4], "app", app)
			wantSubmissions(t, app, Password, 3)
			u.AssertHidden(Password)
		})
	}
}
