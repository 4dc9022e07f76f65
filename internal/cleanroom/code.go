package cleanroom

import (
	"context"
	"time"

	"usher/internal/outcome"
	"usher/internal/secret"
	"usher/internal/vault"
	"usher/internal/view"
)

// mailLimit is how long mail may take. The wait is not counted against the run.
const mailLimit = 90 * time.Second

// code returns the one-time code that a frame asks for, or zero if only a person can get it.
func (r *run) code(ctx context.Context, frame *view.Frame, seen *vault.Sighting, besidePassword bool) (secret.Value, error) {
	if given := r.takeover.takeCode(); !given.IsZero() {
		return given, nil
	}
	source := frame.CodeSource
	if source == "" || source == "totp" {
		code, err := r.job.Keys.TOTP(ctx, seen)
		if err != nil || !code.IsZero() {
			r.allow(max(time.Until(time.UnixMilli(r.deadline.Load())), time.Duration(r.job.Site.Timeout)/2))
			return code, err
		}
	}
	if besidePassword || r.signing.last == nil || r.takeover.Reason() == outcome.CodeNeeded || source != "" && source != "email" {
		return secret.Value{}, nil
	}
	return r.awaitMail(ctx, r.job.Keys.MailCode)
}

// awaitMail returns zero if there is no mailbox, or nothing came.
func (r *run) awaitMail(ctx context.Context, wait func(context.Context, time.Time) (secret.Value, error)) (secret.Value, error) {
	left := time.Until(time.UnixMilli(r.deadline.Load()))
	r.allow(left + mailLimit)
	defer r.allow(left)
	waiting, cancel := context.WithTimeout(ctx, mailLimit)
	defer cancel()
	value, err := wait(waiting, r.began)
	if err != nil {
		r.signing.noMail = ": " + err.Error()
	}
	r.movedAt = time.Now()
	return value, context.Cause(ctx)
}

// followMail opens the link that the site says it has sent.
func (r *run) followMail(ctx context.Context, tab *view.Tab) error {
	const key = "mail link"
	if r.signing.tried[key] {
		return r.stalled(ctx, tab)
	}
	r.signing.tried[key] = true
	link, err := r.awaitMail(ctx, r.job.Keys.MailLink)
	if err != nil {
		return err
	}
	if link.IsZero() {
		return r.pause(outcome.CodeNeeded, "the site has sent a link by mail, which usher did not get"+r.signing.noMail)
	}
	if err := r.acted("open the link from the mail"); err != nil {
		return err
	}
	r.typed.add(link)
	r.signing.proof.worthTrying = true
	link.Use(func(address []byte) { err = r.load(ctx, string(address)) })
	return err
}
