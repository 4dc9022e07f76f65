// Package hands is an agent's actions in its own browser: going to a page,
// reading it, and operating it with trusted input.
//
// Call [Hands.Do] with a function that uses the [Driver]. Answers are text for a
// model; after an action they hold only what changed. Everything is done through
// package scope, so nothing here can open, read or reach more than the gate allows.
// No secret passes through: signing in is the job of a [SignIn].
package hands

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"usher/internal/access"
	"usher/internal/outcome"
	"usher/internal/page"
	"usher/internal/scope"
)

// callLimit ends a call before an MCP host's usual minute does. Signing in and
// downloading have limits of their own.
const callLimit = 50 * time.Second

var (
	errDialog = errors.New("a dialog has opened")
	errLimit  = errors.New("the call took too long")
)

// SignIn signs a context in before it goes to a URL, if that is on a granted site.
// It returns a zero outcome when there was nothing to do, and the ids of the sites
// when several match.
type SignIn func(context.Context, *access.Agent, *scope.Context, *url.URL) (o outcome.Outcome, several []string)

// Hands has a driver for each browser context that a tool has been used in.
type Hands struct {
	access *access.Access
	scopes *scope.Registry
	signIn SignIn

	mu      sync.Mutex
	drivers map[*scope.Context]*Driver
}

// New starts nothing.
func New(a *access.Access, scopes *scope.Registry, signIn SignIn) *Hands {
	return &Hands{access: a, scopes: scopes, signIn: signIn, drivers: map[*scope.Context]*Driver{}}
}

// Driver works in one browser context, one call at a time.
type Driver struct {
	hands   *Hands
	context *scope.Context
	turn    chan struct{}
	leaving atomic.Bool // the agent has asked to leave the page, so it need not be asked again

	// These belong to the call that has the turn.
	agent      *access.Agent
	limit      *time.Timer
	did        string // set once the call has had its effect
	current    *scope.Target
	silent     *scope.Target // the tab in which a call last ran out of time
	topRefs    subframe
	framesSeen int
	// A bookmark is good only for the call after the one that left it.
	bookmark, lastBookmark bookmark

	mu      sync.Mutex
	changed chan struct{}
	cancel  context.CancelCauseFunc // of the call in progress
	tabs    map[*scope.Target]*tab
	notes   []string
	caused  caused
	running int // downloads
	// begun says that a download has begun since a page was last asked whether it wants one.
	begun bool
}

// Do runs action when it is its turn in c, or in the agent's default context if c
// is nil. An error that the agent should read is a *Failure. What has happened
// meanwhile, such as a finished download, is added to the text either way.
func (h *Hands) Do(ctx context.Context, agent *access.Agent, c *scope.Context, action func(context.Context, *Driver) (string, error)) (string, error) {
	if _, err := h.access.Authorize(ctx, access.Request{Agent: agent, Action: access.Browse, Detail: "tools"}); err != nil {
		return "", err
	}
	s, err := h.scopes.For(ctx, agent.ID)
	if err != nil {
		return "", err
	}
	defer s.Pin()()
	if c == nil {
		if c, err = s.Default(ctx); err != nil {
			return "", err
		}
	}
	d := h.driver(c)
	select {
	case d.turn <- struct{}{}:
		defer func() { <-d.turn }()
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(c.Life(), func() { cancel(context.Cause(c.Life())) })()
	d.agent, d.did, d.limit = agent, "", time.AfterFunc(callLimit, func() { cancel(errLimit) })
	defer d.limit.Stop()
	d.lastBookmark, d.bookmark = d.bookmark, bookmark{}
	d.update(func() { d.cancel, d.caused = cancel, caused{} })
	defer d.update(func() { d.cancel = nil })

	text, err := action(ctx, d)
	if err != nil {
		text, err = d.explain(ctx, err)
	}
	var notes string
	d.update(func() { notes, d.notes = strings.Join(append(d.notes, ""), "\n"), nil })
	if failure, ok := errors.AsType[*Failure](err); ok {
		failure.Text = strings.TrimSuffix(failure.Text+"\n"+notes, "\n")
	}
	return notes + text, err
}

// explain puts the ways in which a call is cut short into words.
func (d *Driver) explain(ctx context.Context, err error) (string, error) {
	_, failed := errors.AsType[*Failure](err)
	_, open := d.dialog()
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, errDialog) && open != nil && d.did != "":
		return d.did + "\n" + open.String(), nil
	case errors.Is(cause, errDialog) && open != nil:
		return "", fail(DialogOpen, "%s It cut this call short, which may have had its effect.", open)
	case errors.Is(cause, errLimit):
		d.giveUpOnTab()
		return "", fail(Timeout, "%s", strings.TrimSpace(d.did+" The page is not answering; browser_tabs can close it."))
	case errors.Is(context.Cause(d.context.Life()), scope.ErrCrashed):
		return "", fail(string(outcome.BrowserError), "the browser stopped and its tabs are gone; call again to start a new one")
	case !failed && errors.Is(err, page.ErrGone):
		return "", fail(Navigated, "the page navigated or closed during the call; take a new snapshot")
	}
	return "", err
}

func (h *Hands) driver(c *scope.Context) *Driver {
	h.mu.Lock()
	defer h.mu.Unlock()
	d := h.drivers[c]
	if d == nil {
		d = &Driver{hands: h, context: c, turn: make(chan struct{}, 1), changed: make(chan struct{}), tabs: map[*scope.Target]*tab{}}
		h.drivers[c] = d
		stop := c.Scope.Watch(d.onEvent)
		context.AfterFunc(c.Life(), func() {
			stop()
			h.mu.Lock()
			defer h.mu.Unlock()
			delete(h.drivers, c)
		})
	}
	return d
}

// update makes a change under mu and wakes whoever waits.
func (d *Driver) update(change func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
	close(d.changed)
	d.changed = make(chan struct{})
}

// wait reports whether ready, which runs under mu, held before limit had passed.
func (d *Driver) wait(ctx context.Context, limit time.Duration, ready func() bool) bool {
	for end := time.After(limit); ; {
		d.mu.Lock()
		ok, changed := ready(), d.changed
		d.mu.Unlock()
		if ok {
			return true
		}
		select {
		case <-changed:
		case <-end:
			return false
		case <-ctx.Done():
			return false
		}
	}
}

// maxNotes bounds what pages can pile up between two calls.
const maxNotes = 20

// note adds a line to the answer of this call, or else of the next.
func (d *Driver) note(line string) {
	d.update(func() { d.notes = append(d.notes[max(0, len(d.notes)+1-maxNotes):], line) })
}

// interrupt ends the call in progress, which a dialog would keep waiting.
func (d *Driver) interrupt() {
	d.update(func() {
		if d.cancel != nil {
			d.cancel(errDialog)
		}
	})
}

// unlimited stops the call's clock while f runs.
func (d *Driver) unlimited(f func()) {
	d.limit.Stop()
	defer d.limit.Reset(callLimit)
	f()
}
