package cleanroom

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"usher/internal/outcome"
	"usher/internal/page"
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

// challengeLimit is how long an interstitial gets to clear by itself.
const challengeLimit = 20 * time.Second

// challenged reports whether something stands in the way that only time or a person can clear.
func (r *run) challenged(ctx context.Context, tab *view.Tab) (bool, error) {
	challenge := tab.Challenge()
	if challenge == "" && !tab.Asks() && tab.Brief() && slices.ContainsFunc(tab.Alerts(), func(a view.Alert) bool { return a.Kind == view.Blocked }) {
		challenge = view.Blocked
	}
	if challenge == "" || r.takeover.waved(tab) || tab.SignOut() && challenge != view.DeviceApproval {
		return false, nil
	}
	switch challenge {
	case view.Interstitial:
		if r.passed(r.actedAt, challengeLimit) {
			return true, r.unlessPaused(stop(outcome.SiteBlocked, "the site's check of the browser did not clear"))
		}
	case view.Blocked:
		if r.quiet(tab, probe.Grace) {
			return true, r.unlessPaused(stop(outcome.SiteBlocked, "the site refuses this browser"))
		}
	case view.DeviceApproval:
		if r.signing.last == nil { // it is only describing the method
			return false, nil
		}
		// The page may also take a code that usher can give.
		if frame := r.loginFrame(tab); frame != nil && frame.CodeSource == "totp" {
			return false, nil
		}
		if moved, err := r.follow(ctx, tab.Top(), tab.Top().Proceed, "use another way"); moved || err != nil {
			return true, err
		}
		return true, r.pause(outcome.DeviceApproval, "the site wants the sign-in approved on another device")
	default:
		if r.quiet(tab, probe.Grace) {
			return true, r.pause(outcome.Captcha, "the site shows a CAPTCHA")
		}
	}
	return true, nil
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
	if frame := tab.Find(func(f *view.Frame) bool { return f.Consent != nil }); frame != nil {
		return r.follow(ctx, frame, frame.Consent, "dismiss the banner")
	}
	return false, nil
}

// betweenForms deals with a page that asks for nothing: it is on the way, or it is the end.
func (r *run) betweenForms(ctx context.Context, tab *view.Tab) error {
	if tab.Page != r.cell.main && r.quiet(tab, probe.Grace) {
		// A popup may stay open when it has done its work.
		if main, err := view.Of(ctx, r.cell.main, r.hints); err == nil && main.SignOut() {
			tab = main
		}
	}
	// Nothing that is still loading can take back a way to sign out, but a token may yet be on its way to storage.
	if arrived := tab.SignOut() && r.served(tab); !r.quiet(tab, 0) && !arrived {
		return nil
	}
	if err := r.badStatus(tab); err != nil {
		return r.unlessPaused(err)
	}
	onTheWay := !tab.SignOut() || r.atProvider(tab.Top())
	if onTheWay {
		if moved, err := r.moveOn(ctx, tab); moved || err != nil {
			return err
		}
	}
	if err := r.conclude(ctx, tab); err != nil {
		return err
	}
	if onTheWay && r.signing.secret == nil {
		for _, way := range []func(context.Context, *view.Tab) (bool, error){r.dismissConsent, r.fillAlone, r.goToProvider, r.openForm} {
			if moved, err := way(ctx, tab); moved || err != nil {
				return err
			}
		}
	}
	return r.stalled(ctx, tab)
}

// served reports whether the tab shows a document that the site sent after the last action, and is staying on it.
func (r *run) served(tab *view.Tab) bool {
	last := r.signing.last
	return !tab.Page.Main().State().Navigating && (last == nil || last.loader != tab.Top().State.Loader)
}

// moveOn gets past a page between steps, and reports whether it is one.
func (r *run) moveOn(ctx context.Context, tab *view.Tab) (bool, error) {
	top := tab.Top()
	if r.signing.last != nil && top.MailSent {
		return true, r.followMail(ctx, tab)
	}
	if held, err := r.tryPasskey(ctx, tab); held || err != nil {
		return true, err
	}
	// A press is given time to work before another is tried.
	if len(r.signing.tried) > 0 && !r.quiet(tab, probe.Grace/4) {
		return r.signing.secret == nil, nil
	}
	for _, frame := range tab.Frames {
		if moved, err := r.follow(ctx, frame, frame.Proceed, "go on"); moved || err != nil {
			return true, err
		}
	}
	return false, nil
}

// openForm presses what leads to the login form.
func (r *run) openForm(ctx context.Context, tab *view.Tab) (bool, error) {
	if r.signing.sso && !r.atProvider(tab.Top()) || tab.Busy() && !r.passed(r.actedAt, stallLimit/2) {
		return false, nil
	}
	for _, frame := range tab.Frames {
		for i, opener := range frame.Openers {
			// The owner's test follows an unnamed provider, to learn its host.
			if opener.SSO && (!r.job.Explain || !r.passed(r.actedAt, stallLimit/4)) {
				continue
			}
			// The best is pressed at once; a lesser one only if that had no effect.
			if i > 0 && !r.quiet(tab, time.Second) {
				return false, nil
			}
			if moved, err := r.follow(ctx, frame, &opener, "find the form"); moved || err != nil {
				return true, err
			}
		}
	}
	return false, nil
}

// fillAlone completes a step that asks only for one of the owner's further values, such as a workspace.
func (r *run) fillAlone(ctx context.Context, tab *view.Tab) (bool, error) {
	frame := tab.Find(func(f *view.Frame) bool { return len(f.Matches) > 0 })
	if frame == nil || r.signing.tried["fields "+frame.State.Loader] {
		return false, nil
	}
	r.signing.tried["fields "+frame.State.Loader] = true
	filled, err := r.fillFields(ctx, tab, frame, r.fields())
	if err != nil || len(filled) == 0 {
		return false, err
	}
	return true, errors.Join(r.acted("submit"), r.submit(ctx, frame, nil, filled))
}

// badStatus stops at a page with no form whose status says that none is coming.
func (r *run) badStatus(tab *view.Tab) error {
	status := r.traffic.status(tab.Top().State.Loader)
	switch {
	case status == http.StatusUnauthorized && r.signing.secret != nil && !tab.SignOut():
		return r.signing.secret.refused("the site answered 401")
	// Checks that clear by themselves are served with these.
	case status == http.StatusForbidden || status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable:
		if r.signing.secret == nil && r.quiet(tab, probe.LongPoll) && len(tab.Top().Openers) == 0 {
			return r.notLoaded(status, "")
		}
	case status >= http.StatusInternalServerError:
		return r.notLoaded(status, "")
	}
	return nil
}

// stalled gives up on a page that has shown nothing usable for long enough.
func (r *run) stalled(ctx context.Context, tab *view.Tab) error {
	if address := r.signing.fallback; address != "" && r.quiet(tab, probe.Grace) {
		r.signing.fallback = ""
		return r.open(ctx, address)
	}
	// A frame that could not load may well have been the form, and nothing more will come of it.
	blocked := r.traffic.strayed(func(s stray) bool { return r.signing.last == nil && r.failedFrame(tab, s.frameID) })
	if blocked != nil && r.takeover == nil && tab.Brief() && r.quiet(tab, probe.Grace) {
		return blocked
	}
	if !r.stuck() && (!tab.Top().Gate || r.signing.secret == nil || !r.quiet(tab, probe.Grace)) {
		return nil
	}
	if r.signing.leftForm != "" {
		return errStale
	}
	if err := r.traffic.strayed(func(s stray) bool { return s.top || r.signing.last == nil && r.failedFrame(tab, s.frameID) }); err != nil && r.takeover == nil {
		return err
	}
	if status := r.traffic.status(tab.Top().State.Loader); status >= http.StatusBadRequest && status != http.StatusUnauthorized && r.takeover == nil {
		return r.notLoaded(status, "")
	}
	return r.pause(outcome.UnrecognisedPage, "found nothing to do at "+r.shown(tab.Top().State.URL))
}

func (r *run) failedFrame(tab *view.Tab, id string) bool {
	return slices.ContainsFunc(tab.Page.Frames(), func(f *page.Frame) bool { return f.ID == id && f.State().Failed })
}
