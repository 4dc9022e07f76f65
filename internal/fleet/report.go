package fleet

import (
	"cmp"
	"context"
	"errors"
	"strings"
)

// Report is an event about a task from the node that has it.
type Report struct {
	Event   string
	Payload Object

	// Refusal and Withdrawn are set by [Member.Report]. A withdrawn task was cancelled or has expired.
	Refusal   error
	Withdrawn bool
}

// reports lists the events of a Report, with the status that those which end a run have by default.
var reports = map[string]string{
	"task.ack": "", "task.progress": "", "task.approval_requested": "",
	"task.result": "done", "task.blocked": "blocked", "task.failed": "failed",
}

// IsReport reports whether an event is one for [Member.Report].
func IsReport(event string) bool {
	_, ok := reports[event]
	return ok
}

// Report stores events in their order, in one commit. Repeating one changes nothing.
func (m *Member) Report(ctx context.Context, batch []*Report) error {
	return m.fleet.write(ctx, func(c *change) error {
		if err := c.stillEnrolled(m.Caller); err != nil {
			return err
		}
		for _, r := range batch {
			if err := c.report(m, r); errors.As(err, new(*Refusal)) {
				r.Refusal = err
			} else if err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *change) stillEnrolled(caller Caller) error {
	if caller.Node == nil {
		return Refuse(Forbidden, "only the node that has a task may report on it")
	}
	if found, err := c.Row(`SELECT 1 FROM nodes WHERE id = $1`, caller.Node.ID).Scan(new(int)); !found {
		return cmp.Or(err, errUnauthorized)
	}
	return nil
}

// report refuses before it writes anything.
func (c *change) report(m *Member, r *Report) error {
	id, status := r.Payload.Text("task_id"), reports[r.Event]
	if strings.HasPrefix(id, inboxPrefix) && r.Event == "task.result" {
		return c.addLine(m, id, r.Payload)
	}
	t, err := c.task(m.Person, id)
	if t == nil || !t.fannedOut() && t.Node != m.Node.ID {
		return cmp.Or(c.fleet.tolerate(err), errUnknownTask)
	}
	var stage string
	if found, err := c.Row(`SELECT stage FROM runs WHERE task = $1 AND member = $2 AND node = $3`, t.seq, m.Name, m.Node.ID).Scan(&stage); !found {
		return cmp.Or(err, errUnknownTask)
	}
	if r.Withdrawn = stage == stageWithdrawn; r.Withdrawn || stage == stageAnswered {
		return nil
	}
	event := c.stamp(r.Payload, r.Event, id, m.Name)
	if status == "" {
		c.then(func() { c.fleet.roster.tellMaster(t, m, r.Event, Encode(event)) })
		return c.exec(`UPDATE runs SET stage = 'acked' WHERE task = $1 AND member = $2 AND stage = 'sent'`, t.seq, m.Name)
	}
	if event.Text("status") == "" {
		event["status"] = Encode(status)
	}
	if err := c.record(t, m.Name, stageAnswered, event, m); err != nil {
		return err
	}
	return c.finish(t)
}

// Answer gives a task its result without a connection. A node answers a run of
// its own, the one that `from` names if it has several; a master ends its own task.
func (f *Fleet) Answer(ctx context.Context, caller Caller, id string, result Object) error {
	if caller.Master != nil {
		_, err := f.conclude(ctx, caller, id, "answer", func(*task) Object { return result })
		return err
	}
	m := &Member{Caller: caller, fleet: f}
	found, err := f.db.Row(`SELECT member FROM runs JOIN tasks ON seq = task WHERE tasks.person = $1 AND id = $2 AND runs.node = $3
		ORDER BY member = $4 DESC, member LIMIT 1`, caller.Person, id, caller.Node.ID, result.Text("from")).Scan(&m.Name)
	if !found {
		return cmp.Or(err, errUnknownTask)
	}
	result["task_id"] = Encode(id)
	r := &Report{Event: "task.result", Payload: result}
	err = m.Report(ctx, []*Report{r})
	return cmp.Or(err, r.Refusal)
}
