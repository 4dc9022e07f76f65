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
	"usher/internal/page"
	"usher/internal/probe"
	"usher/internal/site"
)

// oneTime matches parameters that must not be sent a second time.
var oneTime = regexp.MustCompile(`(?i)(^|[?&#])(code|ticket|state|nonce|token|\w+_token|saml\w+|otp|magic)=`)

// landing is an address that may be asked for again.
func (r *run) landing(u *url.URL) string {
	address := r.shown(u.String())
	if u.RawQuery != "" && !oneTime.MatchString(u.RawQuery) && !r.echoedIn(u.String()) {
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
func (r *run) proveByRequest(ctx context.Context, session *Session, addresses []string) bool {
	transport := r.cell.client.Transport(TLS(r.job.Site))
	defer transport.CloseIdleConnections()
	var client probe.Client = probe.Plain{Transport: transport, Identity: session.Identity}
	for i, viaBrowser := 0, false; i < len(addresses); i++ {
		limited, cancel := context.WithTimeout(ctx, requestLimit)
		learned, proved, err := probe.Learn(limited, client, r.job.Site, addresses[i], session.Probe.Tokens, &session.State)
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
		r.note("%s, loaded again, is %v with the session and %v without", r.shown(address), signedIn, anonymous)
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
