// Package vault keeps sealed rows: site policy, secrets, sessions and whatever
// else must not be read or edited without the passphrase.
//
// [Open] a vault, then [Vault.Create] or [Vault.Unlock] it. A [Backend] decides
// where secrets live. Nothing here asks who is calling: an agent's request must
// come through package access.
package vault

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"

	"usher/internal/seal"
	"usher/internal/secret"
	"usher/internal/store"
)

// Errors that callers branch on.
var (
	ErrLocked     = errors.New("the vault is locked; run `usher unlock`")
	ErrNoVault    = errors.New("there is no vault yet; create one with `usher init`")
	ErrExists     = errors.New("there is a vault already; to start another, set USHER_HOME to a new folder")
	ErrPassphrase = errors.New("wrong passphrase; give the one that this vault was created with, or last changed to")

	ErrEmptyPassphrase = errors.New("the passphrase is empty; choose a long one that you can remember")
)

// Vault is a database and, once it is unlocked, the key to its sealed rows.
type Vault struct {
	DB *store.DB

	open atomic.Pointer[unlocked]
}

type unlocked struct {
	key    *seal.Key
	cost   seal.Cost
	person string
}

// Path is the database's file under a home.
func Path(home string) string { return filepath.Join(home, "usher.db") }

// Absent reports whether home has no database, without making one.
func Absent(home string) bool {
	_, err := os.Stat(Path(home))
	return errors.Is(err, fs.ErrNotExist)
}

// Open opens the vault under home, locked. It makes the home and an empty database if there are none.
func Open(ctx context.Context, home string) (*Vault, error) {
	db, err := store.Open(ctx, Path(home))
	if err != nil {
		return nil, err
	}
	return &Vault{DB: db}, nil
}

// Init makes a new vault under home.
func Init(ctx context.Context, home string, passphrase secret.Value, cost seal.Cost) error {
	if passphrase.IsZero() {
		return ErrEmptyPassphrase
	}
	v, err := Open(ctx, home)
	if err != nil {
		return err
	}
	return errors.Join(v.Create(ctx, passphrase, cost), v.Close())
}

// Ephemeral returns a new, unlocked vault that touches no disk and lasts until Close.
func Ephemeral(ctx context.Context) (*Vault, error) {
	db, err := store.OpenMemory(ctx)
	if err != nil {
		return nil, err
	}
	v := &Vault{DB: db}
	if err := v.Create(ctx, secret.New([]byte(rand.Text())), seal.Cheap); err != nil {
		return nil, errors.Join(err, v.Close())
	}
	return v, nil
}

// Close closes the database.
func (v *Vault) Close() error { return v.DB.Close() }

// Exists reports whether Create has been called on this database.
func (v *Vault) Exists() (bool, error) {
	_, _, err := wrappedKey(v.DB)
	if errors.Is(err, ErrNoVault) {
		return false, nil
	}
	return err == nil, err
}

// Create makes the data key and the first person, and leaves the vault unlocked.
func (v *Vault) Create(ctx context.Context, passphrase secret.Value, cost seal.Cost) error {
	if passphrase.IsZero() {
		return ErrEmptyPassphrase
	}
	u := &unlocked{key: seal.NewKey(), cost: cost, person: rand.Text()}
	wrapped := u.key.Wrap(passphrase, cost)
	err := v.DB.Write(ctx, func(tx *store.Tx) error {
		if _, _, err := wrappedKey(tx); err == nil {
			return ErrExists
		}
		if _, err := tx.Exec(`INSERT INTO people (id, name) VALUES ($1, 'owner')`, u.person); err != nil {
			return err
		}
		_, err := tx.Exec(`INSERT INTO vault_key (id, person, wrapped) VALUES (1, $1, $2)`, u.person, wrapped)
		return err
	})
	if err == nil {
		v.open.Store(u)
	}
	return err
}

// Unlock recovers the data key. It checks the passphrase even if the vault is unlocked already.
func (v *Vault) Unlock(passphrase secret.Value) error {
	person, wrapped, err := wrappedKey(v.DB)
	if err != nil {
		return err
	}
	key, cost, err := seal.Unwrap(wrapped, passphrase)
	if errors.Is(err, seal.ErrPassphrase) {
		return ErrPassphrase
	}
	if err == nil {
		v.open.Store(&unlocked{key: key, cost: cost, person: person})
	}
	return err
}

// Locked reports whether sealed rows are out of reach. An unlocked vault never locks again.
func (v *Vault) Locked() bool { return v.open.Load() == nil }

// Person is the id of the person who unlocked the vault, or "" while it is locked.
func (v *Vault) Person() string {
	if u := v.open.Load(); u != nil {
		return u.person
	}
	return ""
}

// Rewrap returns the write that puts the data key under a new passphrase. That
// is one row, so the vault always opens with exactly one of the two.
func (v *Vault) Rewrap(passphrase secret.Value) (func(*store.Tx) error, error) {
	u := v.open.Load()
	if u == nil {
		return nil, ErrLocked
	}
	if passphrase.IsZero() {
		return nil, ErrEmptyPassphrase
	}
	wrapped := u.key.Wrap(passphrase, u.cost)
	return func(tx *store.Tx) error {
		_, err := tx.Exec(`UPDATE vault_key SET wrapped = $1`, wrapped)
		return err
	}, nil
}

// Key returns the data key, for a package that seals rows in a table of its own.
func (v *Vault) Key() (*seal.Key, error) {
	if u := v.open.Load(); u != nil {
		return u.key, nil
	}
	return nil, ErrLocked
}

func wrappedKey(r store.Reader) (person string, wrapped []byte, err error) {
	found, err := r.Row(`SELECT person, wrapped FROM vault_key`).Scan(&person, &wrapped)
	if err == nil && !found {
		err = ErrNoVault
	}
	return person, wrapped, err
}
