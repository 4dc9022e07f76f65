package cleanroom

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"usher/internal/outcome"
	"usher/internal/probe"
	"usher/internal/site"
	"usher/internal/view"
)

// submission is a form that has been sent, and the page as it was before.
type submission struct {
	stage  string
	secret bool
	at     time.Time
	loader string
	alerts []view.Alert
	text   string
}

func (r *run) newSubmission(tab *view.Tab, stage string, secret bool) *submission {
	return &submission{stage, secret, time.Now(), tab.Top().State.Loader, tab.Alerts(), tab.Text()}
}

func (r *run) record(s *submission) error {
	r.signing.sent[s.stage], r.signing.last = s, s
	r.signing.leftForm = ""
	if s.secret {
		r.signing.secret = s
		r.job.Keys.Submitted()
	}
	return r.acted("submit")
}

// refused is the verdict on a submission that the site did not accept.
func (s *submission) refused(how string) error {
	switch {
	case strings.HasPrefix(s.stage, codeStage):
		return stop(outcome.CodeNeeded, "the site refused the code: %s", how)
	case strings.HasPrefix(s.stage, identifierStage):
		return stop(outcome.WrongCredentials, "the site refused the user name: %s", how)
	}
	return stop(outcome.WrongCredentials, "the site refused the user name or password: %s", how)
}

// newAlerts are the complaints that were not there before the submission.
func (s *submission) newAlerts(tab *view.Tab) []view.Alert {
	return slices.DeleteFunc(tab.Alerts(), func(a view.Alert) bool { return slices.Contains(s.alerts, a) })
}

// answers returns what the site itself said to requests that wrote to it after a submission.
func (r *run) answers(s *submission) []exchange {
	return slices.DeleteFunc(r.traffic.since(s.at), func(x exchange) bool {
		return !x.writes() || !r.traffic.hosts.Match(x.url) && !site.SameSite(x.url.Hostname(), r.job.Site.URL().Hostname())
	})
}

// awaitsAnswer reports whether the last submission has gone to the site and nothing has come back.
func (r *run) awaitsAnswer() bool {
	return r.signing.last != nil && r.awaitsWrite(r.signing.last.at)
}

// awaitsWrite takes a write that stays open for a long poll, unless it was the first.
func (r *run) awaitsWrite(since time.Time) bool {
	return r.unanswered(since) || slices.ContainsFunc(r.answers(&submission{at: since}), func(x exchange) bool {
		return x.open() && !r.passed(x.began, probe.LongPoll)
	})
}

// unanswered reports whether the first write after a time, which is the form itself, is still open.
func (r *run) unanswered(since time.Time) bool {
	writes := r.answers(&submission{at: since})
	return len(writes) > 0 && writes[0].open()
}

// refusedOutright finds a refusal that the site has put into words or into a status.
func (r *run) refusedOutright(tab *view.Tab) error {
	last := r.signing.last
	if last == nil || r.awaitsAnswer() || tab.SignOut() && !tab.Asks() {
		return nil
	}
	alerts := last.newAlerts(tab)
	says := func(kinds ...string) bool {
		return slices.ContainsFunc(alerts, func(a view.Alert) bool { return slices.Contains(kinds, a.Kind) })
	}
	answered := func(statuses ...int) bool {
		return slices.ContainsFunc(r.answers(last), func(x exchange) bool { return slices.Contains(statuses, x.status) })
	}
	switch {
	// "Wrong password; the account will be locked after three more" is still a wrong password.
	case says("locked", "throttled") || answered(http.StatusLocked):
		return stop(outcome.AccountLocked, "the site says that the account is locked, or has had too many attempts")
	case says("wrong"):
		return last.refused("it says so")
	case answered(http.StatusTooManyRequests) && tab.Challenge() == "":
		return stop(outcome.AccountLocked, "the site answered 429: too many attempts")
	}
	return nil
}

// slowPage is how long a page may keep its form after an answer that looked like success.
const slowPage = 3 * time.Second

// askedAgain judges a form that is still, or again, there after it was sent. The
// words of a refusal differ with the language, so it goes by what the site did.
func (r *run) askedAgain(ctx context.Context, tab *view.Tab, frame *view.Frame, sent *submission) error {
	if r.awaitsAnswer() || !r.quiet(tab, probe.Grace) {
		return nil
	}
	if sent != r.signing.last && r.signing.last.secret {
		sent = r.signing.last // a refused code may lead back to the start
	}
	status := 0
	for _, x := range r.answers(sent) {
		if x.failed || x.status >= http.StatusInternalServerError {
			return r.unlessPaused(stop(outcome.SiteUnreachable, "the site failed to answer the form (status %d)", x.status))
		}
		status = max(status, x.status)
	}
	at := r.traffic.last()
	var (
		reloaded  = tab.Top().State.Loader != sent.loader || frame != tab.Top() && slices.ContainsFunc(r.answers(sent), func(x exchange) bool { return x.document })
		cleared   = !slices.ContainsFunc(frame.Form(view.Login).Fields, func(f view.Field) bool { return f.Filled && (f.Role != view.Username || !sent.secret) })
		complains = len(sent.newAlerts(tab)) > 0 || at.dialog.After(sent.at)
		answered  = at.answered.After(sent.at)
		button    = frame.Form(view.Login).Submit
		working   = tab.Busy() || !cleared && button != nil && button.Disabled
		stored    = at.stored.After(sent.at)
	)
	var how string
	switch {
	case status >= http.StatusBadRequest && !working:
		how = "it answered with an error status"
	case reloaded && !working && (sent.secret || complains):
		how = "it showed the form again"
	case (complains || answered && sent.secret && (cleared || tab.Text() != sent.text)) && !working && !stored:
		how = "it kept the form and answered beside it"
	// A site that stored something may be about to move on.
	case (complains || answered && sent.secret) && !working && r.quiet(tab, slowPage):
		how = "it kept the form"
	default:
		return r.stalled(ctx, tab)
	}
	if !complains && sent.secret && status < http.StatusBadRequest && r.inEmbeddedFrame(tab, frame) && stored {
		return stop(outcome.SessionNotPortable, "the form's frame is on another site, and its cookie is not sent back there")
	}
	return r.unlessPaused(sent.refused(how))
}

// inEmbeddedFrame reports whether a frame is cross-site, where browsers drop ordinary cookies.
func (r *run) inEmbeddedFrame(tab *view.Tab, frame *view.Frame) bool {
	return frame.Document.Session != tab.Page.Session
}
