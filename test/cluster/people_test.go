//go:build unix

package cluster

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"usher/test/harness"
	"usher/test/postgres"
)

func TestAPersonIsKnownToEveryReplica(t *testing.T) {
	t.Parallel()
	const password = "long enough to be taken"
	m := moveToTeam(t, harness.New(t), postgres.New(t).Database(t), 2, "")
	m.admin.RunWith(password, "person", "add", "ada")
	bot := m.admin.AddAgentWith("hers", "--as", "ada", "--fleet")
	m.admin.Run("node", "add", "laptop", "--as", "ada")
	at(m.replicas[0], bot).Want("ok", "browser_navigate", harness.Args{"url": "data:text/html,<title>her tab</title>"})

	var visit struct{ Token string }
	must(t, json.Unmarshal([]byte(m.portal(t, "", "/sign-in", url.Values{"name": {"ada"}, "password": {password}})), &visit))
	for range m.replicas {
		if page := m.portal(t, visit.Token, "/agents/hers", nil); !strings.Contains(page, "her tab") {
			t.Errorf("her agent's page lacks its tab:\n%s", page)
		}
	}

	m.admin.Run("person", "rm", "ada")
	for _, u := range m.replicas {
		if status, _ := post(at(u, bot), "/v1/tools/list_sites", harness.Args{}); status != http.StatusUnauthorized || len(u.Browsers()) > 0 {
			t.Errorf("once she is removed, her agent gets %d, and %d browsers run", status, len(u.Browsers()))
		}
	}
}
