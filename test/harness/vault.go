package harness

import (
	"errors"
	"os"
	"testing"

	"usher/internal/seal"
	"usher/internal/secret"
	"usher/internal/vault"
	"usher/test/postgres"
)

// createVault is "usher init" with a cheap key derivation, which every later command would pay for.
func (u *Usher) createVault() {
	u.t.Helper()
	if os.Getenv("USHER_TEST_POSTGRES") != "" {
		u.createSharedVault()
		return
	}
	check(u.t, vault.Init(u.t.Context(), u.Home, secret.New([]byte(Passphrase)), seal.Cheap))
}

// OnPostgres is New, with the vault in a PostgreSQL of its own.
func OnPostgres(t testing.TB) *Usher {
	t.Helper()
	u := Bare(t)
	u.createSharedVault()
	return u
}

func (u *Usher) createSharedVault() {
	u.t.Helper()
	url := postgres.New(u.t).Database(u.t)
	u.t.Cleanup(u.Stop) // before the database goes
	u.Env = append(u.Env, "USHER_DB="+url)
	v, err := vault.OpenShared(u.t.Context(), url)
	check(u.t, err)
	check(u.t, errors.Join(v.Create(u.t.Context(), secret.New([]byte(Passphrase)), seal.Cheap), v.Close()))
}
