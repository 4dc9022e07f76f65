package harness

import (
	"usher/internal/seal"
	"usher/internal/secret"
	"usher/internal/vault"
)

// createVault is "usher init" with a cheap key derivation, which every later command would pay for.
func (u *Usher) createVault() {
	u.t.Helper()
	check(u.t, vault.Init(u.t.Context(), u.Home, secret.New([]byte(Passphrase)), seal.Cheap))
}
