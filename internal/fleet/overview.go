package fleet

import (
	"cmp"
	"math"
	"time"

	"usher/internal/store"
)

// NodeView is an enrolled node with its profiles that are connected.
type NodeView struct {
	Enrolment
	Online []Presence `json:"online"`
}

// Nodes returns a person's nodes in the order of their names.
func (f *Fleet) Nodes(person string) ([]NodeView, error) {
	enrolled, err := Enrolments(f.access.Vault, person)
	online := map[string][]Presence{}
	for _, m := range f.roster.on(person, "") {
		if m.Node != nil {
			online[m.Node.Name] = append(online[m.Node.Name], m.Presence)
		}
	}
	views := make([]NodeView, len(enrolled))
	for i, e := range enrolled {
		views[i] = NodeView{Enrolment: e, Online: online[e.Name]}
	}
	return views, err
}

// TaskView is what a person is shown of a task. It has neither the instructions, which may type a password, nor the output.
type TaskView struct {
	Seq     int64     `json:"seq"`
	ID      string    `json:"task_id"`
	Master  string    `json:"master"`
	Marker  string    `json:"marker"`
	To      string    `json:"to"`
	WorkKey string    `json:"work_key"`
	Created time.Time `json:"created"`
	// Status is queued or running, or else that of its worst result, with the reason.
	Status string `json:"status"`
	Reason string `json:"reason,omitempty"`
}

// Tasks returns up to limit of a person's tasks, newest first. A before that is not 0 is the Seq to go on from.
func (f *Fleet) Tasks(person string, before int64, limit int) ([]TaskView, error) {
	key, err := f.access.Vault.Key()
	if err != nil {
		return nil, err
	}
	seqs, err := store.Column[int64](f.db, `SELECT seq FROM tasks WHERE seq < $1 AND person || '' = $2 ORDER BY seq DESC LIMIT $3`,
		cmp.Or(before, math.MaxInt64), person, limit) // the concatenation keeps to the order of seq, which needs no sort
	if err != nil {
		return nil, err
	}
	var views []TaskView
	for _, seq := range seqs {
		t, err := loadTask(f.db, key, `seq = $1 AND person = $2`, seq, person)
		if t == nil {
			if err = f.tolerate(err); err != nil {
				return nil, err
			}
			continue
		}
		state, err := stateOf(f.db, key, t)
		if err = f.tolerate(err); err != nil {
			return nil, err
		}
		view := TaskView{Seq: seq, ID: t.ID, Master: t.AgentName, Marker: t.marker(), To: t.To, WorkKey: t.WorkKey, Created: t.Created}
		view.Status, view.Reason = state.Verdict()
		views = append(views, view)
	}
	return views, nil
}

// Result is what is common to nodes' results.
type Result struct{ From, Status, Reason, Output, Image string }

// Read decodes the results. An output that is not a string is given as JSON.
func (s State) Read() (results []Result) {
	for _, encoded := range s.Results {
		var o Object
		_ = Decode(encoded, &o) // it was an object when it was sealed
		r := Result{From: o.Text("from"), Status: o.Text("status"), Reason: o.Text("reason"), Output: o.Text("output"), Image: o.Text("image")}
		if kind := o["output"].Kind(); kind != '"' && kind != 'n' {
			r.Output = string(o["output"])
		}
		results = append(results, r)
	}
	return results
}

// Verdict sums a task up: queued, running, done if every node says so, or else the first other status with its reason.
func (s State) Verdict() (status, reason string) {
	if s.Status != Finished {
		return string(s.Status), ""
	}
	for _, r := range s.Read() {
		if r.Status != "done" {
			return r.Status, r.Reason
		}
	}
	return "done", ""
}
