package page

import (
	"net/http"
	"strings"
	"time"

	"usher/internal/cdp"
)

// Request is one that the page may be waiting on: a document, a script, a style
// sheet or a script's own request. Images, fonts, media and streams are left out.
type Request struct {
	ID      string
	Type    string // Document, Script, Stylesheet, XHR or Fetch
	Method  string
	URL     string
	Started time.Time
	FrameID string
	// Polls is set for a GET by script of a path that the tab's document has asked for often.
	Polls bool

	loaderID string
	unread   *time.Timer // runs while a fetch has its headers and is getting no body
}

// Polls tells a page's polling from its other requests. The zero value is ready.
type Polls struct{ times map[string]int }

// Count notes a request, and reports whether it is a poll.
func (p *Polls) Count(kind, method, url string) bool {
	const often, mostPaths = 3, 1000
	if p.times == nil || len(p.times) > mostPaths || kind == "Document" {
		p.times = map[string]int{}
	}
	if method != http.MethodGet || kind != "XHR" && kind != "Fetch" {
		return false
	}
	path, _, _ := strings.Cut(url, "?")
	p.times[path]++
	return p.times[path] > often
}

// InFlight lists the requests that have not finished.
func (p *Page) InFlight() []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	all := make([]Request, 0, len(p.requests))
	for _, r := range p.requests {
		all = append(all, *r)
	}
	return all
}

// dropRequests forgets what a frame's earlier documents asked for; Chromium
// reports no end for them. The caller holds p.mu.
func (p *Page) dropRequests(frameID, keepLoader string) {
	for id, r := range p.requests {
		if r.FrameID == frameID && r.loaderID != keepLoader {
			delete(p.requests, id)
		}
	}
}

func (p *Page) onNetworkEvent(m cdp.Message) {
	var e struct {
		ID       string `json:"requestId"`
		Type     string `json:"type"`
		FrameID  string `json:"frameId"`
		LoaderID string `json:"loaderId"`
		Request  struct {
			Method string `json:"method"`
			URL    string `json:"url"`
		} `json:"request"`
		Response struct {
			MIME string `json:"mimeType"`
		} `json:"response"`
	}
	finished := false
	switch m.Method {
	case "Network.requestWillBeSent":
		// A worker's script has no loader, and its end is reported to the worker.
		if m.Decode(&e) != nil || !awaited[e.Type] || e.LoaderID == "" {
			return
		}
		p.update(func() {
			p.requests[e.ID] = &Request{e.ID, e.Type, e.Request.Method, e.Request.URL, time.Now(), e.FrameID, p.polls.Count(e.Type, e.Request.Method, e.Request.URL), e.LoaderID, nil}
		})
	case "Network.responseReceived":
		finished = m.Decode(&e) == nil && e.Response.MIME == "text/event-stream"
		p.expectBody(e.ID)
	case "Network.dataReceived":
		if m.Decode(&e) == nil {
			p.expectBody(e.ID)
		}
	case "Network.loadingFinished", "Network.loadingFailed":
		finished = m.Decode(&e) == nil
	}
	if finished {
		p.finish(e.ID)
	}
}

func (p *Page) finish(id string) {
	p.mu.Lock()
	known := p.requests[id] != nil
	p.mu.Unlock()
	if known {
		p.update(func() { delete(p.requests, id) })
	}
}

// bodyPatience ends a fetch whose body the page never reads, which Chromium may never report as finished.
const bodyPatience = 100 * time.Millisecond

func (p *Page) expectBody(id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch r := p.requests[id]; {
	case r == nil || r.Type != "Fetch":
	case r.unread == nil:
		r.unread = time.AfterFunc(bodyPatience, func() { p.finish(id) })
	default:
		r.unread.Reset(bodyPatience)
	}
}

var awaited = map[string]bool{"Document": true, "Script": true, "Stylesheet": true, "XHR": true, "Fetch": true}
