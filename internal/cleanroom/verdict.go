package cleanroom

import (
	"context"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"usher/internal/cdp"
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
	// again is set once a second way of sending it has been tried.
	again bool
}

func (r *run) newSubmission(tab *view.Tab, stage string, secret bool) *submission {
	return &submission{stage, secret, time.Now(), tab.Top().State.Loader, tab.Alerts(), tab.Text(), false}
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

var aboutSigningIn = regexp.MustCompile(`(?i)log[-_]?[io]n|sign[-_]?[io]n|auth|session|token|verify`)

// carried returns those of the answers that may be to the form itself, and not to a beacon that followed it.
func (r *run) carried(s *submission) []exchange {
	var own []exchange
	for i, x := range r.answers(s) {
		if i == 0 || x.document || x.redirected || aboutSigningIn.MatchString(x.url.Path) {
			own = append(own, x)
		}
	}
	return own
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

var errLocked = stop(outcome.AccountLocked, "the site says that the account is locked, or has had too many attempts")

// refusedOutright finds a refusal that the site has put into words or into a status.
func (r *run) refusedOutright(tab *view.Tab) error {
	last := r.signing.last
	// A signed-in page may say anything; see halfWay.
	if last == nil || r.awaitsAnswer() || tab.SignOut() && !tab.Asks() {
		return nil
	}
	alerts := last.newAlerts(tab)
	says := func(kinds ...string) bool {
		return slices.ContainsFunc(alerts, func(a view.Alert) bool { return slices.Contains(kinds, a.Kind) })
	}
	answered := func(statuses ...int) bool {
		return slices.ContainsFunc(r.carried(last), func(x exchange) bool { return slices.Contains(statuses, x.status) })
	}
	switch {
	// "Wrong password; the account will be locked after three more" is still a wrong password.
	case says("locked", "throttled") || answered(http.StatusLocked):
		return errLocked
	case says("blocked"):
		return stop(outcome.SiteBlocked, "the site refuses this browser")
	case says("down") && (tab.Asks() || tab.Brief()):
		return stop(outcome.SiteUnreachable, "the site says that it is unavailable")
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
	if err := r.undelivered(sent); err != nil {
		return r.unlessPaused(err)
	}
	at, carried, form := r.traffic.last(), r.carried(sent), frame.Form(view.Login)
	var (
		errorStatus = slices.ContainsFunc(carried, func(x exchange) bool { return x.status >= http.StatusBadRequest })
		reloaded    = tab.Top().State.Loader != sent.loader || slices.ContainsFunc(carried, func(x exchange) bool { return x.document })
		cleared     = !slices.ContainsFunc(form.Fields, func(f view.Field) bool { return f.Filled && (f.Role != view.Username || !sent.secret) })
		complains   = len(sent.newAlerts(tab)) > 0 || at.dialog.After(sent.at)
		answered    = at.answered.After(sent.at) && sent.secret
		working     = tab.Busy() || !cleared && form.Submit != nil && form.Submit.Disabled
		stored      = at.stored.After(sent.at)
	)
	if !at.sent.After(sent.at) && !complains && !working && !reloaded && tab.Text() == sent.text {
		return r.submitAgain(ctx, tab, frame, sent)
	}
	var how string
	switch {
	case working:
		return r.stalled(ctx, tab)
	case errorStatus:
		return r.unlessPaused(sent.refused("it answered with an error status"))
	case reloaded && (sent.secret || complains):
		how = "it showed the form again"
	case (complains || answered && cleared) && !stored, answered && r.bodySaysNo(ctx, carried):
		how = "it kept the form and answered beside it"
	// Otherwise the site may be about to move on.
	case (complains || answered) && (tab.SignOut() || r.quiet(tab, slowPage)):
		how = "it kept the form"
	default:
		return r.stalled(ctx, tab)
	}
	if stored && sent.secret {
		if err := r.proveBesideForm(ctx, tab); err != nil {
			return err
		}
		if !complains && r.inEmbeddedFrame(tab, frame) {
			return stop(outcome.SessionNotPortable, "the form's frame is on another site, and its cookie is not sent back there")
		}
	}
	return r.unlessPaused(sent.refused(how))
}

// undelivered finds a form that the site never judged, which is no refusal of what it held.
func (r *run) undelivered(sent *submission) error {
	writes := slices.DeleteFunc(r.traffic.since(sent.at), func(x exchange) bool { return !x.writes() })
	for _, x := range writes {
		// A browser asks the other host first, so this can fail before the guard sees it.
		if x.redirected && !r.job.Account.MayType(x.url) {
			return stop(outcome.RedirectChainNotAllowed, "the site redirected the submitted form to %s", site.Origin(x.url))
		}
	}
	judges := r.carried(sent)
	if len(judges) == 0 { // a sign-in service on another host
		judges = writes[:min(1, len(writes))]
	}
	for _, x := range judges {
		if x.failed || x.status >= http.StatusInternalServerError {
			return stop(outcome.SiteUnreachable, "%s failed to answer the form (status %d)", site.Origin(x.url), x.status)
		}
	}
	return nil
}

var negative = regexp.MustCompile(`(?i)"(ok|success|authenticated|valid|logged_?in|result)"\s*:\s*false|"errors?"\s*:\s*(true|"[^"]|\{"|\[[^\]])|"status"\s*:\s*"(error|fail)`)

// bodySaysNo reads the answer of an API that refuses with a 200.
func (r *run) bodySaysNo(ctx context.Context, carried []exchange) bool {
	if len(carried) == 0 {
		return false
	}
	last := carried[len(carried)-1]
	var answer struct {
		Body string `json:"body"`
	}
	return last.session.Call(ctx, "Network.getResponseBody", cdp.Params{"requestId": last.id}, &answer) == nil && negative.MatchString(answer.Body)
}

// inEmbeddedFrame reports whether a frame is cross-site, where browsers drop ordinary cookies.
func (r *run) inEmbeddedFrame(tab *view.Tab, frame *view.Frame) bool {
	return frame.Document.Session != tab.Page.Session
}
