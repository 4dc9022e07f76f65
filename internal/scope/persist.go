package scope

import (
	"context"
	"crypto/sha256"
	"errors"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"usher/internal/browser"
	"usher/internal/page"
)

const (
	// Chromium reports no change of a cookie, so the saver looks this often.
	saveEvery = time.Second
	// After a slow save it rests this many times as long, to leave the browser to the agent.
	restFactor  = 5
	longestRest = 30 * time.Second
	// What is kept of an agent's storage: installed sites first, then the most recently used.
	mostSavedOrigins = 100
	mostSavedBytes   = 64 << 20
	// originLimit bounds moving one origin's storage, and all reading when the context closes.
	originLimit = 15 * time.Second
	// After this many failures in a row, an origin is left until it changes again.
	mostTries = 3
)

// saver keeps a default context's saved copy up to date.
type saver struct {
	context *Context
	stop    context.CancelFunc
	running sync.WaitGroup
	failing atomic.Bool

	saving  sync.Mutex       // keeps an older copy from being written after a newer
	cookies []browser.Cookie // as last saved
	digest  [sha256.Size]byte
}

func startSaver(c *Context) *saver {
	ctx, stop := context.WithCancel(c.life)
	v := &saver{context: c, stop: stop}
	// Storage is read apart, so that a heavy or stuck page delays no cookie.
	v.running.Go(func() {
		repeat(ctx, func() {
			if v.readStale(ctx) {
				v.saveOrWarn(ctx)
			}
		})
	})
	v.running.Go(func() { repeat(ctx, func() { v.saveOrWarn(ctx) }) })
	return v
}

func repeat(ctx context.Context, work func()) {
	for rest := saveEvery; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(rest):
		}
		start := time.Now()
		work()
		rest = min(max(saveEvery, restFactor*time.Since(start)), longestRest)
	}
}

// finish saves one last time, if there is a browser to ask and an agent to save for.
func (v *saver) finish(why error) {
	v.stop()
	v.running.Wait()
	if errors.Is(why, ErrCrashed) || errors.Is(why, ErrRevoked) {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	reading, stopReading := context.WithTimeout(ctx, originLimit)
	defer stopReading()
	// A tab's last writes may not have been reported yet.
	for _, tab := range v.context.state.openTabs() {
		if origin := tab.Origin(); origin != "" {
			v.context.state.changed(page.StorageChange{Origin: origin, Local: true})
		}
	}
	v.readStale(reading)
	v.saveOrWarn(ctx)
}

// saveOrWarn warns once for each run of failures.
func (v *saver) saveOrWarn(ctx context.Context) {
	err := v.save(ctx)
	select {
	case <-v.context.Browser.Done():
	default:
		if !errors.Is(err, context.Canceled) && !v.failing.Swap(err != nil) && err != nil {
			slog.Warn("an agent's cookies and storage were not saved", "agent", v.context.Scope.Grants().Name, "error", err)
		}
	}
}

// readStale reads the origins whose storage has changed, and says whether there were any.
func (v *saver) readStale(ctx context.Context) bool {
	s := &v.context.state
	s.mu.Lock()
	stale := maps.Clone(s.origins)
	maps.DeleteFunc(stale, func(_ string, o *originState) bool {
		return !o.staleLocal && !o.staleDatabase || o.failures >= mostTries
	})
	s.mu.Unlock()
	stub := v.context.newStub()
	defer stub.Close()
	for origin, o := range stale {
		if ctx.Err() == nil {
			v.read(ctx, stub, origin, o)
		}
	}
	return len(stale) > 0
}

// read brings o up to date. If Install replaces the origin meanwhile, o is no longer in use.
func (v *saver) read(ctx context.Context, stub *page.Stub, origin string, o *originState) {
	s := &v.context.state
	s.mu.Lock()
	database := o.staleDatabase || o.lasting.Origin == ""
	o.staleLocal, o.staleDatabase = false, false
	s.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, originLimit)
	defer cancel()
	stored, whole, err := v.context.readOrigin(ctx, stub, origin, database)

	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		o.staleLocal, o.staleDatabase = true, o.staleDatabase || database
		o.failures++
		stub.Close()
		return
	}
	if !whole {
		stored.IndexedDB, stored.Unportable = o.lasting.IndexedDB, o.lasting.Unportable
	}
	stored.Session = nil
	o.lasting = stored
	s.touched.Store(true)
}

func (v *saver) save(ctx context.Context) error {
	v.saving.Lock()
	defer v.saving.Unlock()
	c := v.context
	if err := c.state.changing.Acquire(ctx, 1); err != nil {
		return err
	}
	cookies, err := c.Cookies(ctx)
	if err != nil || !c.state.touched.Swap(false) && reflect.DeepEqual(cookies, v.cookies) {
		c.state.changing.Release(1)
		return err
	}
	holdings, origins := c.state.worthSaving()
	c.state.changing.Release(1)

	data, err := saved{holdings, cookies, origins}.encode()
	digest := sha256.Sum256(data)
	if err == nil && digest != v.digest {
		err = c.Scope.registry.config.State.Save(ctx, c.Scope.AgentID, data)
	}
	if err != nil {
		c.state.touched.Store(true)
		return err
	}
	v.cookies, v.digest = cookies, digest
	return nil
}

// worthSaving lists the origins that store something, the most needed first. It
// lets go of those that do not fit, so that an agent cannot fill usher's memory.
func (s *contextState) worthSaving() (holdings []holding, kept []page.OriginState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	held := s.heldHosts()
	installed := s.originsOf(held)
	byUse := func(a, b string) int { return s.origins[b].used.Compare(s.origins[a].used) }
	others := slices.DeleteFunc(slices.SortedFunc(maps.Keys(s.origins), byUse), func(origin string) bool { return held.MatchOrigin(origin) })
	room := mostSavedBytes
	for _, origin := range append(installed, others...) {
		o := s.origins[origin]
		stored := o.lasting
		stored.Origin, stored.Session = origin, o.seed
		if size := stored.Size(); size > room || len(kept) == mostSavedOrigins {
			o.lasting = page.OriginState{}
		} else if !stored.Empty() {
			kept, room = append(kept, stored), room-size
		}
	}
	return slices.Clone(s.holdings), kept
}
