package cleanroom

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"usher/internal/outcome"
	"usher/internal/probe"
	"usher/internal/view"
)

// judge reads the site's answer to the last form. It reports false if there is a form to fill next.
func (s *signUp) judge(ctx context.Context, tab *view.Tab, form *view.Form) (bool, error) {
	if err := s.undelivered(s.sent); err != nil {
		return true, err
	}
	sameForm := form != nil && shapeOf(form) == s.sentForm
	showsError := s.frameWith(tab, s.policy.Error.Selector) != nil
	if s.sent.secret && !showsError && s.signalled(tab, sameForm) {
		s.note("the site signals success")
		return true, cmp.Or(s.passwords.Accepted(), errDone)
	}
	if !s.quiet(tab, probe.Grace) && (sameForm || !tab.SignOut() && !tab.Top().MailSent) {
		return true, nil
	}
	alerts := s.sent.newAlerts(tab)
	errorStatus := slices.ContainsFunc(s.carried(s.sent), func(x exchange) bool { return x.status/100 == 4 })
	// A page that empties its own form in place is done with it.
	reset := sameForm && tab.Top().State.Loader == s.sent.loader && !slices.ContainsFunc(form.Fields, func(f view.Field) bool { return f.Filled })
	switch {
	case showsError || has(alerts, "taken") || sameForm && (errorStatus || len(alerts) > 0 && !reset):
		return s.refused(ctx, form, alerts)
	case sameForm && !s.traffic.last().sent.After(s.sent.at):
		if !s.quiet(tab, slowPage) {
			return true, nil
		}
		return true, s.giveUp("the page would not send its form: it may need a value under signup.fields")
	case sameForm && !s.sent.secret:
		return true, s.giveUp("the site did not move on from the first step")
	case form != nil && !sameForm && (!s.sent.secret || !form.Has(view.NewPassword)):
		return false, nil
	case s.sent.secret:
		// Nothing says whether the account exists, so signing in will.
		return true, errDone
	}
	return false, nil
}

// refused deals with a complaint. A site may complain and make the account all
// the same, so a password is dropped only once it is certain that no account has it:
// the complaint is about the password, or sending the form again draws the same one.
func (s *signUp) refused(ctx context.Context, form *view.Form, alerts []view.Alert) (bool, error) {
	complaint := fmt.Sprint("complaint: ", alerts)
	aboutPassword := has(alerts, "password_rule") || strings.Contains(strings.ToLower(complaint), "passw")
	switch {
	case !s.sent.secret:
		return true, s.giveUp("the site refused the sign-up form")
	case has(alerts, "taken") && s.offered == 1:
		return true, s.giveUp("the site says that the name or address is taken")
	case has(alerts, "taken") || !aboutPassword && s.complaint != "" && s.complaint != complaint:
		return true, errDone
	}
	certain := aboutPassword || s.complaint == complaint
	if !aboutPassword {
		s.complaint = complaint
	}
	if certain && s.offered >= mostOffers {
		return true, s.giveUp("the site refused the sign-up form")
	}
	if s.offered >= mostOffers {
		return true, errDone
	}
	s.sent = nil
	if certain {
		s.note("the site refused the form; trying another password")
		if err := s.passwords.Refused(true); err != nil {
			return true, err
		}
	}
	if form == nil {
		return true, s.open(ctx, s.policy.URL)
	}
	return false, nil
}

func has(alerts []view.Alert, kind string) bool {
	return slices.ContainsFunc(alerts, func(a view.Alert) bool { return a.Kind == kind })
}

func (s *signUp) signalled(tab *view.Tab, sameForm bool) bool {
	want, top := s.policy.Success, tab.Top().State
	at, err := url.Parse(top.URL + top.Fragment)
	return s.frameWith(tab, want.Selector) != nil || want.URL != "" && err == nil && s.job.Site.Reached(want.URL, at) ||
		want.URLChanges && !sameForm && s.shown(top.URL) != s.sentFrom && len(s.sent.newAlerts(tab)) == 0
}

func (s *signUp) giveUp(why string) error {
	var err error
	if s.offered > 0 {
		err = s.passwords.Refused(false)
	}
	return cmp.Or(err, stop(outcome.SiteRejectedPassword, "%s", why))
}
