//go:build bench

package bench

import (
	"fmt"
	"testing"

	"usher/test/apps"
	"usher/test/harness"
)

func TestRealApps(t *testing.T) {
	for _, kind := range []apps.Kind{apps.Gitea, apps.Django, apps.NodeRED} {
		t.Run(kind.Name, func(t *testing.T) {
			app, u := kind.Start(t), harness.New(t)
			u.Apply(fmt.Sprintf("id: app\nlogin_url: %s\nusername: %s\n%s", app.LoginURL, app.User, manyAttempts))
			u.SetSecret("app", "password", apps.Password)
			bot := u.AddAgent("bot", "app")
			u.Serve()
			l := login{app.LoginURL, app.User, apps.Password, map[string]string{
				"user": app.Form[0], "password": app.Form[1], "submit": app.Form[2], "signedIn": app.Selector,
			}}
			most := 0
			if kind.Name == apps.NodeRED.Name {
				most = 3 // agent-browser waits 12 s for a navigation that never comes
			}
			compare(t, comparison{
				name: "Verified sign-in, " + kind.Name, rest: settle, maxRounds: most,
				usher: firstSignIn(u, bot.Direct(), "app"),
				peers: []peer{
					{name: "Playwright, new page", run: startScript(t, "bench/signin.mjs", nil).side("signIn", l)},
					{name: "agent-browser `auth login` (no check)", run: startAgentBrowser(t).authLogin(l), ratio: 1},
				},
			})
		})
	}
}
