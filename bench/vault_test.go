//go:build bench

package bench

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"usher/internal/store"
	"usher/internal/vault"
	"usher/test/harness"
)

// command times a whole run of usher, whose output must have that many lines. The
// test vault's key is cheap to unwrap; a real one adds scrypt's time to each command.
func command(t *testing.T, u *harness.Usher, lines int, args ...string) side {
	return func() time.Duration {
		var out string
		took := timed(func() { out = u.Run(args...) })
		if got := strings.Count(strings.TrimSpace(out), "\n") + 1; got != lines {
			t.Fatalf("%v printed %d lines, want %d", args, got, lines)
		}
		return took
	}
}

// applyManySites adds 10,000 sites, and returns their ids.
func applyManySites(u *harness.Usher) (ids []string) {
	var file strings.Builder
	for i := range 10_000 {
		ids = append(ids, fmt.Sprint("s", i))
		fmt.Fprintf(&file, "- {id: s%d, login_url: \"https://s%[1]d.invalid/login\", username: ada}\n", i)
	}
	u.Apply(file.String())
	return ids
}

func TestManySites(t *testing.T) {
	u := harness.New(t)
	reportTimes("`usher site apply`, 10,000 sites", samples{timed(func() { applyManySites(u) })}, 0)
	compare(t, comparison{name: "`usher backup`, 10,000 sites", maxRounds: 3, usher: func() time.Duration {
		return timed(func() { u.Run("backup", filepath.Join(t.TempDir(), "backup")) })
	}})
	compare(t, comparison{name: "`usher site list`, 10,000 sites", usher: command(t, u, 10_001, "site", "list"), maxRounds: 5})
	compare(t, comparison{name: "`usher site logout`, 10,000 sites", usher: command(t, u, 1, "site", "logout", "s5000", "--json"), maxRounds: 5})
}

func TestLongAuditLog(t *testing.T) {
	u := harness.New(t)
	v, err := vault.Open(t.Context(), u.Home)
	if err != nil {
		t.Fatal(err)
	}
	defer v.Close()
	err = v.DB.Write(t.Context(), func(tx *store.Tx) error {
		_, err := tx.Exec(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000000)
			INSERT INTO audit SELECT i, person, 1700000000000 + i * 1000, 'a' || (i % 50), 'sign_in', 's' || (i % 199),
			CASE i % 1000 WHEN 0 THEN 'denied' ELSE 'filled' END, '', '', 1 FROM n, vault_key`)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, filter := range []string{"", "--agent a7 --site s7", "--outcome denied --action sign_in", "--site s7 --until 2023-11-17"} {
		compare(t, comparison{
			name:  "`" + strings.TrimSpace("usher audit "+filter) + "`, a million rows",
			usher: command(t, u, 101, strings.Fields("audit "+filter)...), limit: 100 * time.Millisecond, maxRounds: 5,
		})
	}
}
