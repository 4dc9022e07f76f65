package cleanroom

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"usher/internal/cdp"
	"usher/internal/outcome"
	"usher/internal/page"
	"usher/internal/probe"
	"usher/internal/site"
)

// mostExchanges bounds the record of a page that polls for ever.
const mostExchanges = 2000

// exchange is one request by a document or its script, and its answer. A redirect starts another.
type exchange struct {
	url        *url.URL
	method     string
	id         string
	session    *cdp.Session
	redirected bool
	document   bool
	headers    map[string]string
	began      time.Time
	status     int // 0 until it is answered
	failed     bool
	cancelled  bool // by the page, which has moved on
}

func (e *exchange) open() bool { return e.status == 0 && !e.failed && !e.cancelled }

func (e *exchange) writes() bool { return e.method != http.MethodGet && e.method != http.MethodHead }

// traffic is what a run's tabs have sent and been told. The browser's reader writes it.
type traffic struct {
	hosts site.Hosts
	isTab func(frameID string) bool

	mu        sync.Mutex
	exchanges []*exchange
	byID      map[string]*exchange
	polls     page.Polls
	strays    []stray
	journeys  journeys
	violation error          // set by the guard
	self      probe.Identity // as the first request gave it

	at moments
}

// moments are when each kind of thing last happened.
type moments struct {
	sent, answered   time.Time
	stored           time.Time // the site set a cookie, or its script wrote to storage
	dialog, asserted time.Time
}

// stray is a frame's visit to a host that the site does not name.
type stray struct {
	frameID  string
	top      bool
	url      *url.URL
	redirect bool
}

func (s stray) stop() error {
	origin := site.Origin(s.url)
	switch {
	case s.redirect:
		return stop(outcome.RedirectChainNotAllowed, "redirected to %s, which is not among the site's hosts", origin)
	case s.top:
		return stop(outcome.OriginNotAllowed, "the page went to %s, which is not among the site's hosts", origin)
	}
	return stop(outcome.FrameOriginMismatch, "the page has a frame from %s, which is not among the site's hosts", origin)
}

type networkEvent struct {
	session *cdp.Session

	ID      string `json:"requestId"`
	Type    string `json:"type"`
	FrameID string `json:"frameId"`
	Request struct {
		URL     string            `json:"url"`
		Method  string            `json:"method"`
		Headers map[string]string `json:"headers"`
	} `json:"request"`
	Redirect struct {
		Status int `json:"status"`
	} `json:"redirectResponse"`
	Response struct {
		Status int `json:"status"`
	} `json:"response"`
	Headers  map[string]string `json:"headers"`
	Canceled bool              `json:"canceled"`
}

func (t *traffic) onEvent(s *cdp.Session, m cdp.Message) {
	handle := trafficEvents[m.Method]
	e := networkEvent{session: s}
	if handle == nil || m.Method == sentHeaders && t.identity().UserAgent != "" || m.Decode(&e) != nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	handle(t, &e, time.Now())
}

// sentHeaders is the one event with the headers that the network adds.
const sentHeaders = "Network.requestWillBeSentExtraInfo"

var trafficEvents = map[string]func(*traffic, *networkEvent, time.Time){
	"Network.requestWillBeSent": (*traffic).onRequest,
	sentHeaders: func(t *traffic, e *networkEvent, _ time.Time) {
		header := func(name string) string { return cmp.Or(e.Headers[name], e.Headers[strings.ToLower(name)]) } // HTTP/2 has no capitals
		t.self = probe.Identity{UserAgent: header("User-Agent"), Language: header("Accept-Language"), Encoding: header("Accept-Encoding")}
	},
	"Network.responseReceived": func(t *traffic, e *networkEvent, now time.Time) {
		if x := t.byID[e.ID]; x != nil {
			x.status, t.at.answered = e.Response.Status, now
		}
	},
	"Network.loadingFailed": func(t *traffic, e *networkEvent, now time.Time) {
		if x := t.byID[e.ID]; x != nil && x.status == 0 {
			x.failed, x.cancelled, t.at.answered = !e.Canceled, e.Canceled, now
		}
	},
	"Network.responseReceivedExtraInfo": func(t *traffic, e *networkEvent, now time.Time) {
		for name := range e.Headers {
			if strings.EqualFold(name, "Set-Cookie") {
				t.at.stored = now
			}
		}
	},
	"Network.webSocketFrameSent":     func(t *traffic, _ *networkEvent, now time.Time) { t.at.sent = now },
	"Network.webSocketFrameReceived": func(t *traffic, _ *networkEvent, now time.Time) { t.at.answered = now },
	"Page.javascriptDialogOpening":   func(t *traffic, _ *networkEvent, now time.Time) { t.at.dialog = now },
	"WebAuthn.credentialAsserted":    func(t *traffic, _ *networkEvent, now time.Time) { t.at.asserted = now },
}

func (t *traffic) onRequest(e *networkEvent, now time.Time) {
	u, err := url.Parse(e.Request.URL)
	if err != nil || site.Origin(u) == "" || t.polls.Count(e.Type, e.Request.Method, e.Request.URL) {
		return
	}
	t.at.sent = now
	document := e.Type == "Document"
	if !document && e.Type != "XHR" && e.Type != "Fetch" {
		return
	}
	if before := t.byID[e.ID]; before != nil {
		before.status = e.Redirect.Status
	}
	if document {
		t.journeys.add(e.FrameID, u.Hostname())
	}
	if document && !t.hosts.Match(u) && len(t.strays) < mostExchanges {
		t.strays = append(t.strays, stray{e.FrameID, t.isTab(e.FrameID), u, e.Redirect.Status != 0})
	}
	if len(t.exchanges) == mostExchanges {
		t.exchanges = t.exchanges[1:]
		clear(t.byID)
	}
	x := &exchange{id: e.ID, session: e.session, redirected: e.Redirect.Status != 0, url: u, method: e.Request.Method, document: document, headers: e.Request.Headers, began: now}
	t.exchanges, t.byID[e.ID] = append(t.exchanges, x), x
}

// since returns copies of the exchanges that began after a time.
func (t *traffic) since(when time.Time) []exchange {
	t.mu.Lock()
	defer t.mu.Unlock()
	var all []exchange
	for _, x := range t.exchanges {
		if x.began.After(when) {
			all = append(all, *x)
		}
	}
	return all
}

// document returns the exchange that brought the document with a loader id.
func (t *traffic) document(loader string) *exchange {
	t.mu.Lock()
	defer t.mu.Unlock()
	if x := t.byID[loader]; x != nil { // a document's request has its loader's id
		return new(*x)
	}
	return &exchange{method: http.MethodGet}
}

func (t *traffic) status(loader string) int { return t.document(loader).status }

func (t *traffic) identity() probe.Identity {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.self
}

func (t *traffic) last() moments {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.at
}

func (t *traffic) noteStored() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.at.stored = time.Now()
}

// strayed returns the first stray that matters, as the reason to stop, or nil.
func (t *traffic) strayed(matters func(stray) bool) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if at := slices.IndexFunc(t.strays, matters); at >= 0 {
		return t.strays[at].stop()
	}
	return nil
}

func (t *traffic) violate(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.violation == nil {
		t.violation = err
	}
}

func (t *traffic) violated() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.violation
}
