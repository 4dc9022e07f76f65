package fleet

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json/jsontext"
	"strings"
	"sync"
	"time"

	"usher/internal/seal"
	"usher/internal/store"
)

// MaxWait is the longest that Await waits.
const MaxWait = 10 * time.Minute

// Status says how far a task has come.
type Status string

// The statuses.
const (
	Queued   Status = "queued"  // no node has acknowledged it
	Running  Status = "running" // one has
	Finished Status = "finished"
)

// State is a task as its master sees it.
type State struct {
	ID, WorkKey string
	Status      Status
	Held        bool             // it waits for other tasks
	Results     []jsontext.Value // one from each node that has answered, as stamped
	Unanswered  int              // nodes that have it and have not
}

func stateOf(r store.Reader, key *seal.Key, t *task) (State, error) {
	state := State{ID: t.ID, WorkKey: t.WorkKey, Status: Queued, Held: t.stage == stageHeld}
	err := r.Rows(`SELECT member, stage, sealed FROM runs WHERE task = $1 ORDER BY member`, []any{t.seq}, func(rows *sql.Rows) error {
		member, stage, sealed := "", "", sql.RawBytes{}
		if err := rows.Scan(&member, &stage, &sealed); err != nil {
			return err
		}
		if stage != stageSent {
			state.Status = Running
		}
		if stage == stageSent || stage == stageAcked {
			state.Unanswered++
			return nil
		}
		result, err := key.Open(sealed, t.person, "result", t.ID, member)
		state.Results = append(state.Results, result)
		return err
	})
	if len(state.Results) > 0 && state.Unanswered == 0 {
		state.Status = Finished
	}
	return state, err
}

// Await returns a master's task once it has finished, or as it is after wait or when ctx ends.
// Of an inbox it returns the lines whose seq is above after.
func (f *Fleet) Await(ctx context.Context, caller Caller, id string, wait time.Duration, after int64) (State, error) {
	if caller.Master == nil {
		return State{}, errNotMaster
	}
	ctx, cancel := context.WithTimeout(ctx, min(wait, MaxWait))
	defer cancel()
	woken, stop := f.polls.watch(caller.Person, id)
	defer stop()
	for {
		last := ctx.Err() != nil
		state, err := f.state(caller, id, after)
		if err != nil || state.Status == Finished || last {
			return state, err
		}
		select {
		case <-woken:
		case <-ctx.Done():
		}
		if caller, err = f.Master(caller.Master.ID); err != nil {
			return State{}, err
		}
	}
}

func (f *Fleet) state(caller Caller, id string, after int64) (State, error) {
	key, err := f.access.Vault.Key()
	if err != nil {
		return State{}, err
	}
	if strings.HasPrefix(id, inboxPrefix) {
		return f.inbox(key, caller.Person, id, after)
	}
	t, err := loadTask(f.db, key, `person = $1 AND id = $2`, caller.Person, id)
	if t == nil || t.Agent != caller.Master.ID {
		return State{}, cmp.Or(err, errUnknownTask)
	}
	return stateOf(f.db, key, t)
}

// polls are the calls of Await that wait, by person and task id.
type polls struct {
	mu      sync.Mutex
	waiting map[[2]string]map[chan struct{}]bool
}

func (p *polls) watch(person, id string) (woken chan struct{}, stop func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	key, woken := [2]string{person, id}, make(chan struct{}, 1)
	addTo(&p.waiting, key, woken)
	return woken, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		removeFrom(p.waiting, key, woken)
	}
}

func (p *polls) wake(person, id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for woken := range p.waiting[[2]string{person, id}] {
		nudge(woken)
	}
}

func nudge(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// addTo and removeFrom keep a map of sets that holds no empty set.
func addTo[K, V comparable](sets *map[K]map[V]bool, key K, value V) {
	if *sets == nil {
		*sets = map[K]map[V]bool{}
	}
	if (*sets)[key] == nil {
		(*sets)[key] = map[V]bool{}
	}
	(*sets)[key][value] = true
}

func removeFrom[K, V comparable](sets map[K]map[V]bool, key K, value V) {
	if delete(sets[key], value); len(sets[key]) == 0 {
		delete(sets, key)
	}
}
