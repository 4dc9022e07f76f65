package page

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"usher/internal/cdp"
	"usher/web"
)

var seedScript = web.Script("state")

// mostBeen is how many origins a tab remembers. After that, it may have been anywhere.
const mostBeen = 2000

// StorageChange is something that happened to an origin's storage in a tab.
type StorageChange struct {
	Origin string
	// Visit means only that a frame has arrived at the origin.
	Visit bool
	// Local and Database say what was written. Database is also set on a tab's
	// first visit to an origin that already has data.
	Local, Database bool
	// Session, if it is set, repeats a change of the tab's sessionStorage on a copy.
	Session func(Items)
}

// StorageWatch follows one tab's first-party storage and seeds its sessionStorage.
// It is far lighter than a Page, so it can stay on a tab that others drive.
type StorageWatch struct {
	session  *cdp.Session
	targetID string
	onChange func(StorageChange)

	mu     sync.Mutex
	origin string           // of the top document
	been   map[string]bool  // origins that may have sessionStorage here
	seeds  map[string]*seed // by origin, until the tab gets there
}

// seed is sessionStorage that waits for the tab to reach its origin.
type seed struct {
	replace bool
	script  string // the identifier of the script that carries it
	sending bool
	next    Items // newer items that arrived while sending
}

// WatchStorage starts on a tab's session, without waiting. onChange must not wait either.
func WatchStorage(session *cdp.Session, targetID string, onChange func(StorageChange)) *StorageWatch {
	w := &StorageWatch{session: session, targetID: targetID, onChange: onChange, been: map[string]bool{}, seeds: map[string]*seed{}}
	session.Listen(w.onEvent)
	session.Start("Page.enable", nil)
	session.Start("DOMStorage.enable", nil)
	// A popup may be at its opener's origin from the start.
	session.Send("Page.getFrameTree", nil, func(m cdp.Message) {
		var reply struct {
			Tree storageEvent `json:"frameTree"`
		}
		if m.Decode(&reply) == nil {
			w.arrive(reply.Tree, false)
		}
	})
	return w
}

// SeedSession gives the tab a state's sessionStorage, each origin's when the tab
// first gets there and before the site's scripts run.
func (p *Page) SeedSession(s State) {
	var w *StorageWatch
	for _, o := range s.Origins {
		if len(o.Session) > 0 {
			if w == nil {
				w = WatchStorage(p.Session, p.TargetID, func(StorageChange) {})
			}
			w.Seed(o.Origin, o.Session, true)
		}
	}
}

// Origin is that of the tab's top document, or empty if it is not on the web.
func (w *StorageWatch) Origin() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.origin
}

// Seed sets the tab's sessionStorage for an origin, once: now if the tab is there,
// or else when it arrives. Without replace, a tab that has some keeps it. The
// channel is closed when the tab has the seed, or has gone.
func (w *StorageWatch) Seed(origin string, items Items, replace bool) <-chan struct{} {
	done := make(chan struct{})
	w.mu.Lock()
	old, s := w.seeds[origin], &seed{replace: replace, sending: true}
	needless := len(items) == 0 && old == nil && replace && !w.been[origin] && len(w.been) < mostBeen
	if !needless {
		w.seeds[origin] = s
		w.withdraw(old)
	}
	w.mu.Unlock()
	if needless {
		close(done)
	} else {
		w.send(origin, s, items, done)
	}
	return done
}

// Reseed changes the items of a seed that is still waiting.
func (w *StorageWatch) Reseed(origin string, items Items) {
	w.mu.Lock()
	s := w.seeds[origin]
	idle := s != nil && !s.sending
	if idle {
		s.sending = true
	} else if s != nil {
		s.next = items
	}
	w.mu.Unlock()
	if idle {
		w.send(origin, s, items, make(chan struct{}))
	}
}

func (w *StorageWatch) send(origin string, s *seed, items Items, done chan struct{}) {
	source := fmt.Sprintf("(() => {%s usherState.seed(%s, %t)})()", seedScript, asJSON(asJSON(OriginState{Origin: origin, Session: items})), s.replace)
	params := asJSON(cdp.Params{"source": source, "worldName": storageWorld, "runImmediately": true})
	w.session.Send("Page.addScriptToEvaluateOnNewDocument", []byte(params), func(m cdp.Message) {
		defer close(done)
		var added struct {
			ID string `json:"identifier"`
		}
		_ = m.Decode(&added) // a tab that has gone needs no seed
		w.mu.Lock()
		w.withdraw(s)
		next := s.next
		s.script, s.sending, s.next = added.ID, false, nil
		if w.seeds[origin] == s && w.origin == origin {
			delete(w.seeds, origin) // it ran at once
		}
		if w.seeds[origin] != s {
			w.withdraw(s)
			next = nil
		}
		w.mu.Unlock()
		if next != nil {
			w.Reseed(origin, next)
		}
	})
}

// withdraw removes a seed's script. The caller holds w.mu.
func (w *StorageWatch) withdraw(s *seed) {
	if s != nil && s.script != "" {
		w.session.Start("Page.removeScriptToEvaluateOnNewDocument", cdp.Params{"identifier": s.script})
		s.script = ""
	}
}

const storageWorld = "usher-storage"

// Read returns the storage of the tab's top document, IndexedDB only if asked.
func (w *StorageWatch) Read(ctx context.Context, database bool) (OriginState, error) {
	var world struct {
		ID int64 `json:"executionContextId"`
	}
	err := w.session.Call(ctx, "Page.createIsolatedWorld", cdp.Params{"frameId": w.targetID, "worldName": storageWorld}, &world)
	if err != nil {
		return OriginState{}, err
	}
	room := 0
	if database {
		room = MostDatabaseBytes
	}
	var reply struct {
		Result struct {
			Value OriginState `json:"value"`
		} `json:"result"`
	}
	err = w.session.Call(ctx, "Runtime.evaluate", cdp.Params{
		"expression": fmt.Sprintf("(%s)(%d)", readFunction, room), "contextId": world.ID,
		"returnByValue": true, "awaitPromise": true, "silent": true, "disableBreaks": true,
	}, &reply)
	if err == nil && reply.Result.Value.Origin == "" {
		err = &ScriptError{"the page's storage cannot be read"}
	}
	return reply.Result.Value, err
}

// Clear is [Stub.Clear] with no tab to open. The origin need not be this tab's.
func (w *StorageWatch) Clear(ctx context.Context, origin string) error {
	return clearOrigin(ctx, w.session, origin, allStorage)
}

// storageEvent has the fields of every event that a StorageWatch reads.
type storageEvent struct {
	Frame struct {
		ParentID string `json:"parentId"`
		Origin   string `json:"securityOrigin"`
	} `json:"frame"`
	Storage struct {
		Key   string `json:"storageKey"`
		Local bool   `json:"isLocalStorage"`
	} `json:"storageId"`
	StorageKey string `json:"storageKey"`
	Key        string `json:"key"`
	Value      string `json:"newValue"`
}

func (w *StorageWatch) onEvent(m cdp.Message) {
	var e storageEvent
	switch domain, name, _ := strings.Cut(m.Method, "."); {
	case m.Method == "Page.frameNavigated" && m.Decode(&e) == nil:
		w.arrive(e, true)
	case domain == "Storage" && strings.HasPrefix(name, "indexedDB") && m.Decode(&e) == nil:
		w.onChange(StorageChange{Origin: strings.TrimSuffix(e.StorageKey, "/"), Database: true})
	case domain == "DOMStorage":
		// This is the pipe's reader, packing is slow, and only sessionStorage's values are used.
		if !bytes.Contains(m.Body, []byte(`"isLocalStorage":true`)) {
			m.Body = packSurrogates(m.Body)
		}
		if m.Decode(&e) != nil {
			return
		}
		// A partition's key goes on after the slash.
		origin, own := strings.CutSuffix(e.Storage.Key, "/")
		if !own || !isWeb(origin) {
			return
		}
		change := StorageChange{Origin: origin, Local: e.Storage.Local}
		if !e.Storage.Local {
			change.Session = e.edit(name)
		}
		w.onChange(change)
	}
}

func (e storageEvent) edit(name string) func(Items) {
	switch name {
	case "domStorageItemsCleared":
		return func(items Items) { clear(items) }
	case "domStorageItemRemoved":
		return func(items Items) { delete(items, e.Key) }
	}
	return func(items Items) { items[e.Key] = e.Value }
}

func isWeb(origin string) bool {
	return (strings.HasPrefix(origin, "https://") || strings.HasPrefix(origin, "http://")) && strings.Count(origin, "/") == 2
}

// arrive notes a frame's origin. committed means a new document, in which a seed has run.
func (w *StorageWatch) arrive(e storageEvent, committed bool) {
	origin := e.Frame.Origin
	if !isWeb(origin) {
		origin = ""
	}
	w.mu.Lock()
	if e.Frame.ParentID == "" {
		w.origin = origin
		if s := w.seeds[origin]; committed && s != nil && s.script != "" {
			w.withdraw(s)
			delete(w.seeds, origin)
		}
	}
	first := !w.been[origin]
	if len(w.been) < mostBeen {
		w.been[origin] = true
	}
	w.mu.Unlock()
	if origin == "" {
		return
	}
	w.onChange(StorageChange{Origin: origin, Visit: true})
	if first {
		w.trackDatabases(origin)
	}
}

// trackDatabases also looks for what the page wrote before tracking began.
func (w *StorageWatch) trackDatabases(origin string) {
	w.session.Start("Storage.trackIndexedDBForStorageKey", cdp.Params{"storageKey": origin + "/"})
	w.session.Send("Storage.getUsageAndQuota", []byte(asJSON(cdp.Params{"origin": origin})), func(m cdp.Message) {
		var reply struct {
			Usage float64 `json:"usage"`
		}
		if m.Decode(&reply) != nil || reply.Usage > 0 {
			w.onChange(StorageChange{Origin: origin, Database: true})
		}
	})
}

// escapes finds, in JSON, what state.js packs. It takes other pairs and escaped
// backslashes too, so that it never starts inside one.
var escapes = regexp.MustCompile(`(?i)\\\\|\\ud[89ab]..\\ud[c-f]..|\\ud[89a-f]..`)

// packSurrogates does to an event what pack in state.js does to what it reads.
func packSurrogates(body []byte) []byte {
	if !bytes.Contains(body, []byte(`\ud`)) && !bytes.Contains(body, []byte(`\uD`)) {
		return body
	}
	return escapes.ReplaceAllFunc(body, func(escape []byte) (packed []byte) {
		const one = len(`\ud800`)
		if len(escape) != one && !strings.HasPrefix(string(escape), `\udb80`) && !strings.HasPrefix(string(escape), `\udb81`) {
			return escape
		}
		for ; len(escape) > 0; escape = escape[one:] {
			half, _ := strconv.ParseUint(string(escape[2:one]), 16, 16)
			packed = fmt.Appendf(packed, "%c", half-0xd800+0xf0000)
		}
		return packed
	})
}
