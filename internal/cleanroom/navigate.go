package cleanroom

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"usher/internal/outcome"
	"usher/internal/page"
	"usher/internal/site"
	"usher/internal/view"
)

// open loads an address that the policy gave, or that has been checked against it.
func (r *run) open(ctx context.Context, address string) error {
	if err := r.acted("open %s", r.shown(address)); err != nil {
		return err
	}
	return r.load(ctx, address)
}

func (r *run) load(ctx context.Context, address string) error {
	err := r.cell.main.Navigate(ctx, address)
	failure, ok := errors.AsType[*page.LoadError](err)
	if !ok {
		return err
	}
	status := 0
	if all := r.traffic.since(r.actedAt); len(all) > 0 {
		status = all[len(all)-1].status
	}
	return r.notLoaded(status, failure.Text)
}

// notLoaded says why a tab has no page.
func (r *run) notLoaded(status int, cause string) error {
	if err := r.traffic.violated(); err != nil {
		return err
	}
	if err := r.traffic.strayed(func(s stray) bool { return s.top }); err != nil {
		return r.staleOr(err)
	}
	if why := r.cell.client.WhySince(r.began); why != nil && status == 0 && r.traffic.hosts.MatchName(hostOf(why.Addr)) {
		if why.Refused() {
			return stop(outcome.OriginNotAllowed, "%v", why)
		}
		return stop(outcome.SiteUnreachable, "%v", why)
	}
	switch {
	case status == http.StatusUnauthorized && r.signing.secret != nil:
		return r.signing.secret.refused("the site answered 401")
	case status == http.StatusUnauthorized || strings.Contains(cause, "AUTH_CREDENTIALS"):
		return stop(outcome.SessionNotPortable, "the site asks for HTTP authentication, which leaves no session to hand over: give it `inject: {basic: true}` and use http_request")
	case status == http.StatusForbidden || status == http.StatusTooManyRequests:
		return stop(outcome.SiteBlocked, "the site answered %d", status)
	case status >= http.StatusBadRequest:
		return stop(outcome.SiteUnreachable, "the site answered %d", status)
	case strings.Contains(cause, "ERR_CERT"):
		return stop(outcome.SiteUnreachable, "the site's certificate is not trusted (%s): name its authority with tls.ca_file", cause)
	}
	return stop(outcome.SiteUnreachable, "the page did not load (%s)", cause)
}

func hostOf(addr string) string { return (&url.URL{Host: addr}).Hostname() }

// onCourse stops a run whose tab has failed to load or has left the site.
func (r *run) onCourse(tab *view.Tab) error {
	top := tab.Top().State
	if top.Failed && r.quiet(tab, 0) {
		return r.notLoaded(r.traffic.status(top.Loader), "network error")
	}
	if r.job.Explain || r.signing.secret != nil || r.takeover != nil {
		return nil
	}
	// A sign-in may land anywhere in the site's own domain; secrets are checked more closely.
	home := r.job.Site.URL().Hostname()
	return r.staleOr(r.traffic.strayed(func(s stray) bool { return s.top && !site.SameSite(s.url.Hostname(), home) }))
}

// staleOr blames a page that left while its form was being filled, and otherwise returns err.
func (r *run) staleOr(err error) error {
	if err != nil && r.signing.leftForm != "" {
		return errStale
	}
	return err
}

var errStale = stop(outcome.GenerationStale, "the page navigated while its form was being filled")

// shown is an address as the trace and the agent may see it.
func (r *run) shown(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	path, _, _ := strings.Cut(u.EscapedPath(), ";") // Java puts its session id there
	if r.echoedIn(path) {
		path = "/"
	}
	return site.Origin(u) + path
}

// echoedIn reports whether the site has put a secret into an address. With a password
// such as "admin" it may only seem so, and the agent has been told that word already.
func (r *run) echoedIn(address string) bool {
	return r.typed.heldBy(address) && !r.typed.heldBy(r.job.Site.LoginURL+" "+r.job.Account.Username)
}

// stallLimit is how long a page may show nothing that usher can use.
const stallLimit = 8 * time.Second
