//go:build bench

package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"usher/test/fixture"
	"usher/test/harness"
)

const importRows = 10_000

func importMany(t *testing.T, u *harness.Usher) time.Duration {
	var export strings.Builder
	export.WriteString("name,url,username,password,note\n")
	for i := range importRows {
		fmt.Fprintf(&export, "Site %d,https://site%d.example/login,user%d,made-up-%d,\n", i/2, i/2, i, i)
	}
	path := u.File("export.csv", export.String())
	var result struct{ Imported []struct{} }
	took := timed(func() { u.JSON(&result, "import", path) })
	if len(result.Imported) != importRows {
		t.Fatalf("imported %d rows", len(result.Imported))
	}
	return took
}

func TestImport(t *testing.T) {
	compare(t, comparison{
		name: "import of 10,000 rows", limit: 2 * time.Second, maxRounds: 5,
		usher: func() time.Duration { return importMany(t, harness.New(t)) },
	})
}

func TestSignInAfterImport(t *testing.T) {
	signIn := func(u *harness.Usher) side {
		s := fixture.Start(t, "plain")
		s.Policy += manyAttempts
		s.AddTo(u, "site")
		bot := u.AddAgent("bot", "site")
		u.Serve()
		return func() time.Duration {
			u.Run("site", "logout", "site")
			return fill(bot.Direct(), "site")
		}
	}
	full := harness.New(t)
	importMany(t, full)
	compare(t, comparison{
		name: "sign-in with 10,000 sites stored", usher: signIn(full), rest: settle,
		peers: []peer{{name: "usher with one site", run: signIn(harness.New(t)), ratio: 1.1}},
	})
}
