package fleet

import (
	"cmp"
	"slices"
)

// route gives a queued task to the members that it is for. With none present it stays queued.
func (c *change) route(t *task) error {
	members := c.fleet.roster.executors(t)
	if len(members) == 0 {
		return nil
	}
	for _, m := range members {
		if err := c.addRun(t.seq, m); err != nil {
			return err
		}
	}
	// One that has yet to catch up will find the task in its backlog.
	if members = slices.DeleteFunc(members, func(m *Member) bool { return !m.caughtUp }); len(members) > 0 {
		c.then(func() { c.fleet.send(t, members...) })
	}
	return c.setStage(t, stageSent)
}

// send pushes a task to members that have one name, or to any if it is fanned out.
func (f *Fleet) send(t *task, members ...*Member) {
	assigned := t.assignment(members[0])
	f.roster.tellMaster(t, members[0], "task.assign", assigned)
	for _, m := range members {
		m.sink.Push("task.assign", assigned)
	}
}

// isFor reports whether a member may be given the task.
func (t *task) isFor(m *Member) bool {
	if t.fannedOut() {
		return m.Node != nil && m.WorkKey == t.WorkKey
	}
	return m.Node != nil && m.Node.ID == t.Node && (t.To == m.Name || t.To == m.Node.Name)
}

// assignment is the task as a node receives it. Nodes compare `to` with the name that they joined under.
func (t *task) assignment(m *Member) []byte {
	var to any
	if !t.fannedOut() {
		to = m.Name
	} else if t.To != "" {
		to = t.To
	}
	fields := map[string]any{}
	for name, value := range t.Passed {
		fields[name] = value
	}
	fields["task_id"], fields["instructions"], fields["from"], fields["to"] = t.ID, t.Instructions, t.Sender, to
	fields["role"], fields["work_key"], fields["event"] = cmp.Or(t.Role, "builder"), t.WorkKey, "task.assign"
	fields["created_at"], fields["ts"] = timestamp(t.Created), timestamp(t.Created)
	return Encode(fields)
}
