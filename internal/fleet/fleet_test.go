package fleet_test

import (
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"usher/internal/fleet"
	"usher/internal/owner"
	"usher/internal/owner/ownertest"
	"usher/internal/store"
)

// sink records the ids of the tasks that it is sent.
type sink struct {
	mu       sync.Mutex
	assigned []string
}

func (*sink) Welcome([]*fleet.Member) {}
func (*sink) Arrived(*fleet.Member)   {}
func (*sink) Left(*fleet.Member)      {}
func (*sink) Drain() bool             { return true }
func (*sink) Cut()                    {}

func (s *sink) Push(event string, payload []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if task := (fleet.Object{}); event == "task.assign" && fleet.Decode(payload, &task) == nil {
		s.assigned = append(s.assigned, task.Text("task_id"))
	}
}

type world struct {
	*fleet.Fleet
	t      *testing.T
	owner  *owner.Owner
	master fleet.Caller
	nodes  map[string]fleet.Caller
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newWorld(t *testing.T) *world {
	o := ownertest.New(t)
	w := &world{Fleet: fleet.New(o.Access, slog.New(slog.DiscardHandler)), t: t, owner: o, nodes: map[string]fleet.Caller{}}
	t.Cleanup(w.Close)
	_, token, err := o.AddAgent(t.Context(), owner.NewAgent{Name: "boss", Fleet: true})
	w.master = must(w.Authenticate(must(token, err)))
	for _, name := range []string{"a", "b"} {
		w.nodes[name] = must(w.Authenticate(must(o.AddNode(t.Context(), name))))
	}
	return w
}

func (w *world) join(name, workKey string) (*fleet.Member, *sink) {
	s := &sink{}
	m := must(w.Join(w.nodes[name[:1]], name, workKey, fleet.Meta{}, s))
	return must(m, m.CatchUp(w.t.Context())), s
}

func (w *world) report(m *fleet.Member, event, id string) error {
	r := &fleet.Report{Event: event, Payload: fleet.Object{"task_id": fleet.Encode(id)}}
	return must(r, m.Report(w.t.Context(), []*fleet.Report{r})).Refusal
}

func (w *world) give(id, to, workKey string) {
	must(w.Submit(w.t.Context(), w.master, fleet.Request{ID: id, To: to, WorkKey: workKey, Instructions: "[FILL] #a = value"}))
}

func (w *world) edit(statement string, args ...any) {
	must(0, w.owner.Vault.DB.Write(w.t.Context(), func(tx *store.Tx) error {
		_, err := tx.Exec(statement, args...)
		return err
	}))
}

// Whatever the order of events, a task reaches only whom it is for, never again once
// acknowledged, and in the end has one result from each that it reached.
func TestDelivery(t *testing.T) {
	must(0, errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "40")))
	w, round := newWorld(t), 0
	rapid.Check(t, func(t *rapid.T) {
		round++
		names := []string{"a-1", "a-2", "b"}
		key := func(name string) string { return fmt.Sprint(round, name == "a-2") }
		members, sinks := map[string]*fleet.Member{}, map[string]*sink{}
		var ids []string
		to, reached, acked := map[string]string{}, map[string][]string{}, map[[2]string]bool{}
		settle := func() {
			for name, s := range sinks {
				for _, id := range s.assigned {
					isFor := to[id] == name || to[id] == name[:1] || to[id] == "" && key(name) == key("b")
					if !isFor || acked[[2]string{id, name}] {
						t.Fatalf("%s, for %q, was sent to %s", id, to[id], name)
					}
					if !slices.Contains(reached[id], name) {
						reached[id] = append(reached[id], name)
					}
				}
				s.assigned = nil
			}
		}
		defer func() {
			for _, m := range members {
				m.Leave()
			}
		}()
		t.Repeat(map[string]func(*rapid.T){
			"": func(*rapid.T) { settle() },
			"give": func(t *rapid.T) {
				id := fmt.Sprint(round, "/", len(ids))
				ids, to[id] = append(ids, id), rapid.SampledFrom(append(names, "a", "")).Draw(t, "to")
				w.give(id, to[id], key("b"))
			},
			"join or leave": func(t *rapid.T) {
				if name := rapid.SampledFrom(names).Draw(t, "name"); members[name] == nil {
					members[name], sinks[name] = w.join(name, key(name))
				} else {
					members[name].Leave()
					delete(members, name)
				}
			},
			"report": func(t *rapid.T) {
				name := rapid.SampledFrom(names).Draw(t, "name")
				if members[name] == nil || ids == nil {
					t.Skip()
				}
				id, event := rapid.SampledFrom(ids).Draw(t, "id"), rapid.SampledFrom([]string{"task.ack", "task.result"}).Draw(t, "event")
				taken := w.report(members[name], event, id) == nil
				if acked[[2]string{id, name}] = taken; taken != slices.Contains(reached[id], name) {
					t.Fatalf("%s by %s of %s, which reached %v: taken is %v", event, name, id, reached[id], taken)
				}
			},
		})
		for _, name := range names {
			if members[name] == nil {
				members[name], sinks[name] = w.join(name, key(name))
			}
		}
		settle()
		for _, id := range ids {
			for _, name := range reached[id] {
				must(0, w.report(members[name], "task.result", id))
			}
			state := must(w.Await(w.t.Context(), w.master, id, 0, 0))
			if state.Status != fleet.Finished || len(state.Results) != len(reached[id]) || to[id] != "" && len(reached[id]) != 1 {
				t.Fatalf("%s, for %q, reached %v and is %s with %d results", id, to[id], reached[id], state.Status, len(state.Results))
			}
		}
	})
}

func TestEditingTheDatabaseRedirectsNothing(t *testing.T) {
	w := newWorld(t)
	for _, id := range []string{"moved", "copied"} {
		w.give(id, "a", "k")
	}
	w.give("intact", "b", "k")
	w.edit(`UPDATE tasks SET node = $1, target = 'b'`, w.nodes["b"].Node.ID)
	w.edit(`UPDATE tasks SET sealed = (SELECT sealed FROM tasks WHERE id = 'intact') WHERE id = 'copied'`)
	m, s := w.join("b", "k")
	if !slices.Equal(s.assigned, []string{"intact"}) || w.report(m, "task.result", "moved") == nil {
		t.Errorf("b was sent %v, or answered a's task", s.assigned)
	}
	token := must(w.owner.AddNode(t.Context(), "c"))
	w.edit(`UPDATE nodes SET id = id || '.' WHERE name = 'a'`)
	w.edit(`UPDATE nodes SET id = $1 WHERE name = 'c'`, w.nodes["a"].Node.ID)
	if caller, err := w.Authenticate(token); err == nil {
		t.Errorf("c's token is taken for %s's", caller.Node.Name)
	}
}

func TestOverviewAndDeletion(t *testing.T) {
	w := newWorld(t)
	w.join("a-1", "k")
	w.give("old", "nobody", "k")
	w.give("new", "a", "k")
	if nodes := must(w.Nodes(w.owner.Person)); len(nodes) != 2 || nodes[0].Online[0].Name != "a-1" || nodes[0].Joined.IsZero() || nodes[1].Online != nil {
		t.Errorf("nodes: %+v", nodes)
	}
	page := must(w.Tasks(w.owner.Person, 0, 1))
	page = append(page, must(w.Tasks(w.owner.Person, page[0].Seq, 5))...)
	if shown := fmt.Sprint(page); len(page) != 2 || page[0].Marker != "FILL" || page[0].Status != "queued" || page[1].Reason != "no_executor" || strings.Contains(shown, "value") {
		t.Errorf("tasks: %s", shown)
	}
	if others := must(w.Tasks("someone else", 0, 5)); others != nil {
		t.Errorf("another person sees %v", others)
	}

	w.edit(`UPDATE tasks SET expires = 1 WHERE id = 'old'`)
	must(w.owner.AddNode(t.Context(), "c")) // any change of nodes brings a sweep
	var runs int
	must(w.owner.Vault.DB.Row(`SELECT COUNT(*) FROM runs`).Scan(&runs))
	if left := must(w.Tasks(w.owner.Person, 0, 5)); len(left) != 1 || runs != 1 {
		t.Errorf("%v and %d runs are left, want only the new task's", left, runs)
	}
}
