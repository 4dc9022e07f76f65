package cleanroom

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"usher/internal/outcome"
	"usher/internal/probe"
	"usher/internal/view"
)

// signInState is how far a sign-in has come.
type signInState struct {
	sent   map[string]*submission // by stage, so that none is sent twice
	last   *submission
	secret *submission // the last that held a secret
	tried  map[string]bool
	// leftForm is the origin of a form whose page navigated while it was being filled.
	leftForm string
	retyped  int
	// filling is the stage whose secret a step has typed, which the next press may send.
	filling string
	// sso is set once a provider's button has been pressed.
	sso      bool
	waitedAt time.Time // when a look last found the page waiting for an answer
	proof    proofState
	noMail   string // why the mailbox gave nothing
	// fallback is where to sign in if the page that the run is on leads nowhere.
	fallback string
}

func newSignInState() signInState {
	return signInState{sent: map[string]*submission{}, tried: map[string]bool{}}
}

// SignIn signs in to the job's site. On success the report has a Session.
func (room *Room) SignIn(ctx context.Context, job Job) (Report, error) {
	return room.do(ctx, job, func(ctx context.Context, r *run) error { return r.signIn(ctx) })
}

func (r *run) signIn(ctx context.Context) error {
	s := r.job.Site
	if r.job.Start != "" {
		if err := r.resume(ctx); err != nil || r.report.Session != nil {
			return err
		}
	}
	if len(s.Steps) == 0 || s.Steps[0].Goto == "" {
		if err := r.open(ctx, s.LoginURL); err != nil {
			return err
		}
	}
	if err := r.runSteps(ctx, s.Steps, 0); err != nil {
		return err
	}
	return r.watch(ctx, r.decide)
}

// resume sees whether the remembered state is still signed in, and touches nothing.
func (r *run) resume(ctx context.Context) error {
	if err := r.open(ctx, r.job.Start); err != nil {
		return nil //nolint:nilerr // The login page will show whether the site is down.
	}
	return r.watch(ctx, func(ctx context.Context, tab *view.Tab) error {
		if !r.quiet(tab, 0) {
			return nil
		}
		if tab.Asks() || tab.Invites() || tab.Top().State.Failed {
			if r.quiet(tab, probe.Grace) {
				return errDone
			}
			return nil
		}
		err := r.conclude(ctx, tab)
		if outcome.Is(err, outcome.SessionNotPortable) || err == nil && r.quiet(tab, slowPage) {
			return errDone
		}
		return err
	})
}

// decide takes the next step of a sign-in, or none if the page has yet to answer.
func (r *run) decide(ctx context.Context, tab *view.Tab) error {
	if err := r.onCourse(tab); err != nil || !tab.Top().State.Parsed || tab.Top().State.Failed {
		return err
	}
	if last := r.signing.last; last != nil && strings.HasPrefix(last.stage, codeStage) && r.takeover.hasCode() {
		// The person has another code, so the refusal of the last one is over.
		delete(r.signing.sent, last.stage)
		last.alerts = tab.Alerts()
	}
	if err := r.refusedOutright(tab); err != nil {
		return r.unlessPaused(err)
	}
	if held, err := r.challenged(ctx, tab); held || err != nil {
		return err
	}
	if frame := r.loginFrame(tab); frame != nil {
		return r.atForm(ctx, tab, frame)
	}
	return r.betweenForms(ctx, tab)
}

// loginFrame returns the frame whose form is to be dealt with, or nil.
func (r *run) loginFrame(tab *view.Tab) *view.Frame {
	if !tab.Asks() {
		return nil
	}
	var best *view.Frame
	bestRank := 0
	for _, frame := range tab.Frames {
		form := frame.Form(view.Login)
		if form == nil {
			continue
		}
		rank := 0
		if form.Has(view.Password) || form.Has(view.Code) {
			rank++
		}
		if u, err := url.Parse(frame.Origin); err == nil && r.traffic.hosts.Match(u) || frame == tab.Top() {
			rank += 2
		}
		if rank > bestRank {
			best, bestRank = frame, rank
		}
	}
	return best
}

// scriptPatience is how long a form waits for the scripts and tokens that it may need.
const scriptPatience = 1500 * time.Millisecond

func (r *run) atForm(ctx context.Context, tab *view.Tab, frame *view.Frame) error {
	form := frame.Form(view.Login)
	atProvider := r.atProvider(frame)
	if r.signing.sso && !atProvider && !form.Has(view.Code) && !r.returned() {
		// The app's own form lingers while the provider is asked.
		return r.stalled(ctx, tab)
	}
	if sent := r.signing.sent[stageOf(frame, form)]; sent != nil {
		return r.askedAgain(ctx, tab, frame, sent)
	}
	if r.signing.secret != nil && stageOf(frame, form) == identifierStage+frame.Origin {
		return r.askedAgain(ctx, tab, frame, r.signing.secret)
	}
	if tab.Waiting(scriptPatience) && !r.stuck() || frame.Document.Frame.State().Navigating {
		return nil
	}
	if !atProvider && r.signing.last == nil {
		if moved, err := r.goToProvider(ctx, tab); moved || err != nil {
			return err
		}
	}
	if held, err := r.tryPasskey(ctx, tab); held || err != nil {
		return err
	}
	err := r.complete(ctx, tab, frame, form)
	if !errors.Is(err, errReplaced) {
		return err
	}
	// A modal banner makes the rest of the page refuse the focus.
	if moved, err := r.dismissConsent(ctx, tab); moved || err != nil {
		return err
	}
	if r.signing.retyped++; r.signing.retyped > 3 {
		return stop(outcome.GenerationStale, "the page kept replacing its field or moving the focus")
	}
	return errAgain
}

func (r *run) atProvider(frame *view.Frame) bool {
	u, err := url.Parse(frame.Origin)
	return err == nil && r.providers().Match(u)
}

// returned reports whether the provider's button led nowhere, and the site's own form may be used after all.
func (r *run) returned() bool {
	return !r.via() && r.signing.last == nil && r.passed(r.actedAt, stallLimit/2) &&
		!slices.ContainsFunc(r.traffic.since(r.began), func(x exchange) bool { return r.providers().Match(x.url) })
}

// goToProvider presses the button of a provider that the site file names.
func (r *run) goToProvider(ctx context.Context, tab *view.Tab) (bool, error) {
	if r.signing.sso || len(r.providers()) == 0 {
		return false, nil
	}
	for _, frame := range tab.Frames {
		// The page script puts those that name the provider first.
		if at := slices.IndexFunc(frame.Openers, func(c view.Control) bool { return c.SSO }); at >= 0 && !r.atProvider(frame) {
			r.signing.sso = true
			return r.follow(ctx, frame, &frame.Openers[at], "go to the provider")
		}
	}
	return false, nil
}

func (r *run) dismissConsent(ctx context.Context, tab *view.Tab) (bool, error) {
	r.hints.Consent = true
	if frame := tab.Find(func(f *view.Frame) bool { return f.Consent != nil }); frame != nil {
		return r.follow(ctx, frame, frame.Consent, "dismiss the banner")
	}
	return false, nil
}
