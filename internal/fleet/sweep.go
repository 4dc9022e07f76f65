package fleet

import (
	"context"
	"errors"
	"time"

	"usher/internal/access"
	"usher/internal/seal"
	"usher/internal/store"
)

const (
	// sweepEvery is the longest between sweeps. A task that expires sooner brings the next one forward.
	sweepEvery = time.Minute
	// sweepBatch keeps a sweep from holding up other writes.
	sweepBatch = 200
)

// endings are the tasks that usher ends itself. Each query takes the time and finds open tasks.
// Adding 0 keeps a query off the index of expiry, which also holds every finished task.
var endings = []struct {
	find   string
	runs   string // which of a sent task's runs end; all if empty
	result Object
}{
	{find: `expires <= $1`, result: failure(expired, "no result came before the task expired")},
	{find: `expires + 0 > $1 AND agent NOT IN (SELECT id FROM agents)`, result: cancellation("its master was revoked")},
	{
		find: `expires + 0 > $1 AND (node <> '' AND node NOT IN (SELECT id FROM nodes)
			OR EXISTS (SELECT 1 FROM runs WHERE task = seq AND runs.sealed IS NULL AND runs.node NOT IN (SELECT id FROM nodes)))`,
		runs:   `SELECT member FROM runs WHERE task = $1 AND sealed IS NULL AND node NOT IN (SELECT id FROM nodes)`,
		result: failure(noExecutor, "the node was revoked"),
	},
}

// onChange finishes the work of a revocation before the command that made it returns.
func (f *Fleet) onChange(ctx context.Context, change access.Change) {
	switch change.Kind {
	case NodeChanged:
		// A new node may take a name that another's profile had joined under.
		for _, m := range f.roster.at(place{person: change.Person}) {
			if m.holder() == change.Name || m.Node == nil || m.Name != m.Node.Name {
				m.recheck()
			}
		}
	case access.AgentChanged:
		for _, m := range f.roster.at(place{holder: change.Name}) {
			m.recheck()
		}
	case access.Unlocked:
	default:
		return
	}
	f.sweep(ctx)
}

func (f *Fleet) sweepSoon() { nudge(f.sweepNow) }

func (f *Fleet) sweepLoop(ctx context.Context) {
	for {
		wait := sweepEvery
		var next int64
		if f.sweep(ctx) {
			if found, _ := f.db.Row(`SELECT expires FROM tasks WHERE ` + f.db.Here() + ` ORDER BY expires LIMIT 1`).Scan(&next); found {
				wait = min(wait, time.Until(time.UnixMilli(next)))
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-f.sweepNow:
		case <-time.After(max(wait, 10*time.Millisecond)):
		}
	}
}

// sweep ends the tasks that cannot go on, deletes old results, and reports whether it could.
func (f *Fleet) sweep(ctx context.Context) bool {
	if f.access.Locked() {
		return false
	}
	err := errors.Join(f.endTasks(ctx), f.deleteOld(ctx))
	if err != nil && ctx.Err() == nil {
		f.log.Error("cannot expire fleet tasks", "error", err)
	}
	return err == nil
}

// inBatches calls do, in a write, for each task that a condition finds, until it finds none.
// A task is left to the replica on which its master waits and its node is connected.
func (f *Fleet) inBatches(ctx context.Context, where string, do func(c *change, seq int64) error) error {
	for {
		found, err := store.Column[int64](f.db, `SELECT seq FROM tasks WHERE `+where+` AND `+f.db.Here()+` LIMIT $2`, time.Now().UnixMilli(), sweepBatch)
		if err != nil || len(found) == 0 {
			return err
		}
		err = f.write(ctx, func(c *change) error {
			for _, seq := range found {
				if err := do(c, seq); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil || len(found) < sweepBatch {
			return err
		}
	}
}

func (f *Fleet) endTasks(ctx context.Context) error {
	for _, ending := range endings {
		where := `stage <> 'finished' AND ` + ending.find
		err := f.inBatches(ctx, where, func(c *change, seq int64) error {
			t, err := loadTask(c, c.key, where+` AND seq = $2`, c.now.UnixMilli(), seq)
			switch {
			case errors.Is(err, seal.ErrBroken):
				return c.exec(`DELETE FROM tasks WHERE seq = $1`, seq)
			case t == nil:
				return err
			case t.stage == stageSent && ending.runs != "":
				return c.withdrawRuns(t, ending.result, ending.runs)
			}
			return c.withdraw(t, ending.result)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *Fleet) deleteOld(ctx context.Context) error {
	const old = `stage = 'finished' AND expires <= $1`
	err := f.inBatches(ctx, old, func(c *change, seq int64) error {
		return c.exec(`DELETE FROM tasks WHERE `+old+` AND seq = $2`, c.now.UnixMilli(), seq)
	})
	if err != nil {
		return err
	}
	if found, err := f.db.Row(`SELECT 1 FROM node_lines WHERE expires <= $1 LIMIT 1`, time.Now().UnixMilli()).Scan(new(int)); !found {
		return err
	}
	return f.write(ctx, func(c *change) error { return c.exec(`DELETE FROM node_lines WHERE expires <= $1`, c.now.UnixMilli()) })
}

// stands reports whether a stored task's master is still one. A sweep may not have seen the revocation yet.
func (f *Fleet) stands(r store.Reader, t *task) bool {
	_, err := asMaster(f.access.ReadAgent(r, t.Agent))
	return err == nil
}

// tolerate logs and drops the error of a damaged row, which must not hold up other tasks.
func (f *Fleet) tolerate(err error) error {
	if errors.Is(err, seal.ErrBroken) {
		f.log.Error("a fleet task is skipped", "error", err)
		return nil
	}
	return err
}
