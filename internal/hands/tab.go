package hands

import (
	"context"
	"fmt"
	"sync"

	"usher/internal/cdp"
	"usher/internal/page"
	"usher/internal/scope"
	"usher/web"
)

var script = web.Script("dom", "roles", "refs", "snapshot", "act", "fields")

// tab is one tab as the tools know it.
type tab struct {
	*page.Page
	driver *Driver
	target *scope.Target
	ready  chan struct{} // closed when Page is set, or never will be

	// These belong to the call that has the driver's turn.
	seen   sight
	frames map[*page.Frame]*subframe
	media  map[string]string // what EmulateMedia has set

	mu      sync.Mutex
	dialog  *dialog
	chooser *chooser
	log     log
	moves   int // navigations, of any frame and kind
}

// dialog is an alert, confirm, prompt or beforeunload box. While one is open
// its page runs no script and takes no input.
type dialog struct {
	Type    string `json:"type"`
	Message string `json:"message"`
	Default string `json:"defaultPrompt"`
	session *cdp.Session
}

func (d *dialog) String() string {
	return fmt.Sprintf("A dialog is open: %s %q. Answer it with browser_handle_dialog.", d.Type, clip(d.Message, 1000))
}

// chooser is a file dialog that a page has asked for.
type chooser struct {
	Node    int64  `json:"backendNodeId"`
	Mode    string `json:"mode"`
	session *cdp.Session
}

func (t *tab) options() page.Options {
	return page.Options{
		Script: script,
		Setup: func(s *cdp.Session) {
			s.Start("Log.enable", nil)
			s.Start("Page.setInterceptFileChooserDialog", cdp.Params{"enabled": true})
			// A 401 with a challenge opens a password box that nobody can answer, and
			// which takes all the tab's input. Only an intercepted request can decline it.
			s.Start("Fetch.enable", cdp.Params{"handleAuthRequests": true,
				"patterns": []cdp.Params{{"resourceType": "Document"}, {"resourceType": "XHR"}, {"resourceType": "Fetch"}}})
		},
		OnEvent: t.onEvent,
	}
}

func (t *tab) onEvent(s *cdp.Session, m cdp.Message) {
	switch m.Method {
	case "Page.javascriptDialogOpening":
		opened := &dialog{session: s}
		if m.Decode(opened) == nil {
			t.onDialog(opened)
		}
	case "Fetch.requestPaused", "Fetch.authRequired":
		letThrough(s, m)
	case "Page.javascriptDialogClosed":
		t.locked(func() { t.dialog = nil })
	case "Page.fileChooserOpened":
		opened := &chooser{session: s}
		if m.Decode(opened) == nil {
			t.locked(func() { t.chooser = opened })
			t.driver.update(func() {})
		}
	case "Page.windowOpen":
		var opening struct {
			URL string `json:"url"`
		}
		if m.Decode(&opening) == nil {
			t.driver.update(func() { t.driver.caused.wantsTabs++; t.driver.caused.wantsPage = opening.URL != "about:blank" })
		}
	case "Page.frameNavigated", "Page.navigatedWithinDocument":
		t.locked(func() { t.moves++; t.log.add(s, m) })
		t.driver.update(func() {})
	default:
		var download bool
		if t.locked(func() { download = t.log.add(s, m) }); download {
			t.driver.update(func() { t.driver.caused.wantsDownload = true })
		}
	}
}

func letThrough(s *cdp.Session, m cdp.Message) {
	var paused struct {
		ID string `json:"requestId"`
	}
	switch {
	case m.Decode(&paused) != nil:
	case m.Method == "Fetch.requestPaused":
		s.Start("Fetch.continueRequest", paused)
	default:
		s.Start("Fetch.continueWithAuth", cdp.Params{"requestId": paused.ID, "authChallengeResponse": cdp.Params{"response": "CancelAuth"}})
	}
}

func (t *tab) locked(f func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	f()
}

func (t *tab) onDialog(opened *dialog) {
	if opened.Type == "beforeunload" && t.driver.leaving.Load() {
		opened.session.Start("Page.handleJavaScriptDialog", cdp.Params{"accept": true})
		return
	}
	t.locked(func() { t.dialog = opened })
	t.driver.interrupt()
}

// url is where the tab is, by the freshest account there is.
func (t *tab) url() string {
	select {
	case <-t.ready:
		if t.Page != nil && t.Main().State().URL != "" {
			return t.Main().State().URL
		}
	default:
	}
	return t.target.URL()
}

func (t *tab) openDialog() (d *dialog) {
	t.locked(func() { d = t.dialog })
	return d
}

// HandleDialog accepts or dismisses the open dialog. A nil answer leaves a prompt's default.
func (d *Driver) HandleDialog(ctx context.Context, accept bool, answer *string) (string, error) {
	owner, open := d.dialog()
	if open == nil {
		return "", fail(NoMatch, "no dialog is open")
	}
	if answer == nil {
		answer = &open.Default
	}
	// The next dialog can open before the reply comes, so this one is forgotten first.
	owner.locked(func() { owner.dialog = nil })
	return d.act(ctx, func(*tab) (string, error) {
		did := fmt.Sprintf("Dismissed the %s.", open.Type)
		if accept {
			did = fmt.Sprintf("Accepted the %s.", open.Type)
		}
		d.did = did
		return did, open.session.Call(ctx, "Page.handleJavaScriptDialog", cdp.Params{"accept": accept, "promptText": *answer}, nil)
	})
}
