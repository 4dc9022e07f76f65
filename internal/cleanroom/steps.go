package cleanroom

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"time"

	"usher/internal/outcome"
	"usher/internal/page"
	"usher/internal/probe"
	"usher/internal/secret"
	"usher/internal/site"
	"usher/internal/view"
)

// optionalPatience is how long an optional step waits on a quiet page, unless it has a timeout of its own.
const optionalPatience = time.Second

// errSkip passes over an optional step; errSignedIn over all that are left.
var (
	errSkip     = errors.New("the step does not apply")
	errSignedIn = errors.New("already signed in")
)

// runSteps carries out the owner's steps, with the checks that the detector's get. done have gone before.
func (r *run) runSteps(ctx context.Context, steps []site.Step, done int) error {
	hints := r.hints
	defer func() { r.hints = hints }()
	for i, step := range steps {
		r.hints.Selectors = slices.DeleteFunc([]string{step.Click, step.Fill, step.WaitFor}, func(s string) bool { return s == "" })
		err := r.runStep(ctx, step)
		switch failure, stopped := errors.AsType[*Stop](err); {
		case errors.Is(err, errSignedIn):
			return nil
		case errors.Is(err, errSkip):
			r.note("step %d is optional and does not apply", done+i+1)
		case stopped:
			return stop(failure.Reason, "step %d (%s): %s", done+i+1, step.Kind(), failure.Why)
		case err != nil:
			return err
		}
	}
	return nil
}

func (r *run) runStep(ctx context.Context, step site.Step) error {
	limit := step.Limit()
	if slices.ContainsFunc(step.Parts(), func(p site.Part) bool { return p.Slot == site.SlotTOTP }) {
		limit += 30 * time.Second // it may have to wait for an unused code
	}
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var err error
	if step.Goto != "" {
		var u *url.URL
		if u, err = r.job.Site.Resolve(step.Goto); err == nil {
			err = r.open(limited, u.String())
		}
	} else {
		err = r.watch(limited, func(ctx context.Context, tab *view.Tab) error { return r.tryStep(ctx, tab, step) })
	}
	switch {
	case !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil:
		return err
	case step.Optional:
		return errSkip
	case step.Goto != "":
		return stop(outcome.SiteUnreachable, "the page did not load within %v", step.Limit())
	case step.WaitURL != "":
		return stop(outcome.Timeout, "the page did not reach %s within %v", step.WaitURL, step.Limit())
	}
	return stop(outcome.Timeout, "selector not found within %v", step.Limit())
}

// tryStep does a step if the page is ready for it.
func (r *run) tryStep(ctx context.Context, tab *view.Tab, step site.Step) error {
	if err := r.onCourse(tab); err != nil || !tab.Top().State.Parsed {
		return err
	}
	selector := step.Click + step.Fill + step.WaitFor
	frame := r.frameWith(tab, selector)
	at, err := url.Parse(tab.Top().State.URL + tab.Top().State.Fragment)
	switch {
	case step.WaitFor != "" && frame != nil, step.WaitURL != "" && err == nil && r.job.Site.Reached(step.WaitURL, at):
		r.note("found %s", step.WaitFor+step.WaitURL)
		return errDone
	case step.Press != "":
		return r.commit(tab, "press "+step.Press, func() error { return delivered(tab.Page.Press(ctx, step.Press)) })
	case frame == nil || frame.Matches[selector].Disabled:
		return r.withoutTarget(ctx, tab, step)
	case tab.Waiting(scriptPatience) && !r.passed(r.actedAt, scriptPatience) || tab.Page.Main().State().Navigating:
		return nil
	case step.Click != "":
		return r.commit(tab, "click "+selector, func() error { return r.press(ctx, frame, frame.Matches[selector].Ref) })
	}
	err = r.fillStep(ctx, tab, frame, frame.Matches[selector], step)
	if errors.Is(err, errReplaced) {
		return nil
	}
	if err == nil {
		return errors.Join(r.acted("fill %s", selector), errDone)
	}
	return err
}

// frameWith prefers a frame on the site's hosts, so that a stranger's frame cannot
// claim a selector, and then a control to a heading with the same words.
func (r *run) frameWith(tab *view.Tab, selector string) *view.Frame {
	has := func(f *view.Frame) bool { _, ok := f.Matches[selector]; return ok }
	own := func(f *view.Frame) bool { return has(f) && matchOrigin(r.traffic.hosts, f.Origin) }
	return cmp.Or(tab.Find(func(f *view.Frame) bool { return own(f) && f.Matches[selector].Control }), tab.Find(own), tab.Find(has))
}

// commit does what may send a form that earlier steps have filled.
func (r *run) commit(tab *view.Tab, what string, act func() error) error {
	// Once the site has had the form, later presses are about something else.
	if before := r.signing.sent[r.signing.filling]; before != nil && len(r.answers(before)) > 0 {
		r.signing.filling = ""
	}
	sent := r.newSubmission(tab, r.signing.filling, true)
	if err := act(); errors.Is(err, errReplaced) || errors.Is(err, errDisabled) {
		return nil
	} else if err != nil {
		return err
	}
	sent.again = true // the steps say how it is sent
	if r.signing.filling == "" {
		return errors.Join(r.acted("%s", what), errDone)
	}
	r.note("%s", what)
	return errors.Join(r.record(sent), errDone)
}

// withoutTarget watches, while a step waits, for signs that its target will never come.
func (r *run) withoutTarget(ctx context.Context, tab *view.Tab, step site.Step) error {
	if err := r.refusedOutright(tab); err != nil {
		return err
	}
	if step.Optional && step.Timeout == 0 && r.quiet(tab, optionalPatience) {
		return errSkip
	}
	if r.report.Session != nil { // these are a capture's steps
		return nil
	}
	if r.signing.last == nil && r.remembers() && tab.SignOut() && !tab.Asks() {
		return errSignedIn
	}
	if tab.Challenge() == view.Captcha || tab.Challenge() == view.DeviceApproval && r.signing.last != nil {
		if r.quiet(tab, probe.LongPoll) {
			return errSignedIn // the loop takes over, and asks for a person
		}
		return nil
	}
	frame := r.loginFrame(tab)
	if sent := r.signing.secret; frame != nil && sent != nil && step.Fill == "" && !step.Optional {
		if stageOf(frame, frame.Form(view.Login)) == sent.stage {
			return r.askedAgain(ctx, tab, frame, sent)
		}
	}
	return nil
}

func (r *run) fillStep(ctx context.Context, tab *view.Tab, frame *view.Frame, field view.Field, step site.Step) error {
	parts := step.Parts()
	uses := func(slots ...string) bool {
		return slices.ContainsFunc(parts, func(p site.Part) bool { return slices.Contains(slots, p.Slot) })
	}
	isSecret := slices.ContainsFunc(parts, func(p site.Part) bool { return p.Slot != "" && p.Slot != site.SlotUsername })
	p, err := r.placeFor(tab, frame, isSecret, field)
	if err != nil {
		return err
	}
	p.Password = uses(site.SlotPassword)
	if p.Password {
		form := frame.Form(view.Login)
		if form == nil {
			form = &view.Form{Fields: []view.Field{field}, Names: []string{field.Name}}
		}
		if err := r.pin(passwordStage, frame, form); err != nil {
			return err
		}
	}
	var text bytes.Buffer
	defer func() { clear(text.Bytes()) }()
	for _, part := range parts {
		var value secret.Value
		switch part.Slot {
		case "":
			text.WriteString(part.Text)
		case site.SlotUsername:
			text.WriteString(r.job.Account.Username)
		case site.SlotTOTP:
			if value, err = r.job.Keys.TOTP(ctx, p.seen); err == nil && value.IsZero() {
				_, err = r.secret(ctx, part.Slot, p.seen)
			}
		default:
			value, err = r.secret(ctx, part.Slot, p.seen)
		}
		if err != nil {
			return err
		}
		r.withhold(value)
		value.Use(func(plain []byte) { text.Write(plain) })
	}
	if !isSecret {
		_, err = r.insert(ctx, p, text.String())
		return err
	}
	if _, err = r.deliver(ctx, p, secret.New(text.Bytes())); errors.Is(err, page.ErrGone) && !r.cell.main.Closed() {
		return errStale
	}
	if r.signing.filling = passwordStage; uses(site.SlotTOTP) && !p.Password {
		r.signing.filling = codeStage + frame.CodeSource
	}
	return err
}
