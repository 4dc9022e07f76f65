package scope

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"usher/internal/cdp"
	"usher/internal/page"
	"usher/internal/site"
	"usher/internal/vault"
)

// tabPatience is how long a tab gets to answer before it counts as stuck.
const tabPatience = 3 * time.Second

// mostOrigins is how many origins a context keeps track of.
const mostOrigins = 2000

// contextState is what is known of the cookies and storage in a context.
type contextState struct {
	// changing is held while sites' state is replaced, and while a copy is taken to be saved.
	changing *semaphore.Weighted
	saver    *saver      // of the default context, once it is restored; guarded by Scope.changing
	current  atomic.Bool // it has been reconciled with the vault
	touched  atomic.Bool // something other than cookies has changed since the last save

	mu       sync.Mutex
	holdings []holding
	origins  map[string]*originState // all that may store something
	tabs     map[*page.StorageWatch]bool
}

type originState struct {
	// seed is the sessionStorage that tabs start with. It is nil unless Install
	// brought some, and from then on follows what the site does with it.
	seed page.Items
	// lasting is the localStorage and IndexedDB as last read or written.
	lasting                   page.OriginState
	staleLocal, staleDatabase bool
	failures                  int // to read it, since it last changed
	used                      time.Time
}

// opened runs before anyone is given the context. An error destroys it.
func (c *Context) opened(ctx context.Context) error {
	c.state.changing = semaphore.NewWeighted(1)
	c.state.origins, c.state.tabs = map[string]*originState{}, map[*page.StorageWatch]bool{}
	err := c.Scope.reconcile(ctx, append(c.Scope.Contexts(), c))
	if errors.Is(err, vault.ErrLocked) {
		return nil // the agent may browse, and Reconcile catches up after the unlock
	}
	return err
}

// aboutToClose runs once, while the context still works unless why is ErrCrashed.
func (c *Context) aboutToClose(why error) {
	if c.state.saver != nil {
		c.state.saver.finish(why)
	}
}

// opened runs while an agent's new tab or popup is paused, so it waits for nothing.
func (t *Target) opened(_ context.Context, session *cdp.Session) {
	state := &t.Context.state
	tab := page.WatchStorage(session, t.ID, state.changed)
	state.mu.Lock()
	defer state.mu.Unlock()
	state.tabs[tab] = true
	for origin, o := range state.origins {
		if o.seed != nil {
			tab.Seed(origin, o.seed, false)
		}
	}
	context.AfterFunc(t.life, func() {
		state.mu.Lock()
		defer state.mu.Unlock()
		delete(state.tabs, tab)
	})
}

// changed runs on the pipe's reader.
func (s *contextState) changed(change page.StorageChange) {
	s.mu.Lock()
	defer s.mu.Unlock()
	o := s.origins[change.Origin]
	if o == nil {
		s.makeRoom()
		o = &originState{}
		s.origins[change.Origin] = o
	}
	o.used, o.failures = time.Now(), 0
	switch {
	case change.Database:
		o.staleDatabase = true
	// A response can clear storage with no event, so a visit is worth a look.
	case change.Local, change.Visit && !o.lasting.Empty():
		o.staleLocal = true
	case change.Session != nil && o.seed != nil:
		o.seed = maps.Clone(o.seed)
		change.Session(o.seed)
		s.touched.Store(true)
		for tab := range s.tabs {
			tab.Reseed(change.Origin, o.seed)
		}
	}
}

// makeRoom forgets a quarter of a full record: first the origins that were only
// visited, last those of installed sites, and of each kind the longest unused.
// The caller holds mu.
func (s *contextState) makeRoom() {
	if len(s.origins) < mostOrigins {
		return
	}
	held, worth := s.heldHosts(), map[string]int{}
	for origin, o := range s.origins {
		if o.staleLocal || o.staleDatabase {
			worth[origin] = 1
		}
		if o.seed != nil || !o.lasting.Empty() {
			worth[origin] = 2
		}
		if held.MatchOrigin(origin) {
			worth[origin] += 3
		}
	}
	byWorth := slices.SortedFunc(maps.Keys(s.origins), func(a, b string) int {
		return cmp.Or(worth[a]-worth[b], s.origins[a].used.Compare(s.origins[b].used))
	})
	for _, origin := range byWorth[:len(byWorth)/4] {
		delete(s.origins, origin)
	}
}

// heldHosts are those of the installed sites. The caller holds mu.
func (s *contextState) heldHosts() (held site.Hosts) {
	for _, h := range s.holdings {
		held = append(held, h.Hosts...)
	}
	return held
}

// adopt starts an origin afresh with what is about to be written there. The caller holds mu.
func (s *contextState) adopt(stored page.OriginState) {
	o := &originState{lasting: stored, used: time.Now()}
	if len(stored.Session) > 0 {
		o.seed, o.lasting.Session = maps.Clone(stored.Session), nil
	}
	s.origins[stored.Origin] = o
}

// originsOf lists the hosts' origins that may store something. The caller holds mu.
func (s *contextState) originsOf(hosts site.Hosts) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.origins)), func(origin string) bool { return !hosts.MatchOrigin(origin) })
}

func (s *contextState) openTabs() []*page.StorageWatch {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.tabs))
}

// newStub returns a stub that the agent can neither see nor intercept.
func (c *Context) newStub() *page.Stub {
	return page.NewStub(c.Browser, func(ctx context.Context) (string, error) {
		t, err := c.PrivateTab(ctx)
		if err != nil {
			return "", err
		}
		return t.ID, nil
	})
}

// readOrigin asks a tab that is at the origin, which is far cheaper than the stub.
// It says whether what it returns includes IndexedDB.
func (c *Context) readOrigin(ctx context.Context, stub *page.Stub, origin string, database bool) (page.OriginState, bool, error) {
	tabs := c.state.openTabs()
	if i := slices.IndexFunc(tabs, func(tab *page.StorageWatch) bool { return tab.Origin() == origin }); i >= 0 {
		soon, cancel := context.WithTimeout(ctx, tabPatience)
		defer cancel()
		if stored, err := tabs[i].Read(soon, database); err == nil && stored.Origin == origin {
			return stored, database, nil
		}
	}
	stored, err := stub.Read(ctx, origin)
	return stored, true, err
}

// Read returns the cookies that the hosts have in the context, in one call, and
// their storage too if asked. A cookie that is bound to two ports appears twice.
func (c *Context) Read(ctx context.Context, hosts site.Hosts, withStorage bool) (page.State, error) {
	jar, err := c.Cookies(ctx)
	if err != nil {
		return page.State{}, err
	}
	var state page.State
	for _, cookie := range jar {
		if reaches(cookie, hosts) {
			state.Cookies = append(state.Cookies, cookie)
		}
	}
	if !withStorage {
		return state, nil
	}
	c.state.mu.Lock()
	origins := c.state.originsOf(hosts)
	c.state.mu.Unlock()
	stub := c.newStub()
	defer stub.Close()
	for _, origin := range origins {
		stored, _, err := c.readOrigin(ctx, stub, origin, true)
		if err != nil {
			return page.State{}, err
		}
		c.state.mu.Lock()
		if o := c.state.origins[origin]; o != nil && o.seed != nil {
			stored.Session = maps.Clone(o.seed)
		}
		c.state.mu.Unlock()
		if !stored.Empty() {
			state.Origins = append(state.Origins, stored)
		}
	}
	return state, nil
}
