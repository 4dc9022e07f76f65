package fleet

import (
	"cmp"
	"maps"
	"slices"
	"sync"
)

// roster is who is connected. A member is found by its person, its work key, and its node's or agent's id.
type roster struct {
	mu      sync.Mutex
	members map[place]map[*Member]bool
	joins   int64
}

type place struct{ person, workKey, holder, name string }

func (m *Member) places() []place {
	return []place{{person: m.Person}, {person: m.Person, workKey: m.WorkKey}, {holder: m.holder()}, {person: m.Person, name: m.Name}}
}

// at returns the members in a place, in the order of joining.
func (r *roster) at(p place) []*Member {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.list(p)
}

func (r *roster) list(p place) []*Member {
	return slices.SortedFunc(maps.Keys(r.members[p]), func(a, b *Member) int { return cmp.Compare(a.order, b.order) })
}

func (r *roster) on(person, workKey string) []*Member {
	return r.at(place{person: person, workKey: workKey})
}

// executors returns who is to run a task now: one member for each name on its work
// key, or the one that suits its address best. Of equals the newest wins, since an
// older connection may be dead.
func (r *roster) executors(t *task) (chosen []*Member) {
	where := place{holder: t.Node}
	if t.fannedOut() {
		where = place{person: t.person, workKey: t.WorkKey}
	}
	named := map[string]bool{}
	members := slices.DeleteFunc(r.at(where), func(m *Member) bool { return !t.isFor(m) })
	slices.Reverse(members)
	for _, suits := range []func(*Member) bool{
		func(m *Member) bool { return m.WorkKey == t.WorkKey && (t.fannedOut() || m.Name == t.To) },
		func(m *Member) bool { return m.Name == t.To },
		func(m *Member) bool { return m.WorkKey == t.WorkKey },
		func(*Member) bool { return true },
	} {
		for _, m := range members {
			if suits(m) && !named[m.Name] && (t.fannedOut() || chosen == nil) {
				named[m.Name], chosen = true, append(chosen, m)
			}
		}
	}
	return chosen
}

// tellMaster passes an event to the task's master, wherever it has joined the task's work key or the node's.
func (r *roster) tellMaster(t *task, node *Member, event string, payload []byte) {
	for _, m := range r.at(place{holder: t.Agent}) {
		if m.WorkKey == t.WorkKey || node != nil && m.WorkKey == node.WorkKey {
			m.sink.Push(event, payload)
		}
	}
}

func (r *roster) tellNode(person, name, event string, payload []byte) {
	for _, m := range r.at(place{person: person, name: name}) {
		m.sink.Push(event, payload)
	}
}
