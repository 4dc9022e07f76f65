package access

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"usher/internal/store"
	"usher/internal/vault"
)

// Change says that something was made, changed or removed. Look it up to see which.
type Change = store.Change

// The kinds of Change, with what its Name is.
const (
	AgentChanged    = "agent"        // an agent's id: revoked, or its grants changed
	SiteChanged     = vault.KindSite // a site's id, or "" for many: its policy changed, or its sessions were dropped
	ApprovalChanged = "approval"     // an agent's id
	MustForget      = "forget"       // an agent's id: see Access.Unwanted
	Unlocked        = "unlocked"     // nothing
)

// Changes in this process, and those that a command reports over the control
// socket, are seen at once. Polling is for the rest.
const (
	watchPoll = time.Second
	waitPoll  = 50 * time.Millisecond
)

type watchers struct {
	start sync.Once

	mu  sync.Mutex
	all map[int]func(Change)
	ids int

	calling sync.Mutex
	feed    *store.Feed
	locked  bool
	lapses  time.Time // when approvals next need a look; zero is now
}

// Watch calls f for every change, by any process, until stop. Calls are made one
// at a time, and an owner's command returns only after them: so f should finish
// the work, such as cutting a connection, before it returns.
func (a *Access) Watch(f func(Change)) (stop func()) {
	w := &a.watchers
	w.mu.Lock()
	defer w.mu.Unlock()
	w.start.Do(func() {
		w.all = map[int]func(Change){}
		a.running.Go(func() {
			_ = a.until(a.life, watchPoll, func() (bool, error) {
				_ = a.dispatch() // the feed keeps its place, so the next round tries again
				return false, nil
			})
		})
	})
	w.ids++
	id := w.ids
	w.all[id] = f
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.all, id)
	}
}

// CatchUp returns once watchers have seen every change so far, and batched
// audit rows are written. A watcher must not call it.
func (a *Access) CatchUp(ctx context.Context) error {
	a.Vault.DB.Announce()
	if err := a.dispatch(); err != nil {
		return err
	}
	return a.Flush(ctx)
}

func (a *Access) dispatch() error {
	w := &a.watchers
	w.calling.Lock()
	defer w.calling.Unlock()
	if !a.Locked() && !time.Now().Before(w.lapses) {
		var err error
		if w.lapses, err = a.lapse(); err != nil {
			slog.Error("cannot end the approvals that have run out", "error", err)
			w.lapses = time.Now().Add(time.Minute)
		}
	}
	changes, err := w.feed.Next()
	if err != nil {
		return err
	}
	if w.locked && !a.Locked() {
		w.locked = false
		changes = append(changes, Change{Person: a.Vault.Person(), Kind: Unlocked})
	}
	w.mu.Lock()
	var calls []func(Change)
	for _, id := range slices.Sorted(maps.Keys(w.all)) {
		calls = append(calls, w.all[id])
	}
	w.mu.Unlock()
	for _, change := range merged(changes) {
		for _, f := range calls {
			f(change)
		}
	}
	return nil
}

// merged turns a large batch's site changes, such as an import's, into one for each person.
func merged(changes []Change) []Change {
	const many = 16
	if len(changes) <= many {
		return changes
	}
	seen := map[Change]bool{}
	var few []Change
	for _, c := range changes {
		if c.Kind == SiteChanged {
			c.Name = ""
		}
		if !seen[c] {
			seen[c], few = true, append(few, c)
		}
	}
	return few
}

// until calls done now and after every change, until it is true or fails.
func (a *Access) until(ctx context.Context, poll time.Duration, done func() (bool, error)) error {
	tick := time.NewTicker(poll)
	defer tick.Stop()
	for {
		wake := a.Vault.DB.Wake()
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-wake:
		case <-tick.C:
		case <-ctx.Done():
			return ctx.Err()
		case <-a.life.Done():
			return store.ErrClosed
		}
	}
}
