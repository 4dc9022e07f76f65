package cleanroom

import (
	"sync"

	"usher/internal/browser"
	"usher/internal/cdp"
)

// popups gives each cell the tabs that its pages open, before they run.
//
// Auto-attach covers a whole browser, and a session that detaches from a tab
// takes the tab's virtual authenticator with it. So one session serves all
// cells, and lets go of nothing.
type popups struct {
	mu       sync.Mutex
	browsers map[*browser.Browser]bool
	cells    map[string]*cell // by context id
}

func (p *popups) catchFor(c *cell) {
	b := c.context.Browser
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cells == nil {
		p.cells, p.browsers = map[string]*cell{}, map[*browser.Browser]bool{}
	}
	p.cells[c.context.ID] = c
	if p.browsers[b] {
		return
	}
	p.browsers[b] = true
	go func() {
		<-b.Done()
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.browsers, b)
	}()
	b.Root.Listen(func(m cdp.Message) { p.onTarget(b, m) })
	b.Root.Start("Target.setAutoAttach", cdp.Params{
		"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true, "filter": []cdp.Params{{"type": "page"}},
	})
}

func (p *popups) forget(c *cell) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.cells, c.context.ID)
}

func (p *popups) onTarget(b *browser.Browser, m cdp.Message) {
	var e struct {
		SessionID string `json:"sessionId"`
		Waiting   bool   `json:"waitingForDebugger"`
		Target    struct {
			ID      string `json:"targetId"`
			Context string `json:"browserContextId"`
			Opener  string `json:"openerId"`
		} `json:"targetInfo"`
	}
	if m.Method != "Target.attachedToTarget" || m.Decode(&e) != nil || !e.Waiting {
		return
	}
	p.mu.Lock()
	c := p.cells[e.Target.Context]
	p.mu.Unlock()
	s := b.Conn.Session(e.SessionID)
	if c == nil || e.Target.Opener == "" { // one of usher's own
		s.Start("Runtime.runIfWaitingForDebugger", nil)
		return
	}
	c.adoptPopup(s, e.Target.ID)
}
