package cleanroom

import (
	"context"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"sync"
	"time"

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
}

// midway matches the addresses of pages that stand between a password and a session.
var midway = regexp.MustCompile(`(?i)[/_-](2fa|mfa|otp|totp|two.?(factor|step)|challenge|webauthn|push|verif(y|ication))\b`)

// conclude seeks evidence on a page that asks for nothing. It returns errDone if
// there is some, a verdict if there will be none, and nil to keep watching.
func (r *run) conclude(ctx context.Context, tab *view.Tab) error {
	at, err := url.Parse(tab.Top().State.URL)
	sent := r.signing.secret
	acted := sent != nil || r.signing.sso || r.signing.proof.worthTrying || !r.traffic.last().asserted.IsZero()
	if err != nil || tab.Page != r.cell.main || !acted && !r.remembers() {
		return nil
	}
	hosts := r.appHosts(at)
	if !hosts.Match(at) {
		return nil
	}
	look := probe.LookOf(r.landing(at)+tab.Top().State.Fragment, tab, r.job.Account.Username)
	if r.typed.heldBy(look.URL) || oneTime.MatchString(tab.Top().State.Fragment) {
		look.URL = r.landing(at)
	}
	if !look.SignOut {
		switch complains := sent != nil && len(sent.newAlerts(tab)) > 0; {
		case look.Text == "" && !r.quiet(tab, slowPage), tab.Busy() && !r.quiet(tab, slowPage):
			return nil
		case midway.MatchString(at.Path), mustChangePassword(tab):
			return nil
		case sent == nil && tab.Invites():
			return nil
		// A complaint beside a way back to the form is an error page, which anonymous visitors do not get either.
		case complains && tab.Invites() && !look.Named:
			if !r.quiet(tab, probe.Grace) {
				return nil
			}
			return r.unlessPaused(sent.refused("it showed an error"))
		}
	}
	return r.prove(ctx, tab, hosts, look)
}

func (r *run) remembers() bool {
	return len(r.job.Remembered.Cookies)+len(r.job.Remembered.Origins) > 0
}

func mustChangePassword(tab *view.Tab) bool {
	return slices.ContainsFunc(tab.Top().Forms, func(f view.Form) bool { return f.Has(view.NewPassword) })
}

func (r *run) prove(ctx context.Context, tab *view.Tab, hosts site.Hosts, look probe.Look) error {
	proof := &r.signing.proof
	at := r.traffic.last()
	moment := tab.Top().State.Loader + look.URL + latest(at.stored, at.answered).String()
	settled := r.quiet(tab, 0) && (look.SignOut || look.Named || r.quiet(tab, probe.Grace/2))
	if proof.asked == moment && (!settled || proof.visited == moment+look.Text) {
		return r.unproved(tab, look, proof.visited == moment+look.Text)
	}
	state, err := r.collect(ctx, tab, hosts)
	if err != nil {
		return err
	}
	session := &Session{Hosts: hosts, State: state, Landing: r.shown(look.URL), UserAgent: r.cell.context.Browser.UserAgent}
	whole := !slices.ContainsFunc(state.Origins, func(o page.OriginState) bool { return o.Unportable })
	proof.leftBehind = proof.leftBehind || !whole
	// A page that still invites a sign-in has more to prove than a cookie can.
	proved := false
	if proof.asked != moment && whole && (!tab.Invites() || look.Named) {
		proved = r.proveByRequest(ctx, session, look)
	}
	proof.asked = moment
	if !proved && settled {
		proof.visited = moment + look.Text
		if proved, err = r.proveByPage(ctx, session, &look); err != nil {
			return err
		}
	}
	if !proved {
		return r.unproved(tab, look, settled)
	}
	session.Rotates = session.Rotates || probe.Rotated(state, session.State)
	if r.typed.heldBy(look.Text) {
		look.Text = ""
	}
	session.Probe.Page = look
	r.report.Session = session
	r.note("signed in at %s", session.Landing)
	return errDone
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
	case tab.Invites() || refusedByStatus || len(sent.newAlerts(tab)) > 0:
		return r.unlessPaused(sent.refused("it did not sign the browser in"))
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

// oneTime matches parameters that must not be sent a second time.
var oneTime = regexp.MustCompile(`(?i)(^|[?&#])(code|ticket|state|nonce|token|\w+_token|saml\w+|otp|magic)=`)

// landing is an address that may be asked for again.
func (r *run) landing(u *url.URL) string {
	address := r.shown(u.String())
	if u.RawQuery != "" && !oneTime.MatchString(u.RawQuery) && !r.typed.heldBy(u.String()) {
		address += "?" + u.RawQuery
	}
	return address
}

// mostCalls is how many of the app's own requests are tried as evidence.
const mostCalls = 4

// candidates lists addresses that may answer a session differently, best first, and the headers that the app sends.
func (r *run) candidates(session *Session, look probe.Look) (addresses []string, tokens []probe.Token) {
	var plain, authorised []string
	since := r.began
	if last := r.signing.secret; last != nil {
		since = last.at
	}
	for _, x := range r.traffic.since(since) {
		own := session.Hosts.Match(x.url) || session.Hosts.MatchName(site.Registrable(x.url.Hostname())) ||
			site.SameSite(x.url.Hostname(), r.job.Site.URL().Hostname())
		if x.document || x.status/100 != 2 || !own || r.providers().Match(x.url) {
			continue
		}
		found := probe.FindTokens(x.url, x.headers, &session.State)
		for _, token := range found {
			if !slices.ContainsFunc(tokens, func(t probe.Token) bool { return t.Origin == token.Origin && t.Header == token.Header }) {
				tokens = append(tokens, token)
			}
		}
		switch address := r.landing(x.url); {
		case x.method != http.MethodGet || oneTime.MatchString(x.url.RawQuery):
		case len(found) > 0:
			authorised = append(authorised, address)
		default:
			plain = append(plain, address)
		}
	}
	if own := (probe.Probe{}).Address(r.job.Site); own != "" {
		return []string{own}, tokens
	}
	rank := func(calls []string) []string {
		slices.SortStableFunc(calls, func(a, b string) int { return aboutUser(b) - aboutUser(a) })
		calls = slices.Compact(calls)
		return calls[:min(len(calls), mostCalls)]
	}
	if len(session.State.Cookies) == 0 {
		return rank(authorised), tokens
	}
	landing, _ := url.Parse(look.URL)
	addresses = slices.Concat([]string{r.landing(landing)}, rank(authorised), rank(plain))
	for _, u := range []*url.URL{landing.ResolveReference(&url.URL{Path: "/"}), r.job.Site.URL()} {
		if address := r.landing(u); session.Hosts.Match(u) && !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	return addresses, tokens
}

var userCall = regexp.MustCompile(`(?i)/(me|whoami|user|userinfo|session|profile|account|settings|current\w*)\b`)

func aboutUser(address string) int { return len(userCall.FindStringIndex(address)) }

// requestLimit is how long one pair of requests may take before the next kind of evidence is tried.
const requestLimit = 15 * time.Second

// proveByRequest looks for an address that answers the session's state and an anonymous visitor differently.
func (r *run) proveByRequest(ctx context.Context, session *Session, look probe.Look) bool {
	addresses, tokens := r.candidates(session, look)
	session.Probe.Tokens = tokens
	transport := r.cell.client.Transport(TLS(r.job.Site))
	defer transport.CloseIdleConnections()
	var client probe.Client = probe.Plain{Transport: transport, UserAgent: session.UserAgent}
	for i, viaBrowser := 0, false; i < len(addresses); i++ {
		limited, cancel := context.WithTimeout(ctx, requestLimit)
		learned, proved, err := probe.Learn(limited, client, r.job.Site, addresses[i], tokens, &session.State)
		cancel()
		session.State = session.State.Without(r.typed.heldBy)
		if proved {
			learned.Browser = viaBrowser
			session.Probe = learned
			r.note("evidence: %s answers this session %d and an anonymous visitor %d", r.shown(addresses[i]), learned.SignedIn.Status, learned.Anonymous.Status)
			return true
		}
		if i == 0 && !viaBrowser && ctx.Err() == nil && (err != nil || learned.SignedIn.Refusal()) {
			r.note("the site refuses plain requests; asking through the browser")
			client, viaBrowser, i = probe.Browser{Open: r.openContext}, true, -1
			addresses = addresses[:min(len(addresses), 3)]
		}
	}
	return false
}

func (r *run) openContext(ctx context.Context) (*browser.Context, func(), error) {
	c, err := r.room.open(ctx, r.job.Site)
	if err != nil {
		return nil, nil, err
	}
	return c.context, func() { r.room.discard(c) }, nil
}

// proveByPage loads the landing page twice more: with nothing but the state to be handed over, and with nothing.
func (r *run) proveByPage(ctx context.Context, session *Session, look *probe.Look) (bool, error) {
	if len(session.State.Cookies)+len(session.State.Origins) == 0 {
		r.signing.proof.reloadAsks = true
		return false, nil
	}
	for _, address := range []string{look.URL, r.job.Site.LoginURL} {
		tried := *look
		tried.URL = address
		var anonymous probe.Verdict
		var anonymousErr error
		var both sync.WaitGroup
		both.Go(func() { anonymous, _, anonymousErr = r.visit(ctx, tried, session.Hosts, page.State{}) })
		signedIn, after, err := r.visit(ctx, tried, session.Hosts, session.State)
		both.Wait()
		if err != nil || anonymousErr != nil {
			return false, context.Cause(ctx)
		}
		if signedIn != probe.Alive {
			r.signing.proof.reloadAsks = signedIn == probe.Dead
			return false, nil
		}
		session.State = after // loading the page may have spent a token
		if anonymous != probe.Alive {
			*look = tried
			r.note("evidence: %s shows this session a signed-in page, and an anonymous visitor none", r.shown(address))
			return true, nil
		}
	}
	return false, nil
}

func (r *run) visit(ctx context.Context, look probe.Look, hosts site.Hosts, state page.State) (probe.Verdict, page.State, error) {
	c, err := r.room.open(ctx, r.job.Site)
	if err != nil {
		return probe.Down, state, err
	}
	defer r.room.discard(c)
	if err := c.restore(ctx, state); err != nil {
		return probe.Down, state, err
	}
	verdict, err := look.Visit(ctx, c.main, r.job.Account, hosts)
	if err != nil || verdict != probe.Alive {
		return verdict, state, err
	}
	all, err := c.read(ctx, hosts, state.Origins)
	return verdict, r.appState(all, hosts), err
}
