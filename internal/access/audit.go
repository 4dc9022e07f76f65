package access

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"usher/internal/store"
)

// batchDelay is how long a row that records a result or a refusal may wait for
// company. A row that allows something never waits.
const batchDelay = time.Second

// maxBatch bounds the memory and the log that a flood of distinct refusals can take.
const maxBatch = 1000

type batch struct {
	mu    sync.Mutex
	rows  []store.Event
	index map[store.Event]int
	timer *time.Timer
	uses  map[use]time.Time // when each was last written down
}

// use is one agent's right to call one site under one version of its policy.
type use struct{ agent, id, version string }

// Note adds a row to the audit log soon. Identical rows merge into one with a
// count. It is for what has been refused or is already over.
func (a *Access) Note(e store.Event) {
	b := &a.batch
	b.mu.Lock()
	defer b.mu.Unlock()
	calls := max(e.Calls, 1)
	e.Calls = 0
	i, ok := b.index[e]
	if !ok && len(b.rows) >= maxBatch {
		e.Site, e.Detail = "", "too many to list"
		i, ok = b.index[e]
	}
	if !ok {
		if b.index == nil {
			b.index = map[store.Event]int{}
			b.timer = time.AfterFunc(batchDelay, func() {
				if err := a.Flush(a.life); err != nil && a.life.Err() == nil {
					slog.Error("cannot write the audit log", "error", err)
				}
			})
		}
		i = len(b.rows)
		b.index[e], b.rows = i, append(b.rows, e)
	}
	b.rows[i].Calls += calls
}

// Flush writes the rows that Note has in hand.
func (a *Access) Flush(ctx context.Context) error {
	// Even with no rows in hand, this waits for a write that has just taken some.
	return a.Audited(ctx, func(*store.Tx) error { return nil })
}

// Audited is a write that takes the rows in hand along, which costs no further
// commit and keeps the log in order.
func (a *Access) Audited(ctx context.Context, f func(*store.Tx) error) error {
	var rows []store.Event
	err := a.write(ctx, func(tx *store.Tx) error {
		rows = a.batch.take()
		for _, e := range rows {
			if err := a.Backend.Audit(tx, e); err != nil {
				return err
			}
		}
		return f(tx)
	})
	if err != nil && !errors.Is(err, store.ErrClosed) {
		for _, e := range rows {
			a.Note(e)
		}
	}
	return err
}

func (b *batch) take() []store.Event {
	b.mu.Lock()
	defer b.mu.Unlock()
	rows := b.rows
	if b.timer != nil {
		b.timer.Stop()
	}
	b.rows, b.index, b.timer = nil, nil, nil
	return rows
}

// useWindow is how long one durable row covers an agent's calls to a site.
const useWindow = 5 * time.Minute

func (b *batch) covers(u use) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	at, ok := b.uses[u]
	return ok && time.Since(at) < useWindow
}

func (b *batch) cover(u use) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.uses == nil || len(b.uses) >= 10*maxBatch {
		b.uses = map[use]time.Time{}
	}
	b.uses[u] = time.Now()
}
