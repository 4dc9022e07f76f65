package fleet

import (
	"cmp"
	"context"
	"maps"
	"regexp"

	"usher/internal/store"
)

// Why usher itself fails a task.
const (
	noExecutor = "no_executor"
	expired    = "expired"
)

// word is a status or a reason that is fit for the audit log.
var word = regexp.MustCompile(`^([a-z]+(_[a-z]+){0,3}|http_\d{3})$`)

func failure(reason, why string) Object {
	return Object{"status": Encode("failed"), "reason": Encode(reason), "exit_code": Encode(1), "output": Encode("Error: " + why)}
}

func cancellation(why string) Object {
	result := failure("cancelled", why)
	result["status"], result["exit_code"] = Encode("cancelled"), Encode(-1)
	return result
}

// stamp returns an event as it is stored and passed on, with what the sender cannot choose.
func (c *change) stamp(payload Object, event, id, from string) Object {
	stamped := Object{}
	maps.Copy(stamped, payload)
	stamped["event"], stamped["task_id"], stamped["from"], stamped["ts"] = Encode(event), Encode(id), Encode(from), Encode(timestamp(c.now))
	return stamped
}

// record stores the result of one run, which is m's unless m is nil.
func (c *change) record(t *task, member, stage string, result Object, m *Member) error {
	if result.Text("status") == "" {
		result["status"] = Encode("done")
	}
	encoded := Encode(result)
	if err := c.exec(`INSERT INTO runs (task, person, member, node, stage, sealed) VALUES ($1, $2, $3, '', $4, $5)
		ON CONFLICT (task, member) DO UPDATE SET stage = excluded.stage, sealed = excluded.sealed`,
		t.seq, t.person, member, stage, c.key.Seal(encoded, t.person, "result", t.ID, member)); err != nil {
		return err
	}
	c.then(func() {
		c.fleet.polls.wake(t.person, t.ID)
		c.fleet.roster.tellMaster(t, m, result.Text("event"), encoded)
	})
	fit := func(text string) string { return word.FindString(text[:min(len(text), 33)]) }
	return c.fleet.access.Backend.Audit(c.Tx, store.Event{
		Person: t.person, Agent: t.AgentName, Action: "fleet_result",
		Outcome: cmp.Or(fit(result.Text("status")), "other"), Reason: fit(result.Text("reason")),
		Detail: t.marker() + " on " + cmp.Or(member, "no node") + ", task " + t.ID,
	})
}

// withdraw ends a task with a result that no node gave, and tells the members that have it to stop.
func (c *change) withdraw(t *task, result Object) error {
	if t.stage != stageSent {
		if err := c.record(t, "", stageWithdrawn, c.stamp(result, "task.result", t.ID, controller), nil); err != nil {
			return err
		}
		return c.finish(t)
	}
	return c.withdrawRuns(t, result, `SELECT member FROM runs WHERE task = $1 AND sealed IS NULL`)
}

// withdrawRuns is withdraw for the runs whose members a query finds.
func (c *change) withdrawRuns(t *task, result Object, query string) error {
	members, err := store.Column[string](c, query, t.seq)
	if err != nil {
		return err
	}
	for _, member := range members {
		c.then(func() {
			c.fleet.roster.tellNode(t.person, member, "task.cancel", Encode(Object{"task_id": Encode(t.ID)}))
		})
		if err := c.record(t, member, stageWithdrawn, c.stamp(result, "task.result", t.ID, member), nil); err != nil {
			return err
		}
	}
	return c.finish(t)
}

// finish closes a task if every run of it has a result, and releases the tasks that waited only for it.
func (c *change) finish(t *task) error {
	closed, err := c.Exec(`UPDATE tasks SET stage = 'finished', expires = $2
		WHERE seq = $1 AND NOT EXISTS (SELECT 1 FROM runs WHERE task = $1 AND sealed IS NULL)`, t.seq, c.now.Add(keep).UnixMilli())
	if closed == 0 {
		return err
	}
	t.stage = stageFinished
	waiting, err := store.Column[int64](c, `DELETE FROM task_needs WHERE person = $1 AND id = $2 RETURNING task`, t.person, t.ID)
	if err != nil {
		return err
	}
	for _, seq := range waiting {
		next, err := loadTask(c, c.key, `seq = $1 AND stage = 'held' AND expires > $2
			AND NOT EXISTS (SELECT 1 FROM task_needs WHERE task = $1)`, seq, c.now.UnixMilli())
		if next == nil || !c.fleet.stands(c, next) {
			if err = c.fleet.tolerate(err); err != nil {
				return err
			}
			continue
		}
		if err := c.setStage(next, stageQueued); err != nil {
			return err
		}
		if err := c.route(next); err != nil {
			return err
		}
	}
	return nil
}

var errUnknownTask = Refuse(UnknownTask, "there is no such task for this token; it may have expired")

// Cancel ends a master's task, unless it has finished.
func (f *Fleet) Cancel(ctx context.Context, caller Caller, id string) (State, error) {
	return f.conclude(ctx, caller, id, "cancel", func(t *task) Object {
		if t.stage == stageSent {
			return cancellation("cancelled after it was sent; the node may have begun it")
		}
		return cancellation("cancelled before it was sent")
	})
}

func (f *Fleet) conclude(ctx context.Context, caller Caller, id, verb string, result func(*task) Object) (state State, err error) {
	if caller.Master == nil {
		return state, errNotMaster
	}
	err = f.write(ctx, func(c *change) error {
		t, err := c.task(caller.Person, id)
		if t == nil || t.Agent != caller.Master.ID {
			return cmp.Or(err, errUnknownTask)
		}
		if t.stage != stageFinished {
			if err := c.authorize(caller, verb+" task "+id); err != nil {
				return err
			}
			if err := c.withdraw(t, result(t)); err != nil {
				return err
			}
		}
		state, err = stateOf(c, c.key, t)
		return err
	})
	return state, err
}
