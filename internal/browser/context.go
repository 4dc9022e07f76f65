package browser

import (
	"context"
	"time"

	"usher/internal/cdp"
)

// Context is an off-the-record profile whose every request goes to one proxy.
type Context struct {
	Browser *Browser
	ID      string
}

// NewContext makes a context that uses the HTTP proxy at HOST:PORT, for loopback
// too. With no proxy it has no network at all. Downloads start out refused.
func (b *Browser) NewContext(ctx context.Context, proxy string) (*Context, error) {
	params := cdp.Params{}
	if proxy != "" {
		params = cdp.Params{"proxyServer": "http://" + proxy, "proxyBypassList": "<-loopback>"}
	}
	var created struct {
		ID string `json:"browserContextId"`
	}
	// Giving up early would leave a context that nobody can close.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), startLimit)
	defer cancel()
	if err := b.Root.Call(ctx, "Target.createBrowserContext", params, &created); err != nil {
		return nil, err
	}
	b.Root.Start("Browser.setDownloadBehavior", cdp.Params{"behavior": "deny", "browserContextId": created.ID})
	return &Context{Browser: b, ID: created.ID}, nil
}

// NewTab opens a blank tab and returns its target id.
func (c *Context) NewTab(ctx context.Context) (string, error) {
	var created struct {
		ID string `json:"targetId"`
	}
	params := cdp.Params{"url": "about:blank", "browserContextId": c.ID}
	if c.Browser.fullScreen {
		params["newWindow"], params["windowState"] = true, "fullscreen"
	}
	err := c.Browser.Root.Call(ctx, "Target.createTarget", params, &created)
	return created.ID, err
}

// Close destroys the context with its tabs, cookies and storage.
func (c *Context) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	dispose := func() error {
		return c.Browser.Root.Call(ctx, "Target.disposeBrowserContext", cdp.Params{"browserContextId": c.ID}, nil)
	}
	if dispose() == nil {
		return nil
	}
	return dispose() // nobody else would, and it may hold a password
}
