package page

import (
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

	loaderID string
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
		if m.Decode(&e) != nil || !awaited[e.Type] {
			return
		}
		p.update(func() {
			p.requests[e.ID] = &Request{e.ID, e.Type, e.Request.Method, e.Request.URL, time.Now(), e.FrameID, e.LoaderID}
		})
	case "Network.responseReceived":
		finished = m.Decode(&e) == nil && e.Response.MIME == "text/event-stream"
	case "Network.loadingFinished", "Network.loadingFailed":
		finished = m.Decode(&e) == nil
	}
	if !finished {
		return
	}
	p.mu.Lock()
	known := p.requests[e.ID] != nil
	p.mu.Unlock()
	if known {
		p.update(func() { delete(p.requests, e.ID) })
	}
}

var awaited = map[string]bool{"Document": true, "Script": true, "Stylesheet": true, "XHR": true, "Fetch": true}
