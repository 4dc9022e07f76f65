package audio

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"usher/internal/cdp"
	"usher/internal/page"
	"usher/internal/scope"
	"usher/web"
)

const (
	// entry is where a document keeps what usherAudio.install returns.
	entry = `globalThis[Symbol.for("usher.audio")]`
	// mostUnanswered bounds what piles up for a page that is stuck, in ticks.
	mostUnanswered = 100
	// patience is how long the end of a call waits for the tab.
	patience = 2 * time.Second
)

var (
	script = web.Script("audio", "hearing", "microphone")
	// farewell is the page to which Jitsi sends whoever has left a meeting.
	farewell = regexp.MustCompile(`^https?://[^?#]*/static/close\d*\.html($|\?)`)
)

// tab joins a call to the documents of a tab, through a session of its own.
type tab struct {
	call    *Call
	page    *page.Page
	binding string

	mu        sync.Mutex
	documents map[documentID]*document
}

type documentID struct {
	session *cdp.Session
	context int64
}

// document is the page's own world in one frame.
type document struct {
	session    *cdp.Session
	uniqueID   string
	top        bool
	listening  atomic.Bool // it has opened the microphone
	unanswered atomic.Int32
}

func attach(ctx context.Context, target *scope.Target, c *Call) (_ *tab, err error) {
	t := &tab{call: c, binding: "_" + rand.Text(), documents: map[documentID]*document{}}
	source := fmt.Sprintf("(() => {%s(%s ??= usherAudio.install()).start(%q, %d)})()", script, entry, t.binding, c.Rate)
	t.page, err = page.Attach(ctx, target.Context.Browser.Root, target.ID, page.Options{
		Setup: func(s *cdp.Session) {
			s.Start("Runtime.addBinding", cdp.Params{"name": t.binding})
			s.Start("Page.addScriptToEvaluateOnNewDocument", cdp.Params{"source": source, "runImmediately": true})
		},
		OnEvent: t.onEvent,
	})
	if err != nil {
		return nil, err
	}
	go t.watch(target)
	return t, nil
}

// watch ends the call when its tab goes.
func (t *tab) watch(target *scope.Target) {
	defer target.Context.Scope.Watch(func(e scope.Event) {
		if e.Kind == scope.Crashed && e.Target == target {
			t.call.end(CaptureFailed)
		}
	})()
	select {
	case <-t.call.life.Done():
		return
	case <-target.Life().Done():
	case <-t.page.Session.Done():
		select { // the scope is about to say why
		case <-target.Life().Done():
		case <-time.After(patience):
		}
	}
	switch cause := context.Cause(target.Life()); {
	case errors.Is(context.Cause(target.Context.Scope.Life()), scope.ErrRevoked):
		t.call.end(Stopped)
	case errors.Is(cause, scope.ErrCrashed), errors.Is(cause, scope.ErrMoved), target.Context.Scope.Life().Err() != nil:
		t.call.end(BrowserExit)
	case cause == nil:
		t.call.end(CaptureFailed)
	default:
		t.call.end(TabClosed)
	}
}

// tabEvent has the fields of every event that onEvent reads.
type tabEvent struct {
	Name      string `json:"name"`
	Payload   string `json:"payload"`
	ContextID int64  `json:"executionContextId"`
	Context   struct {
		ID       int64  `json:"id"`
		UniqueID string `json:"uniqueId"`
		Aux      struct {
			IsDefault bool   `json:"isDefault"`
			FrameID   string `json:"frameId"`
		} `json:"auxData"`
	} `json:"context"`
	Frame struct {
		ID  string `json:"id"`
		URL string `json:"url"`
	} `json:"frame"`
	SessionID string `json:"sessionId"`
}

func (t *tab) onEvent(s *cdp.Session, m cdp.Message) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var e tabEvent
	switch m.Method {
	case "Runtime.executionContextCreated":
		if m.Decode(&e) == nil && e.Context.Aux.IsDefault {
			t.documents[documentID{s, e.Context.ID}] = &document{session: s, uniqueID: e.Context.UniqueID, top: e.Context.Aux.FrameID == t.call.Tab}
		}
	case "Runtime.executionContextDestroyed":
		if m.Decode(&e) == nil {
			delete(t.documents, documentID{s, e.ContextID})
		}
	case "Runtime.executionContextsCleared":
		maps.DeleteFunc(t.documents, func(id documentID, _ *document) bool { return id.session == s })
	case "Target.detachedFromTarget":
		if m.Decode(&e) == nil {
			maps.DeleteFunc(t.documents, func(id documentID, _ *document) bool { return id.session.ID() == e.SessionID })
		}
	case "Page.frameNavigated":
		if m.Decode(&e) == nil && e.Frame.ID == t.call.Tab && farewell.MatchString(e.Frame.URL) {
			t.call.end(PageLeft)
		}
	case "Runtime.bindingCalled":
		if m.Decode(&e) == nil && e.Name == t.binding {
			t.onMessage(t.documents[documentID{s, e.ContextID}], e.Payload)
		}
	}
}

func (t *tab) onMessage(d *document, message string) {
	switch word, rest, _ := strings.Cut(message, " "); {
	case d == nil:
	case word == "heard":
		if pcm, err := base64.StdEncoding.DecodeString(rest); err == nil {
			t.call.mixer.add(d, pcm)
		}
	case word == "listening":
		d.listening.Store(true)
	case d.top && (Reason(word) == CaptureFailed || Reason(word) == PlaybackFailed): // no embedded stranger can end a call
		t.call.end(Reason(word))
	}
}

func (t *tab) all() (documents []*document) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, d := range t.documents {
		documents = append(documents, d)
	}
	return documents
}

// invoke is the parameters with which Runtime.callFunctionOn calls a method of the document's entry.
func (d *document) invoke(method string, args ...any) cdp.Params {
	values := make([]cdp.Params, len(args))
	for i, arg := range args {
		values[i] = cdp.Params{"value": arg}
	}
	return cdp.Params{
		"functionDeclaration": "(...args) => void " + entry + "?." + method + "(...args)",
		"arguments":           values, "uniqueContextId": d.uniqueID, "silent": true,
	}
}

// speak gives sound to every document that has opened the microphone, without waiting.
func (t *tab) speak(pcm []byte) {
	for _, d := range t.all() {
		if d.listening.Load() && d.unanswered.Load() < mostUnanswered {
			d.unanswered.Add(1)
			sent := d.session.Start("Runtime.callFunctionOn", d.invoke("speak", pcm, t.call.Rate))
			go func() {
				_ = sent.Wait(t.call.life, nil) // a document that has gone hears nothing
				d.unanswered.Add(-1)
			}()
		}
	}
}

// release has the documents stop, and leaves the tab.
func (t *tab) release() {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var stopping sync.WaitGroup
	for _, d := range t.all() {
		stopping.Go(func() { _ = d.session.Call(ctx, "Runtime.callFunctionOn", d.invoke("stop", t.binding), nil) })
	}
	stopping.Wait()
	t.page.Detach()
}
