package scope

import (
	"context"
	"encoding/json/jsontext"
	"sync"

	"usher/internal/browser"
	"usher/internal/cdp"
)

// tracker is the only listener to a browser's targets and downloads. Chromium
// reports those of every context alike, and would let one client's auto-attach
// pause another's tabs, so no agent ever turns on either itself.
type tracker struct {
	browser *browser.Browser
	transit string
	// second attaches each tab's spare session, and has download events on. Setting
	// a context's download behaviour on any other session leaves those be.
	second *cdp.Session

	// frame is the last target of type "tab". Chromium reports one just before its page.
	frame *targetInfo

	mu        sync.Mutex
	contexts  map[string]*Context
	targets   map[string]*Target
	downloads map[string]*transfer
}

func track(b *browser.Browser, transit string) (*tracker, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	k := &tracker{browser: b, transit: transit,
		contexts: map[string]*Context{}, targets: map[string]*Target{}, downloads: map[string]*transfer{}}
	b.Root.Listen(k.onTarget)
	discover := b.Root.Start("Target.setDiscoverTargets", cdp.Params{"discover": true, "filter": []cdp.Params{{}}})
	pause := b.Root.Start("Target.setAutoAttach", pausing("page", "service_worker", "shared_worker"))
	var err error
	if k.second, err = b.Root.AttachToBrowser(ctx); err == nil {
		k.second.Listen(k.onDownload)
		k.second.Listen(k.onTarget)
		err = cdp.WaitAll(ctx, discover, pause, k.second.Start("Target.setAutoAttach", pausing("page")))
	}
	if err != nil {
		b.Close() // so that the next agent gets a new one
		return nil, err
	}
	return k, nil
}

func pausing(types ...string) cdp.Params {
	var filter []cdp.Params
	for _, kind := range types {
		filter = append(filter, cdp.Params{"type": kind})
	}
	return cdp.Params{"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true, "filter": filter}
}

func (k *tracker) add(c *Context) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.contexts[c.ID] = c
}

// remove also ends what Chromium did not report the end of, as after a crash.
func (k *tracker) remove(c *Context) {
	var left []*Target
	k.mu.Lock()
	delete(k.contexts, c.ID)
	for id, t := range k.targets {
		if t.Context == c {
			left = append(left, t)
			delete(k.targets, id)
		}
	}
	for guid, d := range k.downloads {
		if d.Context == c {
			delete(k.downloads, guid)
			d.room.end()
		}
	}
	k.mu.Unlock()
	for _, t := range left {
		t.gone(context.Cause(c.life))
	}
}

func (k *tracker) context(id string) *Context {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.contexts[id]
}

func (k *tracker) target(id string) *Target {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.targets[id]
}

func (k *tracker) onTarget(m cdp.Message) {
	var event struct {
		Info    jsontext.Value `json:"targetInfo"`
		ID      string         `json:"targetId"`
		Session string         `json:"sessionId"`
		Waiting bool           `json:"waitingForDebugger"`
	}
	if m.Decode(&event) != nil {
		return
	}
	info := targetInfo{ID: event.ID, raw: event.Info}
	if event.Info != nil && (cdp.Message{Body: event.Info}).Decode(&info) != nil {
		return
	}
	t := k.target(info.ID)
	switch {
	case m.Method == "Target.targetCreated":
		k.created(info)
	case m.Method == "Target.attachedToTarget":
		k.attached(t, k.browser.Conn.Session(event.Session), event.Waiting)
	case t == nil || m.Session != "": // the root is told the rest
	case m.Method == "Target.targetInfoChanged":
		t.Context.Scope.tell(Event{Kind: Changed, Target: t}, func() bool {
			t.info = info
			return t.announced && !Privileged(info.URL)
		})
		t.discardIfPrivileged()
	case m.Method == "Target.targetCrashed":
		t.Context.Scope.tell(Event{Kind: Crashed, Target: t, Params: m.Body}, func() bool { return t.announced })
	case m.Method == "Target.targetDestroyed":
		k.mu.Lock()
		delete(k.targets, t.ID)
		k.mu.Unlock()
		t.gone(errTabClosed)
	}
}

func (k *tracker) created(info targetInfo) {
	c := k.context(info.Context)
	if c == nil {
		return
	}
	if info.Type == "tab" {
		k.frame = &info
		return
	}
	t := newTarget(c, info)
	made := []*Target{t}
	if t.IsTab() && k.frame != nil && k.frame.Context == c.ID {
		t.Frame, k.frame = newTarget(c, *k.frame), nil
		t.Frame.Page = t
		made = []*Target{t.Frame, t}
	}

	c.Scope.mu.Lock()
	private := c.helpers[info.URL]
	delete(c.helpers, info.URL)
	for _, each := range made {
		each.private = private
	}
	c.targets = append(c.targets, made...)
	full := c.Scope.checkTabs(0)
	c.Scope.mu.Unlock()
	k.mu.Lock()
	for _, each := range made {
		k.targets[each.ID] = each
	}
	k.mu.Unlock()

	t.discardIfPrivileged()
	switch {
	case t.IsTab() && !private && full != nil:
		t.discard(full)
	case !t.pausesAtStart():
		t.announce()
	}
}

func newTarget(c *Context, info targetInfo) *Target {
	t := &Target{ID: info.ID, Type: info.Type, subtype: info.Subtype, Context: c, info: info, ready: make(chan struct{})}
	t.life, t.cancel = context.WithCancelCause(context.Background())
	return t
}

// attached is also told of the sessions that other packages open on the root.
// The tracker's own is a target's first there.
func (k *tracker) attached(t *Target, session *cdp.Session, waiting bool) {
	kept, complete := false, false
	if t != nil && t.pausesAtStart() {
		t.Context.Scope.mu.Lock()
		switch {
		case t.life.Err() != nil:
		case session.Parent() == k.second:
			t.spare, kept = session, true
		case t.session == nil:
			t.session, t.holds, kept = session, 1, true
		}
		complete = kept && t.session != nil && (t.spare != nil || !t.IsTab())
		t.Context.Scope.mu.Unlock()
	}
	switch {
	case complete:
		go t.prepare(t.Session())
	case !kept && waiting: // a popup that stays paused stops its opener too
		resume(session, true)
	}
}

// discardIfPrivileged catches what no command asks for, such as the tab in which
// Chromium refuses a dropped file.
func (t *Target) discardIfPrivileged() {
	if t.life.Err() == nil && Privileged(t.URL()) {
		t.discard(ErrScheme)
	}
}
