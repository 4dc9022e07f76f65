package owner

import (
	"context"
	"errors"
	"strings"

	"usher/internal/access"
	"usher/internal/secret"
)

// Team reports whether people sign in by name, which a laptop's one person does not.
func (e *Entrance) Team() bool {
	people, err := e.access.People(e.access.Vault.DB)
	return err == nil && (e.Provider != nil || len(people) > 1 || len(people) == 1 && len(people[0].Password) > 0)
}

// SignIn begins a named person's visit. Its token is in the store, so every replica knows it.
func (e *Entrance) SignIn(ctx context.Context, name string, password secret.Value) (token string, err error) {
	p, err := e.access.CheckPassword(ctx, name, password)
	if err == nil {
		token, _, err = e.access.Admit(ctx, p, "password")
	}
	return token, err
}

// Named reports whether a visit's token is a named person's, and not from the vault's passphrase.
func Named(token string) bool { return strings.HasPrefix(token, access.PersonTokenPrefix) }

// named returns the owner for a named person's token, or nil.
func (e *Entrance) named(token string) *Owner {
	p, err := e.access.AuthenticatePerson(token)
	if err != nil {
		return nil
	}
	return For(e.access, p.ID, e.catchUp)
}

// catchUp waits for every replica, since an admin's change is felt at another person's home.
func (e *Entrance) catchUp(ctx context.Context) error {
	return errors.Join(e.access.CatchUp(ctx), e.access.Vault.DB.SyncReplicas(ctx))
}

// ConfirmPassword checks the person's own password.
func (o *Owner) ConfirmPassword(ctx context.Context, password secret.Value) error {
	me, err := o.Me()
	if err != nil {
		return err
	}
	return o.Access.ConfirmPassword(ctx, me, password)
}
