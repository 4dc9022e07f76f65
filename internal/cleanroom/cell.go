package cleanroom

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"usher/internal/browser"
	"usher/internal/cdp"
	"usher/internal/egress"
	"usher/internal/page"
	"usher/internal/view"
	"usher/web"
)

var script = view.Script + web.Script("deliver", "enrol")

// cell is one throwaway context: its proxy, its tab, and the popups that the tab opens.
type cell struct {
	context *browser.Context
	client  *egress.Client
	proxy   *egress.Proxy
	rules   atomic.Pointer[egress.Rules]
	wasRead atomic.Bool
	fault   atomic.Pointer[error]
	release func()
	main    *page.Page
	storage *page.StorageWatch
	// changed holds a token once any tab has changed.
	changed chan struct{}
	popups  *popups

	mu        sync.Mutex
	tabs      []*page.Page
	sessions  []*cdp.Session
	setups    []func(*cdp.Session)
	onEvent   func(*cdp.Session, cdp.Message)
	onStored  func()
	origins   []string // whose storage a page has written to
	databases bool
	// authenticators maps a tab's session to its virtual authenticator.
	authenticators map[*cdp.Session]string
	passkey        *passkeyDevice
}

func newCell(ctx context.Context, keeper *browser.Keeper, guard *egress.Guard, popups *popups) (_ *cell, err error) {
	b, release, err := keeper.Hold(ctx)
	if err != nil {
		return nil, err
	}
	c := &cell{release: release, popups: popups, changed: make(chan struct{}, 1), authenticators: map[*cdp.Session]string{}}
	defer func() {
		if err != nil {
			c.close()
		}
	}()
	c.rules.Store(&egress.Rules{})
	c.client = guard.Client(func() egress.Rules { return *c.rules.Load() })
	if c.proxy, err = c.client.Listen(); err != nil {
		return nil, err
	}
	if c.context, err = b.NewContext(ctx, c.proxy.Addr()); err != nil {
		return nil, err
	}
	popups.catchFor(c)
	id, err := c.context.NewTab(ctx)
	if err != nil {
		return nil, err
	}
	if c.main, err = page.Attach(ctx, b.Root, id, c.pageOptions()); err != nil {
		return nil, err
	}
	c.tabs = []*page.Page{c.main}
	c.storage = page.WatchStorage(c.main.Session, id, c.onStorage)
	return c, c.rehearse(ctx)
}

// rehearse fills in a form on the blank page. The site will get this renderer,
// with the script compiled, its fonts loaded and its editing and input code run once.
func (c *cell) rehearse(ctx context.Context) error {
	blank, err := c.main.Main().Document(ctx)
	if err != nil {
		return err
	}
	if err := blank.Call(ctx, "hints => usherDeliver.rehearse(hints)", nil, view.Hints{}); err != nil {
		return err
	}
	return c.main.Press(ctx, "Space")
}

func (c *cell) pageOptions() page.Options {
	return page.Options{Script: script, Setup: c.setUp, OnEvent: c.dispatch, OnChange: c.wake}
}

// setUp readies the session of a tab or an out-of-process frame before it runs.
func (c *cell) setUp(s *cdp.Session) {
	// A worker's own requests would pass the guard on redirects unseen.
	c.must(s, "Network.setBypassServiceWorker", cdp.Params{"bypass": true})
	c.addAuthenticator(s)
	c.mu.Lock()
	c.sessions = append(c.sessions, s)
	setups := c.setups
	c.mu.Unlock()
	for _, setUp := range setups {
		setUp(s)
	}
}

// everywhere runs a command on each present session, and on each later one before it starts.
func (c *cell) everywhere(ctx context.Context, method string, params cdp.Params) error {
	c.mu.Lock()
	c.setups = append(slices.Clip(c.setups), func(s *cdp.Session) { c.must(s, method, params) })
	sessions := slices.Clone(c.sessions)
	c.mu.Unlock()
	for _, s := range sessions {
		if err := s.Call(ctx, method, params, nil); err != nil && !ended(s) {
			return err
		}
	}
	return nil
}

func ended(s *cdp.Session) bool {
	select {
	case <-s.Done():
		return true
	default:
		return false
	}
}

func (c *cell) listen(onEvent func(*cdp.Session, cdp.Message), onStored func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.onEvent, c.onStored = onEvent, onStored
}

func (c *cell) onStorage(change page.StorageChange) {
	// Listing an origin's databases is itself reported as a change to them.
	if change.Visit || change.Database && c.wasRead.Load() {
		return
	}
	c.mu.Lock()
	onStored := c.onStored
	c.databases = c.databases || change.Database
	if !slices.Contains(c.origins, change.Origin) {
		c.origins = append(c.origins, change.Origin)
	}
	c.mu.Unlock()
	if onStored != nil {
		onStored()
	}
	c.wake()
}

func (c *cell) hadPopups() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.tabs) > 1
}

// forgetWritten does nothing if a database is among what was written.
func (c *cell) forgetWritten() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.databases {
		c.origins = nil
	}
}

func (c *cell) written() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.origins)
}

func (c *cell) dispatch(s *cdp.Session, m cdp.Message) {
	c.mu.Lock()
	onEvent := c.onEvent
	c.mu.Unlock()
	if onEvent != nil {
		onEvent(s, m)
	}
	if m.Method == "Page.javascriptDialogOpening" {
		s.Start("Page.handleJavaScriptDialog", cdp.Params{"accept": true})
	}
}

func (c *cell) wake() {
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

func (c *cell) adoptPopup(s *cdp.Session, targetID string) {
	popup := page.Adopt(s, targetID, c.pageOptions())
	c.mu.Lock()
	c.tabs = append(c.tabs, popup)
	c.mu.Unlock()
	c.wake()
}

// front is the newest tab that is still open.
func (c *cell) front() *page.Page {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, tab := range slices.Backward(c.tabs) {
		if !tab.Closed() {
			return tab
		}
	}
	return c.main
}

// isTab reports whether a frame id is that of a tab's main frame.
func (c *cell) isTab(frameID string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.tabs, func(tab *page.Page) bool { return tab.TargetID == frameID })
}

func (c *cell) close() {
	if c.proxy != nil {
		_ = c.proxy.Close()
	}
	if c.context != nil {
		_ = c.context.Close() // it fails only when the browser has gone, and the context with it
		c.popups.forget(c)
	}
	c.release()
}
