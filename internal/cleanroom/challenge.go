package cleanroom

import (
	"context"
	"slices"
	"time"

	"usher/internal/outcome"
	"usher/internal/probe"
	"usher/internal/view"
)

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
