package scope

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"sync"

	"usher/internal/cdp"
)

var errTabClosed = errors.New("the tab has been closed")

// Target is a tab, frame or worker in an agent's context.
type Target struct {
	ID string
	// Type is Chromium's. What people call a tab is a "page"; a "tab" is its Frame.
	Type    string
	Context *Context
	// Frame is the target of type "tab" that holds this page, and Page the reverse.
	Frame, Page *Target

	subtype string
	private bool
	ready   chan struct{} // closed once it is prepared and, unless private, announced
	life    context.Context
	cancel  context.CancelCauseFunc

	// Guarded by Scope.mu.
	info      targetInfo
	session   *cdp.Session
	spare     *cdp.Session // a new tab's second session, until it is taken or let go
	announced bool
	holds     int // while above zero, the new target runs no script
	dialog    bool
	probe     chan struct{} // of the question that the tab has yet to answer
}

type targetInfo struct {
	ID      string `json:"targetId"`
	Type    string `json:"type"`
	Subtype string `json:"subtype"`
	URL     string `json:"url"`
	Title   string `json:"title"`
	Opener  string `json:"openerId"`
	Context string `json:"browserContextId"`

	raw jsontext.Value
}

// IsTab reports whether the target is what people call a tab.
func (t *Target) IsTab() bool { return t.Type == "page" && t.subtype == "" }

// pausesAtStart reports whether the tracker attaches to the target before it runs.
func (t *Target) pausesAtStart() bool {
	return t.IsTab() || t.Type == "service_worker" || t.Type == "shared_worker"
}

func (t *Target) snapshot() targetInfo {
	t.Context.Scope.mu.Lock()
	defer t.Context.Scope.mu.Unlock()
	return t.info
}

// URL is where the target is now.
func (t *Target) URL() string { return t.snapshot().URL }

// Title is the target's, as Chromium last reported it.
func (t *Target) Title() string { return t.snapshot().Title }

// Opener is the id of the tab that opened this one, if one did.
func (t *Target) Opener() string { return t.snapshot().Opener }

// Info is Chromium's Target.TargetInfo. It must not be changed.
func (t *Target) Info() jsontext.Value { return t.snapshot().raw }

// Session is the scope's own session on a tab, with the Page domain enabled.
// Other packages attach their own.
func (t *Target) Session() *cdp.Session {
	t.Context.Scope.mu.Lock()
	defer t.Context.Scope.mu.Unlock()
	return t.session
}

// Life ends when the target is gone.
func (t *Target) Life() context.Context { return t.life }

// Close closes a tab without asking its page, and waits until it is gone.
func (t *Target) Close(ctx context.Context) error {
	t.Context.Browser.Root.Start("Target.closeTarget", cdp.Params{"targetId": t.ID})
	select {
	case <-t.life.Done():
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// discard takes a target from the agent at once, and closes it.
func (t *Target) discard(why error) {
	t.gone(why)
	t.Context.Browser.Root.Start("Target.closeTarget", cdp.Params{"targetId": t.ID})
}

// Hold keeps a new tab or worker from running until release is called. It has
// that effect only while a watcher is being told Opened; otherwise it returns nil.
func (t *Target) Hold() (release func()) {
	s := t.Context.Scope
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.holds == 0 {
		return nil
	}
	t.holds++
	return sync.OnceFunc(t.release)
}

// TakeSession hands over a session that the new tab itself waits for, or nil.
// There is one, for the first watcher that asks while it is being told Opened.
// Only on such a session do commands reach a popup before its first script.
// The taker resumes it and detaches it.
func (t *Target) TakeSession() (spare *cdp.Session) {
	t.Context.Scope.mu.Lock()
	defer t.Context.Scope.mu.Unlock()
	spare, t.spare = t.spare, nil
	return spare
}

func (t *Target) release() {
	s := t.Context.Scope
	s.mu.Lock()
	t.holds--
	last, session := t.holds == 0, t.session
	s.mu.Unlock()
	if !last {
		return
	}
	resume(session, !t.IsTab()) // a worker that is attached to never stops
}

// resume detaches only after the reply: a worker gets the command once its script has loaded.
func resume(session *cdp.Session, thenDetach bool) {
	session.Send("Runtime.runIfWaitingForDebugger", nil, func(cdp.Message) {
		if thenDetach {
			session.Detach()
		}
	})
}

// prepare runs while a new tab or worker is paused.
func (t *Target) prepare(session *cdp.Session) {
	defer t.release()
	if t.IsTab() && !t.private {
		session.Listen(t.followPage)
		session.Send("Page.enable", nil, nil)
		ctx, cancel := context.WithTimeout(t.life, patience)
		defer cancel()
		t.opened(ctx, session)
	}
	if t.Frame != nil {
		t.Frame.announce()
	}
	t.announce()
	if spare := t.TakeSession(); spare != nil {
		resume(spare, true)
	}
	close(t.ready)
}

// Answering returns a channel that is closed once a tab answers, and has a
// document. A popup whose first navigation brought none, as with a 204, has not.
func (t *Target) Answering() <-chan struct{} {
	s := t.Context.Scope
	s.mu.Lock()
	asked, session := t.probe != nil, t.session
	if !asked {
		t.probe = make(chan struct{})
	}
	probe := t.probe
	s.mu.Unlock()
	if asked {
		return probe
	}
	session.Send("Page.getFrameTree", nil, func(m cdp.Message) {
		var result struct {
			Tree struct {
				Frame struct {
					URL string `json:"url"`
				} `json:"frame"`
			} `json:"frameTree"`
		}
		if m.Decode(&result) != nil || result.Tree.Frame.URL != "" && result.Tree.Frame.URL != ":" {
			t.answered()
		}
	})
	return probe
}

func (t *Target) answered() {
	t.Context.Scope.mu.Lock()
	defer t.Context.Scope.mu.Unlock()
	if t.probe != nil {
		close(t.probe)
		t.probe = nil
	}
}

func (t *Target) followPage(m cdp.Message) {
	switch m.Method {
	case "Page.frameNavigated":
		t.answered()
	case "Page.javascriptDialogOpening", "Page.javascriptDialogClosed":
		t.Context.Scope.mu.Lock()
		defer t.Context.Scope.mu.Unlock()
		t.dialog = m.Method == "Page.javascriptDialogOpening"
	}
}

// DismissDialog cancels the alert, confirm or prompt that is stopping a tab, if
// there is one. A client that attaches after a dialog has opened cannot answer it.
func (t *Target) DismissDialog() {
	t.Context.Scope.mu.Lock()
	open, session := t.dialog, t.session
	t.Context.Scope.mu.Unlock()
	if open {
		session.Send("Page.handleJavaScriptDialog", []byte(`{"accept":false}`), nil)
	}
}
