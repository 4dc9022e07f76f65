package apps

import (
	"fmt"
	"net"
	"testing"

	"usher/test/harness"
)

// StartGiteaWithMail runs a Gitea that confirms sign-ups by mail, to a mailbox that usher reads.
func StartGiteaWithMail(t testing.TB, u *harness.Usher) *App {
	t.Helper()
	_, port, _ := net.SplitHostPort(u.AddMailbox().SMTPAddr) // it is a listener's address
	return Gitea.Start(t, "SMTP_PORT="+port)
}

// SignupSite returns the site file under which agents may register on Gitea. The site's
// id is the user's name, and its capture is that followed by "-token".
func (a *App) SignupSite(user string) string {
	return fmt.Sprintf(`id: %[1]s
login_url: %[2]s/user/login
username: %[1]s
mail: {from: [gitea@forge.test], link_path: /user/activate}
signup:
  url: %[2]s/user/sign_up
  email: %[1]s@example.test
captures:
  - id: %[1]s-token
    url: %[2]s/user/settings/applications
    steps:
      - {fill: "#name", value: agent}
      - {click: 'input[value="read:user"]'}
      - {click: "text=Generate Token"}
    value: {selector: .flash-info}
    inject: {header: Authorization, prefix: "token "}
`, user, a.URL)
}
