package cleanroom

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"usher/internal/outcome"
	"usher/internal/page"
	"usher/internal/secret"
	"usher/internal/site"
	"usher/internal/vault"
	"usher/internal/view"
)

// Passwords makes and keeps a sign-up's password. Once New has returned one,
// the job's Keys must give it as the site's password.
type Passwords interface {
	// New returns a password for a field, stored so that it outlives a crash.
	New(ctx context.Context, field view.Field, seen *vault.Sighting) (secret.Value, error)
	// Refused says that the site made no account with it. forRule says that the password was the cause.
	Refused(forRule bool) error
	// Accepted says that the site has given the policy's signal of success.
	Accepted() error
}

// mostOffers is how often a form that refuses it is sent a password.
const mostOffers = 5

// signUp is how far a registration has come.
type signUp struct {
	*run
	policy    *site.Signup
	passwords Passwords
	offered   int
	complaint string       // the last one that did not say what it was about
	standing  []view.Alert // what the page said before anything was sent
	sent      *submission  // the last form, which may have been an early step with no password
	sentForm  string       // its fields
	sentFrom  string       // and its page
}

// Register makes the account that the site's signup policy describes, and signs in to it.
func (room *Room) Register(ctx context.Context, job Job, passwords Passwords) (Report, error) {
	return room.do(ctx, job, func(ctx context.Context, r *run) error {
		s := &signUp{run: r, policy: job.Site.Signup, passwords: passwords}
		forSignIn := r.hints.Selectors
		own := s.policy.Selectors
		r.hints.Selectors = []string{own.Username, own.Email, own.Password, own.Confirm, own.Submit, s.policy.Success.Selector, s.policy.Error.Selector}
		for _, field := range s.policy.Fields {
			r.hints.Selectors = append(r.hints.Selectors, field.Selector)
		}
		r.hints.Selectors = slices.DeleteFunc(r.hints.Selectors, func(selector string) bool { return selector == "" })
		if err := r.open(ctx, s.policy.URL); err != nil {
			return err
		}
		if err := r.watch(ctx, s.decide); err != nil {
			return err
		}

		// The rest is a sign-in, from wherever the site has left the browser.
		r.hints.Selectors = forSignIn
		r.signing = newSignInState()
		r.signing.last = &submission{at: r.actedAt, stage: identifierStage, alerts: s.sent.alerts}
		r.signing.proof.worthTrying, r.signing.fallback = true, job.Site.LoginURL
		r.job.Pinned = nil
		err := r.watch(ctx, r.decide)
		if outcome.Is(err, outcome.WrongCredentials) || outcome.Is(err, outcome.AccountLocked) {
			return stop(outcome.NoSuccessSignal, "the form was sent, but the new password does not sign in (%v); it is kept as pending", err)
		}
		return err
	})
}

func (s *signUp) decide(ctx context.Context, tab *view.Tab) error {
	if err := s.onCourse(tab); err != nil || !tab.Top().State.Parsed {
		return err
	}
	frame, form := s.find(tab)
	if s.sent != nil {
		if s.awaitsWrite(s.sent.at) || !s.quiet(tab, 0) {
			return nil
		}
		if done, err := s.judge(ctx, tab, form); done || err != nil {
			return err
		}
	}
	if held, err := s.challenged(ctx, tab); held || err != nil {
		return err
	}
	switch {
	case form == nil && s.sent != nil:
		// An early step may be followed by a code or a link.
		return s.confirmEarly(ctx, tab)
	case form == nil:
		if moved, err := s.dismissConsent(ctx, tab); moved || err != nil {
			return err
		}
		return s.stalled(ctx, tab)
	case tab.Waiting(scriptPatience) && !s.stuck():
		return nil
	}
	err := s.complete(ctx, tab, frame, form)
	if errors.Is(err, errReplaced) {
		_, err = s.dismissConsent(ctx, tab)
		return cmp.Or(err, errAgain)
	}
	if errors.Is(err, page.ErrGone) {
		return errStale
	}
	return err
}

func (s *signUp) confirmEarly(ctx context.Context, tab *view.Tab) error {
	if frame := s.loginFrame(tab); frame != nil && frame.Form(view.Login).Has(view.Code) {
		return s.atForm(ctx, tab, frame)
	}
	if tab.Top().MailSent {
		return s.followMail(ctx, tab)
	}
	return s.stalled(ctx, tab)
}

// find returns the sign-up form, with the policy's selectors laid over what the detector found.
func (s *signUp) find(tab *view.Tab) (*view.Frame, *view.Form) {
	own := s.policy.Selectors
	for _, frame := range tab.Frames {
		found := frame.Form(view.Signup)
		// A form with one address and one password looks like a login, wherever it is.
		if found == nil && len(frame.Forms) > 0 && !s.offeredOne() && (frame.Forms[0].Has(view.NewPassword) || frame.Forms[0].Has(view.Password)) &&
			s.shown(frame.State.URL) == s.shown(s.policy.URL) && s.policy.URL != s.job.Site.LoginURL {
			found = &frame.Forms[0]
		}
		_, named := frame.Matches[own.Password]
		if found == nil && !named {
			continue
		}
		form := *cmp.Or(found, &view.Form{})
		form.Fields = slices.Clone(form.Fields)
		for i, field := range form.Fields {
			if field.Role == view.Password {
				form.Fields[i].Role = view.NewPassword
			}
		}
		for _, override := range []struct{ selector, role, purpose string }{
			{own.Username, view.Username, "handle"}, {own.Email, view.Username, "email"},
			{own.Password, view.NewPassword, ""}, {own.Confirm, view.NewPassword, ""},
		} {
			if field, ok := frame.Matches[override.selector]; ok {
				field.Role, field.Purpose = override.role, override.purpose
				form.Fields = append(slices.DeleteFunc(form.Fields, func(f view.Field) bool { return f.Ref == field.Ref }), field)
			}
		}
		if button, ok := frame.Matches[own.Submit]; ok {
			form.Submit = &view.Control{Ref: button.Ref}
		}
		return frame, &form
	}
	return nil, nil
}

func (s *signUp) offeredOne() bool { return s.sent != nil && s.sent.secret }

func shapeOf(form *view.Form) string {
	var shape strings.Builder
	for _, field := range form.Fields {
		shape.WriteString(field.Role + ":" + field.Name + " ")
	}
	return shape.String()
}

func (s *signUp) complete(ctx context.Context, tab *view.Tab, frame *view.Frame, form *view.Form) error {
	unticked := slices.DeleteFunc(slices.Clone(form.Terms), func(c view.Control) bool { return c.Checked })
	if len(form.Terms) > 0 && !s.policy.AcceptTerms {
		return stop(outcome.PolicyDenied, "the form asks to accept terms, and signup.accept_terms is not set")
	}
	var places []*place
	boxes := form.With(view.NewPassword)
	for _, box := range boxes {
		p, err := s.placeFor(tab, frame, true, box)
		if err != nil {
			return err
		}
		p.Password = true
		places = append(places, p)
	}
	var filled []view.Field
	for _, field := range form.Fields {
		if value := s.valueFor(field); value != "" {
			if err := s.fill(ctx, tab, frame, field, value); err != nil {
				return err
			}
			filled = append(filled, field)
		}
	}
	more, err := s.fillFields(ctx, tab, frame, s.policy.Fields)
	if err != nil {
		return err
	}
	for _, box := range unticked {
		if err := frame.Document.Call(ctx, "ref => usherLook.element(ref).click()", nil, box.Ref); err != nil {
			return err
		}
		s.note("accept the terms")
	}
	if len(boxes) > 0 {
		if err := s.offer(ctx, boxes[0], places); err != nil {
			return err
		}
	}
	sent := s.newSubmission(tab, passwordStage, len(boxes) > 0)
	if s.signing.last == nil {
		s.standing = sent.alerts
	}
	sent.alerts = s.standing // so that a complaint that comes again is still a complaint
	if sent.secret {
		s.job.Keys.Submitted()
	}
	if err := s.submit(ctx, frame, form.Submit, slices.Concat(form.Fields[:min(1, len(form.Fields))], more, filled, boxes)); err != nil {
		return err
	}
	// A password that went out with an earlier step is still the one at stake.
	sent.secret = sent.secret || s.offeredOne()
	s.sent, s.sentForm, s.sentFrom = sent, shapeOf(form), s.shown(tab.Top().State.URL)
	s.signing.last = &submission{at: sent.at, stage: identifierStage, alerts: sent.alerts}
	return s.acted("submit the sign-up form")
}

// offer types a new password into each box, and makes sure that the page holds exactly what is stored.
func (s *signUp) offer(ctx context.Context, box view.Field, places []*place) error {
	password, err := s.passwords.New(ctx, box, places[0].seen)
	if err != nil {
		return err
	}
	s.offered++
	for _, p := range places {
		kept, err := s.deliver(ctx, p, password)
		if err != nil {
			return err
		}
		if !kept {
			return s.giveUp("the page changed the password as it was typed")
		}
	}
	s.note("type a new password")
	return nil
}

func (s *signUp) valueFor(field view.Field) string {
	username := s.job.Site.Username
	given, family, _ := strings.Cut(s.policy.Name, " ")
	switch {
	case field.Purpose == "email":
		return cmp.Or(s.policy.Email, username)
	case field.Purpose == "name" && field.Part == "given":
		return given
	case field.Purpose == "name" && field.Part == "family":
		return family
	case field.Purpose == "name":
		return s.policy.Name
	case field.Purpose != "phone" && field.Role == view.Username:
		return cmp.Or(username, s.policy.Email)
	}
	return ""
}
