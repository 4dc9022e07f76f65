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
	"time"

	"usher/internal/browser"
	"usher/internal/page"
	"usher/internal/site"
)

const (
	// Chromium reports no change of a cookie, so the saver looks this often.
	saveEvery = time.Second
	// After a slow save it rests this many times as long, to leave the browser to the agent.
	restFactor = 10
	// What is kept of an agent's storage: installed sites first, then the most recently used.
	mostSavedOrigins = 100
	mostSavedBytes   = 64 << 20
	// lastReadLimit bounds the reading of storage when the context closes.
	lastReadLimit = 10 * time.Second
)

// saver keeps a default context's saved copy up to date.
type saver struct {
	context *Context
	stop    context.CancelFunc
	stopped chan struct{}

	saving  sync.Mutex       // keeps an older copy from being written after a newer
	cookies []browser.Cookie // as last saved
	digest  [sha256.Size]byte
}

func startSaver(c *Context) *saver {
	ctx, stop := context.WithCancel(c.life)
	v := &saver{context: c, stop: stop, stopped: make(chan struct{})}
	go v.run(ctx)
	return v
}

// run paces reading storage and saving apart, so that a heavy page delays no cookie.
func (v *saver) run(ctx context.Context) {
	defer close(v.stopped)
	var nextRead, nextSave time.Time
	paced := func(next *time.Time, work func(context.Context)) {
		if start := time.Now(); start.After(*next) {
			limited, cancel := context.WithTimeout(ctx, patience)
			defer cancel()
			work(limited)
			*next = start.Add(min(restFactor*time.Since(start), time.Minute))
		}
	}
	failing := false
	for tick := time.Tick(saveEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		paced(&nextRead, v.readStale)
		paced(&nextSave, func(limited context.Context) {
			err := v.save(limited)
			if err != nil && !failing && ctx.Err() == nil {
				v.warn(err)
			}
			failing = err != nil
		})
	}
}

// finish saves one last time, if there is a browser to ask and an agent to save for.
func (v *saver) finish(why error) {
	v.stop()
	<-v.stopped
	if errors.Is(why, ErrCrashed) || errors.Is(why, ErrRevoked) {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	reading, stopReading := context.WithTimeout(ctx, lastReadLimit)
	defer stopReading()
	// A tab's last writes may not have been reported yet.
	for _, tab := range v.context.state.openTabs() {
		if origin := tab.Origin(); origin != "" {
			v.context.state.changed(page.StorageChange{Origin: origin, Local: true})
		}
	}
	v.readStale(reading)
	if err := v.save(ctx); err != nil {
		v.warn(err)
	}
}

func (v *saver) warn(err error) {
	select {
	case <-v.context.Browser.Done():
	default:
		slog.Warn("an agent's cookies and storage were not saved", "agent", v.context.Scope.Grants().Name, "error", err)
	}
}

// readStale reads the origins whose storage has changed.
func (v *saver) readStale(ctx context.Context) {
	s := &v.context.state
	stub := v.context.newStub()
	defer stub.Close()
	s.mu.Lock()
	origins := maps.Clone(s.origins)
	s.mu.Unlock()
	for origin, o := range origins {
		if ctx.Err() != nil {
			return
		}
		s.mu.Lock()
		local, database := o.staleLocal, o.staleDatabase
		o.staleLocal, o.staleDatabase = false, false
		s.mu.Unlock()
		if !local && !database {
			continue
		}
		stored, whole, err := v.context.readOrigin(ctx, stub, origin, database)
		// If Install has replaced the origin meanwhile, o is no longer in use.
		s.mu.Lock()
		if err != nil {
			o.staleLocal, o.staleDatabase = true, o.staleDatabase || database
			stub.Close()
		} else {
			if stored.Session = nil; !whole {
				stored.IndexedDB, stored.Unportable = o.lasting.IndexedDB, o.lasting.Unportable
			}
			o.lasting = stored
			s.touched.Store(true)
		}
		s.mu.Unlock()
	}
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

// worthSaving lists the origins that store something, the most needed first.
func (s *contextState) worthSaving() ([]holding, []page.OriginState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var held site.Hosts
	for _, h := range s.holdings {
		held = append(held, h.Hosts...)
	}
	var installed, others []page.OriginState
	byUse := func(a, b string) int { return s.origins[b].used.Compare(s.origins[a].used) }
	for _, origin := range slices.SortedFunc(maps.Keys(s.origins), byUse) {
		o := s.origins[origin]
		stored := o.lasting
		stored.Origin, stored.Session = origin, o.seed
		switch {
		case stored.Empty():
		case hasOrigin(held, origin):
			installed = append(installed, stored)
		case len(others) < mostSavedOrigins:
			others = append(others, stored)
		default:
			o.lasting = page.OriginState{}
		}
	}
	return slices.Clone(s.holdings), append(installed, others...)
}
