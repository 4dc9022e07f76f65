// Package ownertest gives a test a real, unlocked vault in memory, and its owner.
package ownertest

import (
	"testing"

	"usher/internal/access"
	"usher/internal/owner"
	"usher/internal/vault"
	"usher/internal/vault/local"
)

// New returns the owner of an empty vault that is closed with the test.
func New(t testing.TB) *owner.Owner {
	t.Helper()
	v, err := vault.Ephemeral(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	a, err := access.New(v, local.New(v), access.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := a.Close(); err != nil {
			t.Error(err)
		}
	})
	return owner.New(a, a.CatchUp)
}
