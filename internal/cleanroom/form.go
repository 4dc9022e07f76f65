package cleanroom

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"usher/internal/outcome"
	"usher/internal/page"
	"usher/internal/secret"
	"usher/internal/site"
	"usher/internal/vault"
	"usher/internal/view"
)

// The stages of a sign-in. An app and its provider may each ask who is there,
// but one run submits one password, once.
const (
	identifierStage = "identifier "
	passwordStage   = "password"
	codeStage       = "code "
)

func stageOf(frame *view.Frame, form *view.Form) string {
	switch {
	case form.Has(view.Password):
		return passwordStage
	case form.Has(view.Code):
		return codeStage + frame.CodeSource
	}
	return identifierStage + frame.Origin
}

// complete fills a login form and submits it.
func (r *run) complete(ctx context.Context, tab *view.Tab, frame *view.Frame, form *view.Form) error {
	if r.signing.leftForm == frame.Origin {
		return errStale
	}
	stage := stageOf(frame, form)
	// To foil autofill, some boxes become password fields only when they get the focus.
	if key := "spare " + frame.State.Loader; stage != passwordStage && len(form.Spare) > 0 && !r.signing.tried[key] {
		r.signing.tried[key] = true
		_, err := caretToEnd(ctx, frame, form.Spare[len(form.Spare)-1])
		return cmp.Or(err, errAgain)
	}
	// Everything is judged, and every secret fetched, before anything is typed.
	var deliveries []delivery
	for _, role := range []string{view.Password, view.Code} {
		d, err := r.plan(ctx, tab, frame, form, role)
		if err != nil {
			return err
		}
		if d != nil {
			deliveries = append(deliveries, *d)
		} else if role == view.Code && stage != passwordStage && form.Has(view.Code) {
			return r.pause(outcome.CodeNeeded, "the site asks for a code that usher cannot get"+r.signing.noMail)
		}
	}
	if err := r.pin(stage, frame, form); err != nil {
		return err
	}
	err := r.typeAndSubmit(ctx, tab, frame, form, deliveries)
	if errors.Is(err, errNotPassword) {
		return stop(outcome.GenerationStale, "the password field stopped being one as it was about to be filled")
	}
	if !errors.Is(err, page.ErrGone) {
		return err
	}
	// Some providers move to the company's own as soon as they see the user's name.
	if r.signing.leftForm = frame.Origin; len(r.providers()) == 0 && !r.cell.main.Closed() {
		return errStale
	}
	return err
}

type delivery struct {
	place  *place
	fields []view.Field
	value  secret.Value
	what   string
}

// plan returns what goes into the fields with a role, or nil if there are none or usher has no code for them.
func (r *run) plan(ctx context.Context, tab *view.Tab, frame *view.Frame, form *view.Form, role string) (*delivery, error) {
	fields := form.With(role)
	if len(fields) == 0 {
		return nil, nil
	}
	if role == view.Password {
		fields = fields[:1]
	}
	p, err := r.placeFor(tab, frame, true, fields...)
	if err != nil {
		return nil, err
	}
	d := &delivery{place: p, fields: fields, what: role}
	if role == view.Code {
		if d.value, err = r.code(ctx, frame, p.seen, form.Has(view.Password)); d.value.IsZero() {
			return nil, err
		}
		return d, nil
	}
	p.Password = true
	d.value, err = r.secret(ctx, site.SlotPassword, p.seen)
	return d, err
}

func (r *run) secret(ctx context.Context, slot string, seen *vault.Sighting) (secret.Value, error) {
	value, err := r.job.Keys.Secret(ctx, slot, seen)
	if err == nil && value.IsZero() {
		err = stop(outcome.PolicyDenied, "no %s is stored: run `usher secret set %s %s`", slot, r.job.Account.ID, slot)
	}
	return value, err
}

func (r *run) typeAndSubmit(ctx context.Context, tab *view.Tab, frame *view.Frame, form *view.Form, deliveries []delivery) error {
	r.forgetAppearance(ctx, frame)
	filled, err := r.fillFields(ctx, tab, frame, r.fields())
	if err != nil {
		return err
	}
	names := slices.DeleteFunc(form.With(view.Username), func(f view.Field) bool {
		return slices.ContainsFunc(filled, func(own view.Field) bool { return own.Ref == f.Ref })
	})
	if username := r.job.Account.Username; len(names) > 0 && username != "" {
		for _, name := range names { // a few logins ask for it twice
			if err := r.fill(ctx, tab, frame, name, username); err != nil {
				return err
			}
		}
		r.note("type the user name")
		filled = append(filled, names...)
	} else if len(names) > 0 && !names[0].Filled {
		return stop(outcome.PolicyDenied, "the site asks for a user name, and the site file has none")
	}
	stage := stageOf(frame, form)
	if box := form.Remember; box != nil && !box.Checked && form.Has(view.Code) {
		if err := r.press(ctx, frame, box.Ref); err != nil && !errors.Is(err, errDisabled) {
			return err
		}
		r.note("ask the site to remember this device")
	}

	sent := r.newSubmission(tab, stage, len(deliveries) > 0)
	for _, d := range deliveries {
		if _, err := r.deliver(ctx, d.place, d.value); err != nil {
			return err
		}
		r.note("type the %s at %s", d.what, frame.Origin)
		filled = append(filled, d.fields...)
	}
	if len(filled) == 0 {
		filled = form.Fields
	}
	if len(deliveries) > 0 {
		r.job.Keys.Submitted()
	}
	isCode := stage != passwordStage && len(deliveries) > 0
	if !isCode {
		sent.at = time.Now()
	}
	// Code boxes often send themselves when the last one is filled.
	if !isCode || !r.sendsItself(ctx, frame, sent) {
		err = r.submit(ctx, frame, form.Submit, filled)
	}
	if sentItself := isCode && (errors.Is(err, page.ErrGone) || errors.Is(err, errReplaced)); err != nil && !sentItself {
		return err
	}
	return r.record(sent)
}

func (r *run) sendsItself(ctx context.Context, frame *view.Frame, sent *submission) bool {
	// A turn of the page's event loop lets a framework run its effects.
	err := frame.Document.Call(ctx, "() => new Promise(done => setTimeout(done, 20))", nil)
	return err != nil || frame.Document.Frame.State().Navigating || len(r.traffic.since(sent.at)) > 0
}
