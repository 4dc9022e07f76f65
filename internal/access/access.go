// Package access decides who may do what, and writes it down.
//
// A door calls [Access.Authenticate] with a token, and then [Access.Authorize]
// for each action. The [Permit] is the only way from an agent's request to a
// secret, a stored session or an attempt. Refusals are outcomes. The package
// drives no browser, and changes policy only for package owner.
package access

import (
	"context"
	"errors"
	"sync"

	"usher/internal/secret"
	"usher/internal/store"
	"usher/internal/vault"
)

// Options relax nothing.
type Options struct {
	// Unattended refuses at once whatever would wait for a person.
	Unattended bool
}

// Access guards one vault. It is safe for concurrent use, by several processes too.
type Access struct {
	Vault   *vault.Vault
	Backend vault.Backend

	options  Options
	cache    cache
	batch    batch
	watchers watchers
	// accepted holds, by agent id, the token hash that was taken on trust while
	// the vault was locked, or "" if there were several.
	accepted sync.Map

	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup
}

// New guards v, which may be locked, and closes it at Close.
func New(v *vault.Vault, backend vault.Backend, options Options) (*Access, error) {
	a := &Access{Vault: v, Backend: backend, options: options}
	var err error
	if a.cache.feed, err = v.DB.Feed(); err != nil {
		return nil, errors.Join(err, v.Close())
	}
	watched := *a.cache.feed
	a.watchers.feed, a.watchers.locked = &watched, v.Locked()
	a.cache.reset()
	a.life, a.end = context.WithCancel(context.Background())
	return a, nil
}

// Close writes the audit rows in hand and closes the vault.
func (a *Access) Close() error {
	a.end()
	a.running.Wait()
	return errors.Join(a.Flush(context.Background()), a.Vault.Close())
}

// Locked reports whether the vault is still waiting for its passphrase.
func (a *Access) Locked() bool { return a.Vault.Locked() }

// Unlock unlocks the vault and wakes whatever waits for that.
func (a *Access) Unlock(passphrase secret.Value) error {
	if err := a.Vault.Unlock(passphrase); err != nil {
		return err
	}
	a.Vault.DB.Announce()
	return nil
}

func (a *Access) write(ctx context.Context, f func(*store.Tx) error) error {
	return a.Vault.DB.Write(ctx, f)
}
