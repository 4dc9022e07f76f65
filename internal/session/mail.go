package session

import (
	"context"
	"time"

	"usher/internal/mail"
	"usher/internal/secret"
	"usher/internal/site"
)

func (k *keys) MailCode(ctx context.Context, since time.Time) (secret.Value, error) {
	return k.fromMail(ctx, since, mail.Code)
}

func (k *keys) MailLink(ctx context.Context, since time.Time) (secret.Value, error) {
	return k.fromMail(ctx, since, mail.Link)
}

func (k *keys) fromMail(ctx context.Context, since time.Time,
	wait func(context.Context, secret.Value, site.Site, time.Time) (secret.Value, error),
) (secret.Value, error) {
	mailbox, err := k.run.Mailbox(ctx)
	if err != nil {
		return secret.Value{}, err
	}
	if k.guard.Bounded() {
		ctx = mail.WithDial(ctx, k.guard.DialNamed)
	}
	return wait(ctx, mailbox, k.run.Holder, since)
}
