//go:build bench

package bench

import (
	"testing"
	"time"

	"usher/internal/secret"
	"usher/internal/store"
	"usher/internal/vault"
	"usher/test/harness"
)

func openPortal(t *testing.T, u *harness.Usher) *script {
	u.Serve()
	return startScript(t, "bench/portal.mjs", harness.Args{"portal": "http://" + u.Addr(), "passphrase": harness.Passphrase})
}

func TestPortalLiveView(t *testing.T) {
	u := harness.New(t)
	bot := u.AddAgent("bot")
	person := openPortal(t, u)
	compare(t, comparison{
		name: "Portal: the live view, behind the page", limit: 150 * time.Millisecond, rest: 100 * time.Millisecond,
		usher: person.side("liveView", bot.Direct().CDPURL),
	})
}

func TestPortalSites(t *testing.T) {
	u := harness.New(t)
	applyManySites(u)
	compare(t, comparison{name: "Portal: the list of 10,000 sites", usher: openPortal(t, u).side("sites", nil), maxRounds: 5})
}

func TestPortalAudit(t *testing.T) {
	u := harness.New(t)
	v, err := vault.Open(t.Context(), u.Home)
	check(t, err)
	check(t, v.Unlock(secret.New([]byte(harness.Passphrase))))
	// A row a second, from 20 agents on 50 sites. Agent 0 never meets site 1.
	check(t, v.DB.Write(t.Context(), func(tx *store.Tx) error {
		_, err := tx.Exec(`WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000000)
			INSERT INTO audit (person, at, agent, action, site, outcome, reason, detail, calls)
			SELECT $1, $2 - (1000000 - i) * 1000, 'agent' || (i % 20), 'sign_in', 'site' || (i % 50),
				CASE WHEN i % 997 = 0 THEN 'denied' ELSE 'filled' END, '', '', 1 FROM n`, v.Person(), time.Now().UnixMilli())
		return err
	}))
	check(t, v.Close())
	person := openPortal(t, u)
	for _, c := range []struct {
		name, query string
		rows        int
	}{
		{"the newest", "", 100},
		{"one agent's refusals", "agent=agent7&outcome=denied", 50},
		{"a filter that matches none", "agent=agent0&site=site1&outcome=filled", 0},
	} {
		compare(t, comparison{
			name: "Portal: the audit page of a million rows, " + c.name, limit: 100 * time.Millisecond,
			usher: person.side("audit", harness.Args{"query": c.query, "rows": c.rows}),
		})
	}
}
