package cleanroom

import (
	"context"
	"net/url"
	"regexp"

	"usher/internal/outcome"
	"usher/internal/probe"
	"usher/internal/site"
	"usher/internal/view"
)

var homePath = regexp.MustCompile(`(?i)(^|/(home|dashboard|app|admin|overview|inbox|index(\.\w+)?))/?$`)

// halfWay reports whether a page may stand between a password and a session. Such
// a page often offers to sign out, and anonymous visitors do not get it either.
func (r *run) halfWay(tab *view.Tab, at *url.URL) bool {
	if probe.Midway(at.Path) {
		return true
	}
	// Where the site has sent the browser to its home page, the words there are the app's own.
	if homePath.MatchString(at.Path) && r.traffic.document(tab.Top().State.Loader).redirected {
		return false
	}
	return tab.Top().Gate || tab.SignOut() && tab.Brief() && (has(tab.Alerts(), "locked") || tab.Challenge() == view.Captcha || tab.Top().MailSent)
}

// atHalfWay lets the app's front page decide: if that is served to the session, the sign-in is complete.
func (r *run) atHalfWay(ctx context.Context, tab *view.Tab, hosts site.Hosts, look probe.Look) error {
	at, err := url.Parse(look.URL)
	if err != nil || !r.quiet(tab, probe.Grace/2) {
		return err
	}
	if loader := tab.Top().State.Loader; r.signing.proof.asked != loader && at.Path != "/" {
		r.signing.proof.asked = loader
		session, err := r.newSession(ctx, tab, hosts, look)
		if err != nil {
			return err
		}
		if r.proveByRequest(ctx, session, []string{site.Origin(at) + "/"}) && session.Probe.Firm() {
			return r.proved(session, look)
		}
	}
	switch {
	case r.signing.secret == nil:
		return nil
	case has(tab.Alerts(), "locked"):
		return r.unlessPaused(errLocked)
	case tab.Challenge() == view.Captcha:
		return r.pause(outcome.Captcha, "the site shows a CAPTCHA")
	case tab.Top().MailSent:
		return r.followMail(ctx, tab)
	case tab.Top().Gate && r.quiet(tab, probe.Grace):
		return r.pause(outcome.UnrecognisedPage, "the site asks for something more at "+r.shown(look.URL))
	}
	return nil
}
