package scope

import (
	"context"

	"usher/internal/cdp"
)

// StateConfig says where contexts' cookies and storage are kept.
type StateConfig struct{}

type contextState struct{}

type tabState struct{}

// opened runs before anyone is given the context. It may use PrivateTab. An
// error destroys the context, without aboutToClose.
func (c *Context) opened(context.Context) error { _ = c.state; return nil }

// aboutToClose runs once, while the context still works, unless why is
// ErrCrashed. The other reasons are ErrRevoked, browser.ErrClosed (usher is
// stopping) and ErrClosed (it was idle, or its user closed it).
func (c *Context) aboutToClose(error) {}

// opened runs while an agent's new tab or popup is paused: before any script or
// request, and before the agent hears of it. The session has Page enabled and
// lasts as long as the tab, so listen on it for navigations. Commands that the
// page's process answers may get no reply until the tab runs: Start them, and do not wait.
func (t *Target) opened(context.Context, *cdp.Session) { _ = t.state }
