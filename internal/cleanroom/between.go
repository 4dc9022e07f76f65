package cleanroom

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"usher/internal/outcome"
	"usher/internal/page"
	"usher/internal/probe"
	"usher/internal/view"
)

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
	if !r.stuck() {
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
