package owner

import (
	"context"

	"usher/internal/mail"
	"usher/internal/secret"
)

// SetMailbox stores the mailbox that codes and links are read from, once signing in to it has worked.
func (o *Owner) SetMailbox(ctx context.Context, account mail.Account) error {
	bounded, err := o.mailContext(ctx)
	if err != nil {
		return err
	}
	if err := account.Check(bounded); err != nil {
		return err
	}
	return o.putMailbox(ctx, account.Seal(), "mailbox_set", account.Addr())
}

// RemoveMailbox forgets the mailbox and its password.
func (o *Owner) RemoveMailbox(ctx context.Context) error {
	return o.putMailbox(ctx, secret.Value{}, "mailbox_rm", "")
}

func (o *Owner) putMailbox(ctx context.Context, sealed secret.Value, action, detail string) error {
	return o.Change(ctx, func(e *Edit) error {
		if err := o.Vault.PutMailbox(e.Tx, o.Person, sealed); err != nil {
			return err
		}
		return e.Log(action, "", detail)
	})
}
