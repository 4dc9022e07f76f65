// Package owner is what a person can do: the operations behind the command line
// and the portal.
//
// Every change goes through [Owner.Change], which makes it all or nothing,
// audits it, and returns once a running server has acted on it. The package
// prints nothing and never returns a stored secret.
package owner

import (
	"context"
	"errors"
	"fmt"

	"usher/internal/access"
	"usher/internal/outcome"
	"usher/internal/secret"
	"usher/internal/store"
	"usher/internal/vault"
)

// Owner acts for one person.
type Owner struct {
	Access *access.Access
	Vault  *vault.Vault
	Person string

	catchUp func(context.Context) error
}

// New acts for whoever made the vault, which must be unlocked. CatchUp returns once the server, if there is one, has acted on all changes.
func New(a *access.Access, catchUp func(context.Context) error) *Owner {
	return For(a, a.Vault.Person(), catchUp)
}

// Edit is a change in progress. Read through Tx, and call nothing on the Owner that writes.
type Edit struct {
	Tx *store.Tx

	owner *Owner
	me    *access.Person
	// dependants lists, by provider, the sites that had `via` when it was first needed.
	dependants map[string][]string
	linked     []string // sites whose `via` is still to be checked
}

// Change runs f as one durable transaction.
func (o *Owner) Change(ctx context.Context, f func(*Edit) error) error {
	err := o.Access.Audited(ctx, func(tx *store.Tx) error {
		me, err := o.Access.ReadPerson(tx, o.Person)
		if err != nil {
			return err
		}
		e := &Edit{Tx: tx, owner: o, me: me}
		if err := f(e); err != nil {
			return err
		}
		return e.checkLinks()
	})
	if err != nil {
		return err
	}
	if err := o.catchUp(ctx); err != nil {
		return fmt.Errorf("the change is saved, but the server has not confirmed it: %w", err)
	}
	return nil
}

// Log audits one of the person's actions, such as "site_add". Detail must hold no secret.
func (e *Edit) Log(action, site, detail string) error {
	return e.owner.Access.Backend.Audit(e.Tx, store.Event{
		Person: e.owner.Person, Action: action, Site: site, Outcome: string(outcome.OK), Detail: detail,
	})
}

// FlushAudit has a running server write the audit rows that it has in hand. A
// server that hangs is a reason to read the log, so that is not an error.
func (o *Owner) FlushAudit(ctx context.Context) { _ = o.catchUp(ctx) }

// Events returns a page of the person's audit log.
func (o *Owner) Events(f store.Filter) ([]store.Event, error) { return o.Vault.DB.Events(o.Person, f) }

// Approvals returns the requests that wait for the person, oldest first.
func (o *Owner) Approvals() ([]*access.Approval, error) { return o.Access.Queue(o.Person) }

// Answer approves or denies a request. Code is for one that waits on code_needed.
func (o *Owner) Answer(ctx context.Context, id string, yes bool, code secret.Value) (ap *access.Approval, err error) {
	err = o.Change(ctx, func(e *Edit) error {
		if ap, err = o.Access.Answer(e.Tx, o.Person, id, yes, code); err != nil {
			return err
		}
		action := "deny"
		if yes {
			action = "approve"
		}
		return e.Log(action, ap.Site, ap.Agent+" "+ap.ID)
	})
	return ap, err
}

// ChangePassphrase puts the vault under a new passphrase. A running server stays unlocked.
func (o *Owner) ChangePassphrase(ctx context.Context, passphrase secret.Value) error {
	rewrap, err := o.Vault.Rewrap(passphrase)
	if err != nil {
		return err
	}
	return o.Change(ctx, func(e *Edit) error {
		if err := e.needAdmin(); err != nil {
			return err
		}
		if err := rewrap(e.Tx); err != nil {
			return err
		}
		return e.Log("passphrase_change", "", "")
	})
}

// Backup writes the whole vault to a new, sealed file.
func (o *Owner) Backup(ctx context.Context, home, path string) error {
	if err := o.Change(ctx, func(e *Edit) error { return errors.Join(e.needAdmin(), e.Log("backup", "", path)) }); err != nil {
		return err
	}
	return o.Vault.Backup(ctx, home, path)
}
