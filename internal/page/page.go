// Package page drives one tab: it follows the tab's frames, in and out of
// process, calls usher's script in an isolated world of each, sends trusted
// input, and says when something has happened. It decides nothing: what to do
// and where it may be done belong to its callers.
package page

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"usher/internal/cdp"
)

// ErrGone means that the document, frame or tab went away before it answered.
var ErrGone = errors.New("the page has navigated or closed")

// Options shape an attachment.
type Options struct {
	// Script is run in a document's isolated world before the first call there.
	// See web.Script.
	Script string
	// Setup starts further commands on the tab's session, and on that of each
	// out-of-process frame before the frame runs. It must not wait.
	Setup func(*cdp.Session)
	// OnEvent sees every event of those sessions, after the Page has. It must not wait.
	OnEvent func(*cdp.Session, cdp.Message)
	// OnChange is called whenever Changed fires. It must not wait.
	OnChange func()
}

// Page is an attachment to one tab.
type Page struct {
	TargetID string
	Session  *cdp.Session

	options Options
	ready   []*cdp.Pending

	mu       sync.Mutex
	frames   map[string]*Frame
	main     *Frame
	requests map[string]*Request
	polls    Polls
	changed  chan struct{}
}

// Attach opens a session of its own on a tab, under the browser-level session parent.
func Attach(ctx context.Context, parent *cdp.Session, targetID string, o Options) (*Page, error) {
	session, err := parent.Attach(ctx, targetID)
	if err != nil {
		return nil, err
	}
	p := Adopt(session, targetID, o)
	if err := p.Ready(ctx); err != nil {
		p.Detach()
		return nil, err
	}
	return p, nil
}

// Adopt takes over a session that auto-attach has just opened, and lets the tab
// run. It does not wait, so a listener may call it.
func Adopt(session *cdp.Session, targetID string, o Options) *Page {
	p := &Page{
		TargetID: targetID, Session: session, options: o,
		frames: map[string]*Frame{}, requests: map[string]*Request{},
		changed: make(chan struct{}),
	}
	p.main = p.frame(targetID, nil) // a tab's main frame has the tab's id
	p.ready = p.follow(session)
	go func() {
		<-session.Done()
		p.update(func() { p.main.clear() })
	}()
	return p
}

// Ready waits until an adopted tab is being followed. Call it at most once.
func (p *Page) Ready(ctx context.Context) error { return cdp.WaitAll(ctx, p.ready...) }

// follow turns on what a Page needs from the tab or an out-of-process frame.
func (p *Page) follow(s *cdp.Session) []*cdp.Pending {
	s.Listen(func(m cdp.Message) {
		p.onFrameEvent(s, m)
		p.onNetworkEvent(m)
		if p.options.OnEvent != nil {
			p.options.OnEvent(s, m)
		}
	})
	enabled := s.Start("Page.enable", nil)
	s.Send("Page.getFrameTree", nil, p.onFrameTree)
	commands := []*cdp.Pending{
		enabled,
		s.Start("Page.setLifecycleEventsEnabled", cdp.Params{"enabled": true}),
		s.Start("Runtime.enable", nil),
		s.Start("Runtime.addBinding", cdp.Params{"name": notifyBinding, "executionContextName": worldName}),
		s.Start("Page.addScriptToEvaluateOnNewDocument", cdp.Params{"source": "", "worldName": worldName, "runImmediately": true}),
		// Request bodies stay out of events, since one may hold a password.
		s.Start("Network.enable", cdp.Params{"maxPostDataSize": 1}),
		s.Start("Target.setAutoAttach", cdp.Params{"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true}),
	}
	if s == p.Session {
		// Without focus a tab gets no focus events, slow timers and no WebAuthn.
		commands = append(commands, s.Start("Emulation.setFocusEmulationEnabled", cdp.Params{"enabled": true}))
	}
	if p.options.Setup != nil {
		p.options.Setup(s)
	}
	return append(commands, s.Start("Runtime.runIfWaitingForDebugger", nil))
}

// update changes the Page's picture of the tab and wakes whoever waits on it.
func (p *Page) update(change func()) {
	p.mu.Lock()
	change()
	close(p.changed)
	p.changed = make(chan struct{})
	p.mu.Unlock()
	if p.options.OnChange != nil {
		p.options.OnChange()
	}
}

// Changed is closed at the next navigation, load, start or end of a request, or
// change that the script's usherChanges.arm reports. Take it before looking.
func (p *Page) Changed() <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.changed
}

// Wait returns once ready does, asking again after each change.
func (p *Page) Wait(ctx context.Context, ready func() bool) error {
	for {
		changed := p.Changed()
		if ready() {
			return nil
		}
		select {
		case <-changed:
		case <-p.Session.Done():
			return ErrGone
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Closed reports whether the tab, or this attachment to it, has ended.
func (p *Page) Closed() bool {
	select {
	case <-p.Session.Done():
		return true
	default:
		return false
	}
}

// Detach leaves the tab as it is.
func (p *Page) Detach() { p.Session.Detach() }

// LoadError is a navigation that got no page.
type LoadError struct {
	Text string // Chromium's, such as net::ERR_CONNECTION_REFUSED
}

func (e *LoadError) Error() string { return fmt.Sprintf("the page did not load: %s", e.Text) }

// Navigate returns once the main frame holds the new document, which may still be loading.
func (p *Page) Navigate(ctx context.Context, url string) error {
	var started struct {
		LoaderID  string `json:"loaderId"`
		ErrorText string `json:"errorText"`
	}
	before := p.main.State().Loader
	if err := p.Session.Call(ctx, "Page.navigate", cdp.Params{"url": url}, &started); err != nil {
		return err
	}
	if started.ErrorText != "" {
		return &LoadError{started.ErrorText}
	}
	// A move within the document has no loader.
	return p.Wait(ctx, func() bool { return started.LoaderID == "" || p.main.State().Loader != before })
}

// Screenshot returns the viewport as a PNG.
func (p *Page) Screenshot(ctx context.Context) ([]byte, error) {
	var shot struct {
		Data []byte `json:"data"`
	}
	err := p.Session.Call(ctx, "Page.captureScreenshot", cdp.Params{"optimizeForSpeed": true}, &shot)
	return shot.Data, err
}
