package scope

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"usher/internal/browser"
	"usher/internal/cdp"
	"usher/internal/egress"
)

// patience bounds the commands that must finish whatever their caller does.
const patience = 30 * time.Second

// tabsAtOnce is how many tabs an agent can be opening. A tab counts toward the limit
// only once it exists, so a burst of requests would otherwise all find room.
const tabsAtOnce = 8

// Context is one of an agent's browser contexts, with a proxy of its own.
type Context struct {
	*browser.Context
	Scope     *Scope
	IsDefault bool

	tracker *tracker
	proxy   *egress.Proxy
	life    context.Context
	cancel  context.CancelCauseFunc
	closing sync.Once
	state   contextState

	// Guarded by Scope.mu.
	targets []*Target
	helpers map[string]bool // the first URLs of private tabs that are on their way
}

func openContext(ctx context.Context, s *Scope, isDefault bool) (*Context, error) {
	proxy, err := s.Egress.Listen()
	if err != nil {
		return nil, err
	}
	inner, err := s.lease.browser.NewContext(ctx, proxy.Addr())
	if err != nil {
		_ = proxy.Close()
		return nil, err
	}
	c := &Context{Context: inner, Scope: s, IsDefault: isDefault, tracker: s.lease.tracker, proxy: proxy, helpers: map[string]bool{}}
	c.life, c.cancel = context.WithCancelCause(context.Background())
	c.tracker.add(c)
	c.AllowDownloads(true)
	if err := c.opened(ctx); err != nil {
		c.closing.Do(func() { c.destroy(err) })
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.contexts = append(s.contexts, c)
	return c, nil
}

// Life ends when the context closes, for whatever reason; context.Cause gives it.
func (c *Context) Life() context.Context { return c.life }

// Close destroys the context with its tabs, and returns when they are gone.
func (c *Context) Close() { c.close(ErrClosed) }

func (c *Context) close(why error) {
	c.closing.Do(func() {
		c.aboutToClose(why)
		c.destroy(why)
	})
}

func (c *Context) destroy(why error) {
	s := c.Scope
	s.mu.Lock()
	s.contexts = slices.DeleteFunc(s.contexts, func(other *Context) bool { return other == c })
	s.mu.Unlock()
	_ = c.proxy.Close()
	_ = c.Context.Close() // it fails only when the browser has gone, and the context with it
	c.cancel(why)
	c.tracker.remove(c)
	_ = os.RemoveAll(c.transitDir()) // or when the registry closes
}

func (c *Context) transitDir() string { return filepath.Join(c.tracker.transit, c.ID) }

// Targets returns what the agent has in the context: tabs, frames and workers, oldest first.
func (c *Context) Targets() []*Target {
	c.Scope.mu.Lock()
	defer c.Scope.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.targets), func(t *Target) bool { return !t.announced })
}

// Tabs returns the agent's tabs, oldest first.
func (c *Context) Tabs() []*Target {
	return slices.DeleteFunc(c.Targets(), func(t *Target) bool { return !t.IsTab() })
}

// TabOptions are those of Target.createTarget that an agent may choose.
type TabOptions struct {
	URL         string `json:"url"`
	Left        *int   `json:"left,omitzero"`
	Top         *int   `json:"top,omitzero"`
	Width       *int   `json:"width,omitzero"`
	Height      *int   `json:"height,omitzero"`
	WindowState string `json:"windowState,omitzero"`
	NewWindow   *bool  `json:"newWindow,omitzero"`
	Background  *bool  `json:"background,omitzero"`
	Focus       *bool  `json:"focus,omitzero"`
}

// NewTab opens a blank tab for the agent.
func (c *Context) NewTab(ctx context.Context) (*Target, error) {
	return c.OpenTab(ctx, TabOptions{URL: "about:blank"})
}

// OpenTab opens a tab for the agent, and returns once watchers have been told of it.
func (c *Context) OpenTab(ctx context.Context, options TabOptions) (*Target, error) {
	if err := CheckURL(options.URL); err != nil {
		return nil, err
	}
	select {
	case c.Scope.opening <- struct{}{}:
		defer func() { <-c.Scope.opening }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	c.Scope.mu.Lock()
	err := c.Scope.checkTabs(1)
	c.Scope.mu.Unlock()
	if err != nil {
		return nil, err
	}
	// Chromium does not pause a tab that is opened at a URL, so its scripts could run before it is prepared.
	address := options.URL
	options.URL = "about:blank"
	t, err := c.create(ctx, options)
	if err == nil && address != options.URL {
		t.Session().Start("Page.navigate", cdp.Params{"url": address})
	}
	return t, err
}

// PrivateTab opens a blank tab of usher's own, which the agent can neither see
// nor name, and which counts toward no limit. The caller closes it.
func (c *Context) PrivateTab(ctx context.Context) (*Target, error) {
	// The tab's events come before its id is known, so its URL marks it.
	mark := "about:blank#" + rand.Text()
	c.Scope.mu.Lock()
	c.helpers[mark] = true
	c.Scope.mu.Unlock()
	return c.create(ctx, TabOptions{URL: mark, Background: new(true)})
}

func (c *Context) create(ctx context.Context, options TabOptions) (*Target, error) {
	var created struct {
		ID string `json:"targetId"`
	}
	params := struct {
		TabOptions
		Context string `json:"browserContextId"`
	}{options, c.ID}
	// Giving up early would leave a private tab that nobody closes.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	if err := c.Browser.Root.Call(ctx, "Target.createTarget", params, &created); err != nil {
		return nil, err
	}
	t := c.tracker.target(created.ID)
	if t == nil {
		return nil, errTabClosed
	}
	select {
	case <-t.ready:
		return t, nil
	case <-t.life.Done():
		return nil, context.Cause(t.life)
	case <-ctx.Done():
		t.discard(ctx.Err())
		return nil, ctx.Err()
	}
}

// checkTabs says whether there is room for more tabs. The caller holds mu.
func (s *Scope) checkTabs(more int) error {
	if limit := s.registry.config.Limits.Tabs; s.countTabs()+more > limit {
		return fmt.Errorf("an agent may have %d tabs: close one first", limit)
	}
	return nil
}

// AllowDownloads says whether the context saves downloads, as it does at first, or cancels them.
func (c *Context) AllowDownloads(allow bool) {
	params := cdp.Params{"behavior": "deny", "browserContextId": c.ID, "eventsEnabled": true}
	if allow {
		params["behavior"], params["downloadPath"] = "allowAndName", c.transitDir()
	}
	c.tracker.second.Start("Browser.setDownloadBehavior", params)
}
