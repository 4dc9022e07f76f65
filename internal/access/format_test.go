package access_test

import (
	"os"
	"testing"

	"usher/internal/access"
	"usher/internal/outcome"
	"usher/internal/secret"
	"usher/internal/vault"
)

// The file was written by the first version of each format: the backup, the
// database, the wrapped key and the records. Never write it again.
func TestAFormat1VaultStillOpens(t *testing.T) {
	w := &world{T: t, home: t.TempDir()}
	backup, err := os.Open("testdata/format-1.backup")
	w.must(err)
	defer backup.Close()
	_, err = vault.Restore(t.Context(), w.home, backup, func() (secret.Value, error) { return value("p"), nil })
	w.must(err)
	w.server = w.unlocked()

	bot, err := w.server.Authenticate("usher_apzpknkamsaafvpwu5crldju3smrykhy7bppnf4pd4uctslar6g7")
	w.must(err)
	p := w.permit(bot, access.SignIn, "forge") // approved before the backup
	same(t, p.Site.LoginURL, "https://forge.invalid/login")
	session, err := p.Load(vault.Session, false)
	w.must(err)
	same(t, string(session), "forge session")
	w.holds("forge password")(w.begin(bot, access.SignIn, "forge").Secret("password"))
	w.want(w.submit(bot, "refused", ""), outcome.WrongCredentials)
}
