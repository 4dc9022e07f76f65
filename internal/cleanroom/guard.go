package cleanroom

import (
	"context"
	"net/http"
	"net/url"
	"slices"

	"usher/internal/cdp"
	"usher/internal/outcome"
	"usher/internal/site"
)

// guard pauses the run's requests from the moment before the first secret is
// typed, so that a form cannot take it to another host after the checks.
func (r *run) guard(ctx context.Context) error {
	if r.guarded {
		return nil
	}
	r.guarded = true
	var patterns []cdp.Params
	for _, kind := range []string{"Document", "XHR", "Fetch", "Ping"} {
		patterns = append(patterns, cdp.Params{"resourceType": kind})
	}
	return r.cell.everywhere(ctx, "Fetch.enable", cdp.Params{"patterns": patterns})
}

type pausedRequest struct {
	ID         string `json:"requestId"`
	Type       string `json:"resourceType"`
	Redirected string `json:"redirectedRequestId"`
	Request    struct {
		URL    string     `json:"url"`
		Method string     `json:"method"`
		Body   []bodyPart `json:"postDataEntries"`
	} `json:"request"`
}

type bodyPart struct {
	Bytes []byte `json:"bytes"`
}

func (r *run) onPaused(s *cdp.Session, m cdp.Message) {
	var p pausedRequest
	if m.Decode(&p) != nil {
		return // it stays paused
	}
	if err := r.objectToRequest(&p); err != nil {
		r.traffic.violate(err)
		s.Start("Fetch.failRequest", cdp.Params{"requestId": p.ID, "errorReason": "BlockedByClient"})
		r.cell.wake()
		return
	}
	r.cell.must(s, "Fetch.continueRequest", cdp.Params{"requestId": p.ID})
}

// objectToRequest runs on the browser's reader, which alone touches r.carriers.
func (r *run) objectToRequest(p *pausedRequest) error {
	u, err := url.Parse(p.Request.URL)
	if err != nil {
		u = &url.URL{}
	}
	writes := p.Request.Method != http.MethodGet && p.Request.Method != http.MethodHead
	if r.job.Account.MayType(u) {
		if writes {
			r.carriers[p.ID] = true
		}
		return nil
	}
	holds := r.typed.heldBy(p.Request.URL) || slices.ContainsFunc(p.Request.Body, func(part bodyPart) bool { return r.typed.heldBy(string(part.Bytes)) })
	switch {
	// A body that survives a redirect is refused unread, since it may be hashed or compressed.
	case p.Redirected != "" && (holds || writes && r.carriers[p.Redirected]):
		return stop(outcome.RedirectChainNotAllowed, "the site redirected the submitted form to %s", site.Origin(u))
	// A provider posts its assertion to the app; nothing else posts a form off the secret's hosts.
	case p.Type == "Document" && (holds || writes && !r.traffic.hosts.Match(u)):
		return stop(outcome.FormActionNotAllowed, "the page sent a form to %s", site.Origin(u))
	}
	// What is left is the page's own script calling a service, as hosted sign-in libraries do.
	return nil
}
