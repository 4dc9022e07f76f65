package cleanroom

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"usher/internal/browser"
	"usher/internal/outcome"
	"usher/internal/page"
	"usher/internal/probe"
	"usher/internal/site"
	"usher/internal/view"
)

// proofState keeps a run from seeking the same evidence twice.
type proofState struct {
	// worthTrying is set when something other than a typed secret may have signed the run in.
	worthTrying bool
	asked       string // the page that plain requests were last tried on
	visited     string // and the one that was last loaded again
	// reloadAsks is set if the page, loaded again with the state, wanted a sign-in.
	reloadAsks bool
	// leftBehind is set if some of the app's state could not be handed over.
	leftBehind bool
	nameOnly   bool
}

// conclude seeks evidence on a page that asks for nothing. It returns errDone if
// there is some, a verdict if there will be none, and nil to keep watching.
func (r *run) conclude(ctx context.Context, tab *view.Tab) error {
	at, err := url.Parse(tab.Top().State.URL)
	sent := r.signing.secret
	acted := sent != nil || r.signing.sso || r.signing.proof.worthTrying || !r.traffic.last().asserted.IsZero()
	if err != nil || tab.Page != r.cell.main || !acted && !r.remembers() {
		return nil
	}
	hosts, look := r.appHosts(at), r.lookOf(tab, at)
	if !hosts.Match(at) {
		return nil
	}
	if r.halfWay(tab, at) {
		return r.atHalfWay(ctx, tab, hosts, look)
	}
	if !look.SignOut {
		switch complains := sent != nil && len(sent.newAlerts(tab)) > 0; {
		case look.Text == "" && !r.quiet(tab, slowPage), tab.Busy() && !r.quiet(tab, slowPage):
			return nil
		case sent == nil && tab.Invites():
			return nil
		// A complaint beside a way back to the form is an error page, which anonymous visitors do not get either.
		case complains && tab.Invites():
			if !r.quiet(tab, probe.Grace) {
				return nil
			}
			return r.unlessPaused(sent.refused("it showed an error"))
		}
	}
	return r.prove(ctx, tab, hosts, look)
}

func (r *run) lookOf(tab *view.Tab, at *url.URL) probe.Look {
	address, fragment := r.landing(at), tab.Top().State.Fragment
	// A form that was sent by GET has no address to come back to: asking again would count as a failed sign-in.
	if r.echoedIn(at.RawQuery) && !r.traffic.document(tab.Top().State.Loader).redirected {
		address = site.Origin(at) + "/"
	} else if !r.echoedIn(fragment) && !oneTime.MatchString(fragment) {
		address += fragment
	}
	return probe.LookOf(address, tab, r.job.Account.Username)
}

// proveBesideForm is for a site that leaves its form on the page. It takes requests
// alone for evidence, since every look at such a page finds a form.
func (r *run) proveBesideForm(ctx context.Context, tab *view.Tab) error {
	at, err := url.Parse(tab.Top().State.URL)
	moment := tab.Top().State.Loader + r.traffic.last().stored.String()
	if err != nil || tab.Page != r.cell.main || r.signing.proof.asked == moment || !r.appHosts(at).Match(at) {
		return nil
	}
	r.signing.proof.asked = moment
	look := r.lookOf(tab, at)
	session, err := r.newSession(ctx, tab, r.appHosts(at), look)
	if err != nil {
		return err
	}
	addresses, tokens := r.candidates(session, look)
	// A login page that only names its visitor may be repeating what was typed.
	if session.Probe.Tokens = tokens; !r.proveByRequest(ctx, session, addresses) || !session.Probe.Firm() {
		return nil
	}
	return r.proved(session, look)
}

func (r *run) newSession(ctx context.Context, tab *view.Tab, hosts site.Hosts, look probe.Look) (*Session, error) {
	state, err := r.collect(ctx, tab, hosts)
	return &Session{Hosts: hosts, State: state, Landing: r.shown(look.URL), Identity: r.traffic.identity()}, err
}

func (r *run) proved(session *Session, look probe.Look) error {
	if r.typed.heldBy(look.Text) {
		look.Text = ""
	}
	session.Probe.Page = look
	r.report.Session = session
	r.note("signed in at %s", session.Landing)
	return errDone
}

func (r *run) remembers() bool {
	return len(r.job.Remembered.Cookies)+len(r.job.Remembered.Origins) > 0
}

func (r *run) prove(ctx context.Context, tab *view.Tab, hosts site.Hosts, look probe.Look) error {
	proof := &r.signing.proof
	at := r.traffic.last()
	moment := tab.Top().State.Loader + look.URL + latest(at.stored, at.answered).String()
	settled := r.quiet(tab, 0) && (look.SignOut || look.Named || r.quiet(tab, probe.Grace/2))
	if proof.asked == moment && (!settled || proof.visited == moment+look.Text) {
		look.Named = look.Named && !proof.nameOnly
		return r.unproved(tab, look, proof.visited == moment+look.Text)
	}
	session, err := r.newSession(ctx, tab, hosts, look)
	if err != nil {
		return err
	}
	state := session.State
	whole := !slices.ContainsFunc(state.Origins, func(o page.OriginState) bool { return o.Unportable })
	proof.leftBehind = proof.leftBehind || !whole
	// A page may greet a visitor whom it has not let in, from a cookie that holds only the name.
	proof.nameOnly = len(state.Origins) == 0 && !slices.ContainsFunc(state.Cookies, func(c browser.Cookie) bool {
		return !strings.EqualFold(string(unpercent([]byte(c.Value))), r.job.Account.Username)
	}) && len(state.Cookies) > 0
	doubtful := proof.nameOnly || tab.Invites()
	// A page that still invites a sign-in has more to prove than a cookie can.
	proved := false
	if proof.asked != moment && whole && (!tab.Invites() || look.Named) {
		var addresses []string
		addresses, session.Probe.Tokens = r.candidates(session, look)
		proved = r.proveByRequest(ctx, session, addresses) && (session.Probe.Firm() || !doubtful)
	}
	proof.asked = moment
	if !proved && settled {
		proof.visited = moment + look.Text
		if proof.nameOnly {
			look.Named = false
		} else if proved, err = r.proveByPage(ctx, session, &look); err != nil {
			return err
		}
	}
	if !proved {
		return r.unproved(tab, look, settled)
	}
	session.Rotates = probe.Rotated(state, session.State)
	return r.proved(session, look)
}

// unproved gives the verdict once every kind of evidence has been sought and the page has nothing more to say.
func (r *run) unproved(tab *view.Tab, look probe.Look, exhausted bool) error {
	sent := r.signing.secret
	if !exhausted || !r.quiet(tab, probe.Grace) || r.signing.fallback != "" {
		return nil
	}
	refusedByStatus := sent != nil && slices.ContainsFunc(r.answers(sent), func(x exchange) bool { return x.status/100 == 4 })
	switch {
	case look.SignOut, look.Named && !tab.Invites() && !refusedByStatus && sent != nil && len(sent.newAlerts(tab)) == 0:
		return r.notPortable()
	case sent == nil:
		return nil
	case tab.Invites() && (sent.loader != tab.Top().State.Loader || !r.traffic.last().stored.After(sent.at)) || refusedByStatus || len(sent.newAlerts(tab)) > 0:
		return r.unlessPaused(sent.refused("it did not sign the browser in"))
	case r.signing.proof.reloadAsks && !r.traffic.last().stored.After(sent.at) && r.traffic.document(tab.Top().State.Loader).writes():
		return r.unlessPaused(sent.refused("it answered the form with a page that leads nowhere"))
	case !r.quiet(tab, slowPage):
		return nil
	case r.signing.proof.reloadAsks && (r.signing.proof.leftBehind || sent.loader == tab.Top().State.Loader):
		return r.notPortable()
	case r.job.Pause != nil && len(tab.Top().Forms) > 0: // it wants something that a person may understand
		return nil
	}
	return r.unlessPaused(stop(outcome.NoSuccessSignal, "the form has gone, but nothing shows that the browser is signed in"))
}

func (r *run) notPortable() error {
	return stop(outcome.SessionNotPortable, "the sign-in worked, but the session does not work in another browser: "+
		"it is kept in memory, bound to a key that cannot be exported, shared with the provider, or holds the password")
}
