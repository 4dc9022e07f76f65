package cleanroom

import (
	"bytes"
	"context"
	"net/http"
	"regexp"
	"slices"
	"time"

	"usher/internal/page"
	"usher/internal/probe"
	"usher/internal/view"
)

// concludeEarly proves a sign-in while the browser is still drawing the landing
// page, in the common case where its HTML leaves no doubt: the form was answered
// with a cookie and a redirect to the home page, which offers to sign out, asks
// for nothing and stores nothing. Anything else waits for the page.
func (r *run) concludeEarly(ctx context.Context) (err error) {
	if r.signing.proof.triedEarly || !r.mayConcludeEarly() {
		r.hold.release()
		return nil
	}
	documents := slices.DeleteFunc(r.traffic.since(r.signing.secret.at), func(x exchange) bool { return !x.document })
	if len(documents) == 0 {
		return nil
	}
	landed := documents[len(documents)-1]
	if landed.status != http.StatusOK || landed.frameID != r.cell.main.TargetID {
		return nil
	}
	r.signing.proof.triedEarly = true
	defer func() {
		if err == nil {
			r.hold.release()
		}
	}()
	hosts := r.appHosts(landed.url)
	if !landed.redirected || landed.writes() || !mayBeHome(landed.url) || !hosts.Match(landed.url) {
		return nil
	}
	cookies, err := r.cell.context.Cookies(ctx)
	if err != nil {
		return err
	}
	address := r.landing(landed.url)
	session := r.sessionOf(hosts, r.appState(page.State{Cookies: cookies}, hosts), address)
	transport := r.cell.client.Transport(TLS(r.job.Site))
	defer transport.CloseIdleConnections()
	client := &keepsPage{Client: probe.Plain{Transport: transport, Identity: session.Identity}, state: &session.State}
	limited, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	before := session.State
	learned, proved, err := probe.Learn(limited, client, r.job.Site, address, nil, &session.State)
	if err != nil || !proved || !learned.SignedIn.SignOut || !learned.Firm() || !leavesNoDoubt(client.html) {
		// The page goes on loading, and must not be left with a cookie that this request has spent.
		return page.WriteCookies(ctx, r.cell.context, probe.Changes(before.Cookies, session.State.Cookies))
	}
	session.State = session.State.Without(r.typed.heldBy)
	session.Probe, session.Rotates = learned, probe.Rotated(before, session.State)
	return r.proved(session, probe.Look{URL: address, SignOut: true, Named: learned.SignedIn.Named})
}

// mayConcludeEarly reports whether cookies are all that the run has to hand over, as far as is known.
func (r *run) mayConcludeEarly() bool {
	return r.job.Site.Session.Probe == nil && len(r.providers()) == 0 && !r.cell.hadPopups() && len(r.cell.written())+len(r.job.Remembered.Origins) == 0
}

// keepsPage keeps the page that one state was served.
type keepsPage struct {
	probe.Client
	state *page.State
	html  []byte
}

func (k *keepsPage) Do(ctx context.Context, r *probe.Request, state *page.State) (*probe.Response, error) {
	response, err := k.Client.Do(ctx, r, state)
	if err == nil && state == k.state && !response.Cut {
		k.html = response.Body
	}
	return response, err
}

var credentialBox = regexp.MustCompile(`passw|code|otp|\bpin\b|captcha`)

// leavesNoDoubt reports whether drawing a page could show nothing that matters to the verdict or the session.
func leavesNoDoubt(html []byte) bool {
	html = bytes.ToLower(html)
	for _, word := range []string{"storage", "indexeddb", "document.cookie", "http-equiv=\"refresh", "http-equiv=refresh", "location.", "location=", "location =", "<iframe", "<frame"} {
		if bytes.Contains(html, []byte(word)) {
			return false
		}
	}
	for _, rest := range bytes.Split(html, []byte("<input"))[1:] {
		if tag, _, _ := bytes.Cut(rest, []byte(">")); credentialBox.Match(tag) && !bytes.Contains(tag, []byte("hidden")) {
			return false
		}
	}
	return len(html) > 0
}

var appearance = regexp.MustCompile(`(?i)theme|colou?r|dark|sidebar`)

// forgetAppearance lets a login page that has stored only its colours count as
// having stored nothing, since handing storage over costs a page in the agent's browser.
func (r *run) forgetAppearance(ctx context.Context, frame *view.Frame) {
	if r.signing.last != nil || !slices.Equal(r.cell.written(), []string{frame.Origin}) {
		return
	}
	before := time.Now()
	stored, err := frame.Document.ReadWebStorage(ctx)
	for key := range stored.Local {
		if !appearance.MatchString(key) {
			return
		}
	}
	if err == nil && len(stored.Session) == 0 && r.traffic.last().stored.Before(before) {
		r.cell.forgetWritten()
	}
}
