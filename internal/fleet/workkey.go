package fleet

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"

	"usher/internal/store"
)

// A work key names a group of members. Any may be joined; one that a master makes also has a state.
const (
	// defaultKey is for tasks and nodes that name none, until there is another.
	defaultKey = "default"
	maxState   = 1 << 20
)

// latestKey returns the newest key that a master made, or else the one with the longest-standing node, or "".
func (f *Fleet) latestKey(r store.Reader, person string) (name string, err error) {
	if found, err := r.Row(`SELECT name FROM work_keys WHERE person = $1 ORDER BY seq DESC LIMIT 1`, person).Scan(&name); found || err != nil {
		return name, err
	}
	f.roster.mu.Lock()
	defer f.roster.mu.Unlock()
	var oldest *Member
	for m := range f.roster.members[place{person: person}] {
		if m.Node != nil && (oldest == nil || m.order < oldest.order) {
			oldest, name = m, m.WorkKey
		}
	}
	return name, nil
}

// LatestKey returns the work key of a task that names none, or "" if there is none yet.
func (f *Fleet) LatestKey(person string) (string, error) { return f.latestKey(f.db, person) }

// WorkKeys returns the keys that have been made or are joined, sorted.
func (f *Fleet) WorkKeys(person string) ([]string, error) {
	names, err := store.Column[string](f.db, `SELECT name FROM work_keys WHERE person = $1`, person)
	for _, m := range f.roster.on(person, "") {
		names = append(names, m.WorkKey)
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// CountKeys returns how many work keys have been made.
func (f *Fleet) CountKeys() (n int, err error) {
	_, err = f.db.Row(`SELECT COUNT(*) FROM work_keys`).Scan(&n)
	return n, err
}

// KeyState returns a work key's state, which is empty if no master has given it one.
func (f *Fleet) KeyState(person, name string) (Object, error) { return f.keyState(f.db, person, name) }

func (f *Fleet) keyState(r store.Reader, person, name string) (Object, error) {
	state, sealed := Object{}, []byte{}
	if found, err := r.Row(`SELECT sealed FROM work_keys WHERE person = $1 AND name = $2`, person, name).Scan(&sealed); !found {
		return state, err
	}
	key, err := f.access.Vault.Key()
	if err != nil {
		return nil, err
	}
	plain, err := key.Open(sealed, person, "work key", name)
	if err != nil {
		return nil, err
	}
	return state, Decode(plain, &state)
}

// UpdateKey merges fields into a work key's state and returns that. With no name it makes a key.
func (f *Fleet) UpdateKey(ctx context.Context, caller Caller, name string, fields Object) (state Object, err error) {
	if name == "" {
		name = fmt.Sprintf("WK-%x", random(4))
	}
	if !validID(name) {
		return nil, Refuse(BadRequest, "a work key has up to 200 printable characters")
	}
	err = f.write(ctx, func(c *change) error {
		if err := c.authorize(caller, "work key "+name); err != nil {
			return err
		}
		if state, err = f.keyState(c, caller.Person, name); err != nil {
			return err
		}
		now := Encode(timestamp(c.now))
		if len(state) == 0 {
			state = Object{
				"status": Encode("created"), "goal": Encode(nil), "project_dir": Encode(nil), "shared_context": Encode(Object{}),
				"loop_count": Encode(0), "tasks": Encode(Object{}), "created_at": now,
			}
		}
		maps.Copy(state, fields)
		state["work_key"], state["updated_at"] = Encode(name), now
		encoded := Encode(state)
		if len(encoded) > maxState {
			return Refuse(TooLarge, "a work key's state may have up to %d bytes", maxState)
		}
		return c.exec(`INSERT INTO work_keys (person, name, sealed) VALUES ($1, $2, $3)
			ON CONFLICT (person, name) DO UPDATE SET sealed = excluded.sealed`, caller.Person, name, c.key.Seal(encoded, caller.Person, "work key", name))
	})
	return state, err
}

func random(n int) []byte {
	b := make([]byte, n)
	rand.Read(b)
	return b
}
