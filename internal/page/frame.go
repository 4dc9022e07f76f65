package page

import (
	"slices"
	"strings"
	"time"

	"usher/internal/cdp"
)

// Frame is a tab's main frame or an iframe. It outlives its documents.
type Frame struct {
	ID   string
	page *Page

	// Guarded by page.mu.
	parent   *Frame
	children []*Frame
	state    FrameState
	document *Document
	askedAt  time.Time // when the page last asked for another document
}

// FrameState is a frame at one moment.
type FrameState struct {
	URL        string // without the fragment
	Fragment   string
	Loader     string // differs for each document
	Failed     bool   // it shows Chromium's error page for URL
	Parsed     bool   // DOMContentLoaded has fired
	Loaded     bool
	Navigating bool // another document has been asked for and has not arrived
}

func (s *FrameState) moveTo(url string) {
	s.URL, _, _ = strings.Cut(url, "#")
	s.Fragment, s.Navigating = url[len(s.URL):], false
}

// Main is the tab's top frame.
func (p *Page) Main() *Frame { return p.main }

// Frames lists the tab's frames, each before its children.
func (p *Page) Frames() []*Frame {
	p.mu.Lock()
	defer p.mu.Unlock()
	all := []*Frame{p.main}
	for i := 0; i < len(all); i++ {
		all = append(all, all[i].children...)
	}
	return all
}

// Page is the tab that holds f.
func (f *Frame) Page() *Page { return f.page }

// Parent is nil for the main frame.
func (f *Frame) Parent() *Frame {
	f.page.mu.Lock()
	defer f.page.mu.Unlock()
	return f.parent
}

// State returns what is known of the frame now.
func (f *Frame) State() FrameState {
	f.page.mu.Lock()
	defer f.page.mu.Unlock()
	state := f.state
	// Nothing reports a navigation that the page cancels, so the asking counts only until its request is due.
	state.Navigating = state.Navigating && time.Since(f.askedAt) < time.Second
	for _, r := range f.page.requests {
		state.Navigating = state.Navigating || r.Type == "Document" && r.FrameID == f.ID && r.loaderID != state.Loader
	}
	return state
}

// frame finds or adds a frame. The caller holds p.mu.
func (p *Page) frame(id string, parent *Frame) *Frame {
	f := p.frames[id]
	if f == nil {
		f = &Frame{ID: id, page: p}
		p.frames[id] = f
	}
	if f.parent == nil && parent != nil {
		f.parent = parent
		parent.children = append(parent.children, f)
	}
	return f
}

// clear forgets the frame's children, which belonged to a document that has gone.
func (f *Frame) clear() {
	for _, child := range f.children {
		child.clear()
		child.document = nil
		delete(f.page.frames, child.ID)
		f.page.dropRequests(child.ID, "")
	}
	f.children = nil
}

func (f *Frame) remove() {
	f.clear()
	f.document = nil
	delete(f.page.frames, f.ID)
	f.page.dropRequests(f.ID, "")
	if f.parent != nil {
		f.parent.children = slices.DeleteFunc(f.parent.children, func(c *Frame) bool { return c == f })
	}
}

type frameInfo struct {
	ID             string `json:"id"`
	ParentID       string `json:"parentId"`
	LoaderID       string `json:"loaderId"`
	URL            string `json:"url"`
	URLFragment    string `json:"urlFragment"`
	UnreachableURL string `json:"unreachableUrl"`
}

func (p *Page) commit(info frameInfo) *Frame {
	f := p.frame(info.ID, p.frames[info.ParentID])
	if f.state.Loader != info.LoaderID {
		f.state = FrameState{URL: info.URL, Fragment: info.URLFragment, Loader: info.LoaderID}
		if info.UnreachableURL != "" {
			f.state.URL, f.state.Failed = info.UnreachableURL, true
		}
	}
	return f
}

type frameTree struct {
	Frame    frameInfo   `json:"frame"`
	Children []frameTree `json:"childFrames"`
}

func (p *Page) onFrameTree(m cdp.Message) {
	var reply struct {
		Tree frameTree `json:"frameTree"`
	}
	if m.Decode(&reply) != nil {
		return
	}
	var add func(frameTree)
	add = func(t frameTree) {
		p.commit(t.Frame)
		for _, child := range t.Children {
			add(child)
		}
	}
	p.update(func() { add(reply.Tree) })
}

// frameEvent has the fields of every event that onFrameEvent reads.
type frameEvent struct {
	Frame       frameInfo   `json:"frame"`
	FrameID     string      `json:"frameId"`
	ParentID    string      `json:"parentFrameId"`
	LoaderID    string      `json:"loaderId"`
	Name        string      `json:"name"`
	Reason      string      `json:"reason"`
	Disposition string      `json:"disposition"`
	URL         string      `json:"url"`
	Context     contextInfo `json:"context"`
	UniqueID    string      `json:"executionContextUniqueId"`
	SessionID   string      `json:"sessionId"`
	Target      struct {
		Type string `json:"type"`
	} `json:"targetInfo"`
}

func (p *Page) onFrameEvent(s *cdp.Session, m cdp.Message) {
	var e frameEvent
	on := func(change func()) {
		if m.Decode(&e) == nil {
			p.update(change)
		}
	}
	onFrame := func(change func(*Frame)) {
		on(func() {
			if f := p.frames[e.FrameID]; f != nil {
				change(f)
			}
		})
	}
	switch m.Method {
	case "Page.frameAttached":
		on(func() { p.frame(e.FrameID, p.frames[e.ParentID]) })
	case "Page.frameDetached":
		onFrame(func(f *Frame) {
			if e.Reason != "swap" { // a swapped frame lives on in another process
				f.remove()
			}
		})
	case "Page.frameNavigated":
		on(func() {
			p.commit(e.Frame).clear()
			p.dropRequests(e.Frame.ID, e.Frame.LoaderID)
		})
	case "Page.navigatedWithinDocument":
		onFrame(func(f *Frame) { f.state.moveTo(e.URL) })
	case "Page.frameRequestedNavigation":
		onFrame(func(f *Frame) {
			if e.Disposition == "currentTab" {
				f.state.Navigating, f.askedAt = true, time.Now()
			}
		})
	case "Page.frameStoppedLoading":
		onFrame(func(f *Frame) { f.state.Navigating, f.state.Parsed = false, true })
	case "Page.lifecycleEvent":
		if m.Decode(&e) == nil && (e.Name == "DOMContentLoaded" || e.Name == "load") {
			onFrame(func(f *Frame) {
				if f.state.Loader == e.LoaderID {
					f.state.Parsed, f.state.Loaded = true, f.state.Loaded || e.Name == "load"
				}
			})
		}
	case "Runtime.executionContextCreated":
		on(func() { p.addDocument(s, e.Context) })
	case "Runtime.executionContextDestroyed":
		on(func() { p.dropDocuments(func(d *Document) bool { return d.uniqueID == e.UniqueID }) })
	case "Runtime.executionContextsCleared":
		on(func() { p.dropDocuments(func(d *Document) bool { return d.Session == s }) })
	case "Runtime.bindingCalled":
		on(func() {})
	case "Target.attachedToTarget":
		if m.Decode(&e) == nil {
			p.onChild(s.Conn().Session(e.SessionID), e.Target.Type)
		}
	}
}

func (p *Page) onChild(child *cdp.Session, kind string) {
	if kind == "iframe" {
		p.follow(child)
		return
	}
	// A service worker that is left before it has answered stays paused for ever.
	child.Send("Runtime.runIfWaitingForDebugger", nil, func(cdp.Message) { child.Detach() })
}
