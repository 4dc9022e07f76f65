package people_test

import (
	"bufio"
	"context"
	"net/http"
	"os"
	"strings"
	"testing"

	"usher/test/harness"
)

// TestPortal takes a team through the portal in a real browser, with npm's oidc-provider.
func TestPortal(t *testing.T) {
	t.Parallel()
	const secret = "the client's secret"
	u := harness.New(t)
	root := addPerson(t, u, "root", "--admin")
	provider := harness.NodeCommand(context.Background(), t, "test/node/people/provider.mjs", map[string]string{"callback": u.URL + "/oidc/callback", "secret": secret})
	provider.Stderr = os.Stderr
	stdout, err := provider.StdoutPipe()
	check(t, err)
	check(t, harness.Start(provider))
	t.Cleanup(func() {
		_ = provider.Process.Kill()
		_ = provider.Wait() // it was killed
	})
	issuer, err := bufio.NewReader(stdout).ReadString('\n')
	check(t, err)
	u.Serve("--public-url", u.URL, "--oidc-issuer", strings.TrimSpace(issuer), "--oidc-client-id", "usher", "--oidc-secret-file", u.File("secret", secret+"\r\n"))

	harness.Node(t, "test/node/people/team.mjs", map[string]any{"portal": u.URL, "password": root.password(), "secrets": []string{secret, root.password()}}, nil)

	if log := u.Run("audit", "--as", "ada"); !strings.Contains(log, "oidc") || !strings.Contains(log, "person_step_up") {
		t.Errorf("ada's log:\n%s", log)
	}
	want(t, root.portal(http.MethodPost, "/oidc/finish", "flow", "made up", "answer", "code=x&state="), http.StatusUnprocessableEntity, "not started on this page")
	u.AssertHidden(secret, root.password())
}
