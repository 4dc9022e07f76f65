package fleet

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"slices"
	"strconv"
	"time"

	"usher/internal/store"
)

const (
	maxMeta = 8 << 10
	// maxJoins is how many members one token may have.
	maxJoins = 1000
)

// Sink is a member's connection. Only Drain may block.
type Sink interface {
	// Welcome is the first call: who is on the work key, the member included.
	Welcome(present []*Member)
	// Arrived and Left announce other members of the work key.
	Arrived(*Member)
	Left(*Member)
	// Push sends an event whose payload is JSON, and shared.
	Push(event string, payload []byte)
	// Drain waits until little is left to send, and reports whether the connection stands.
	Drain() bool
	// Cut ends the connection.
	Cut()
}

// Meta is what a member says of itself.
type Meta struct {
	Role           string   `json:"role"`
	Machine        string   `json:"machine"`
	Capabilities   []string `json:"capabilities"`
	PreferredModel string   `json:"preferred_model"`
	Version        string   `json:"version"`
}

// Presence is a member as others see it.
type Presence struct {
	Name string `json:"name"`
	Meta
	WorkKey     string `json:"work_key"`
	OnlineSince string `json:"online_since"`
	Ref         string `json:"phx_ref"`
}

// Member is a node or a master that has joined a work key.
type Member struct {
	Caller
	Presence
	// Encoded is Presence as JSON.
	Encoded jsontext.Value

	fleet *Fleet
	sink  Sink
	order int64
	// caughtUp is read and set only inside writes.
	caughtUp bool
}

func (c Caller) holder() string {
	if c.Node != nil {
		return c.Node.ID
	}
	return c.Master.ID
}

func (c Caller) name() string {
	if c.Node != nil {
		return c.Node.Name
	}
	return c.Master.Name
}

// mayJoin checks that a token is good now for a name: a node's own, and for a master one that is no node's.
func (f *Fleet) mayJoin(caller Caller, name string) error {
	node, err := f.nodeFor(f.db, caller.Person, name)
	switch {
	case err != nil:
		return err
	case caller.Node != nil && (node == nil || node.ID != caller.Node.ID):
		own := caller.Node.Name
		return &Refusal{Reason: Forbidden, Name: own, Message: "this token joins as " + own + ", or as that with a suffix such as " + own + "-a1b2"}
	case caller.Node != nil:
		return nil
	case node != nil:
		return Refuse(Forbidden, "that name is a node's; join under another")
	}
	_, err = f.Master(caller.Master.ID)
	return err
}

// Join makes the caller a member of a work key, under its own name unless one is given.
// A node gets tasks once [Member.CatchUp] is called. The caller must call [Member.Leave].
func (f *Fleet) Join(caller Caller, name, workKey string, meta Meta, sink Sink) (*Member, error) {
	for _, text := range []*string{&meta.Role, &meta.Machine, &meta.PreferredModel, &meta.Version} {
		*text = cmp.Or(*text, "unknown")
	}
	m := &Member{Caller: caller, fleet: f, sink: sink}
	m.Presence = Presence{Name: cmp.Or(name, caller.name()), Meta: meta, WorkKey: workKey, OnlineSince: timestamp(time.Now())}
	if !validID(m.Name) || !validID(workKey) || len(Encode(meta)) > maxMeta {
		return nil, Refuse(BadRequest, "a name and a work key have up to 200 printable characters, and the rest up to %d bytes", maxMeta)
	}
	err := f.mayJoin(caller, m.Name)
	if err == nil {
		err = m.enter()
	}
	if err != nil {
		if refusal, ok := errors.AsType[*Refusal](err); ok {
			f.access.Note(store.Event{Person: m.Person, Agent: caller.name(), Action: "fleet_join", Outcome: "denied", Reason: refusal.Reason})
		}
		return nil, err
	}
	m.note("fleet_join")
	// A revocation between the check and the entry found nothing to cut.
	m.recheck()
	return m, nil
}

func (m *Member) note(action string) {
	m.fleet.access.Note(store.Event{Person: m.Person, Agent: m.name(), Action: action, Outcome: "ok", Detail: m.Name})
}

func (m *Member) recheck() {
	if errors.As(m.fleet.mayJoin(m.Caller, m.Name), new(*Refusal)) {
		m.Leave()
		m.sink.Cut()
	}
}

// enter and Leave announce under the lock, so that all see arrivals and departures in one order.
func (m *Member) enter() error {
	r := &m.fleet.roster
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.members[place{holder: m.holder()}]) >= maxJoins {
		return Refuse(TooLarge, "a token may have up to %d members at once", maxJoins)
	}
	r.joins++
	m.order, m.Ref = r.joins, strconv.FormatInt(time.Now().UnixMilli(), 36)+"-"+strconv.FormatInt(r.joins, 36)
	m.Encoded = Encode(m.Presence)
	others := r.list(place{person: m.Person, workKey: m.WorkKey})
	m.sink.Welcome(append(slices.Clip(others), m))
	for _, other := range others {
		other.sink.Arrived(m)
	}
	for _, p := range m.places() {
		addTo(&r.members, p, m)
	}
	return nil
}

// Leave ends a membership. Tasks that the member has stay its own, for when it joins again.
func (m *Member) Leave() {
	r := &m.fleet.roster
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.members[place{holder: m.holder()}][m] {
		return
	}
	for _, p := range m.places() {
		removeFrom(r.members, p, m)
	}
	for other := range r.members[place{person: m.Person, workKey: m.WorkKey}] {
		other.sink.Left(m)
	}
	m.note("fleet_leave")
}

// CatchUp sends a node the tasks that waited for it and those that it has not acknowledged, oldest first.
func (m *Member) CatchUp(ctx context.Context) error {
	if m.Node == nil {
		return nil
	}
	var backlog []int64
	err := m.fleet.write(ctx, func(c *change) (err error) {
		// Writes run one at a time, so a task is either in the backlog or routed later, never both.
		m.caughtUp = true
		backlog, err = c.claim(m)
		return err
	})
	if err != nil {
		return err
	}
	key, err := m.fleet.access.Vault.Key()
	for i := 0; err == nil && i < len(backlog) && m.sink.Drain(); i++ {
		var t *task
		t, err = loadTask(m.fleet.db, key, `seq = $1 AND stage = 'sent'`, backlog[i])
		if err = m.fleet.tolerate(err); t != nil && t.isFor(m) && time.Now().Before(t.Expires) && m.fleet.stands(m.fleet.db, t) {
			m.fleet.send(t, m)
		}
	}
	return err
}

// claim makes the queued tasks that are for m its own, and returns all that it has yet to acknowledge.
func (c *change) claim(m *Member) ([]int64, error) {
	claimed, err := store.Column[int64](c, `UPDATE tasks SET stage = 'sent'
		WHERE person = $1 AND stage <> 'finished' AND stage = 'queued' AND target IN ($3, $4, $5) AND expires > $6
		AND (node = $2 AND target IN ($3, $4) OR node = '' AND target = $5) RETURNING seq`,
		m.Person, m.Node.ID, m.Name, m.Node.Name, m.WorkKey, c.now.UnixMilli())
	if err != nil {
		return nil, err
	}
	for _, seq := range claimed {
		if err := c.addRun(seq, m); err != nil {
			return nil, err
		}
	}
	if err := c.exec(`UPDATE nodes SET joined = $1 WHERE id = $2`, c.now.UnixMilli(), m.Node.ID); err != nil {
		return nil, err
	}
	return store.Column[int64](c, `SELECT task FROM runs WHERE node = $1 AND member = $2 AND stage = 'sent' ORDER BY task`, m.Node.ID, m.Name)
}

func (c *change) addRun(task int64, m *Member) error {
	return c.exec(`INSERT INTO runs (task, person, member, node, stage) VALUES ($1, $2, $3, $4, 'sent')`, task, m.Person, m.Name, m.Node.ID)
}

// Present returns who has joined a work key of the caller's person, or with "" any: the newest of each name, by name.
func (f *Fleet) Present(person, workKey string) []Presence {
	members := f.roster.on(person, workKey)
	slices.Reverse(members)
	slices.SortStableFunc(members, func(a, b *Member) int { return cmp.Compare(a.Name, b.Name) })
	present := []Presence{}
	for _, m := range slices.CompactFunc(members, func(a, b *Member) bool { return a.Name == b.Name }) {
		present = append(present, m.Presence)
	}
	return present
}

// Disconnect cuts the connections of a name, which may join again, and reports whether it had any.
func (f *Fleet) Disconnect(ctx context.Context, caller Caller, name string) (bool, error) {
	members := f.roster.at(place{person: caller.Person, name: name})
	if name == "" || len(members) == 0 {
		return false, nil
	}
	if err := f.write(ctx, func(c *change) error { return c.authorize(caller, "disconnect "+name) }); err != nil {
		return false, err
	}
	for _, m := range members {
		m.Leave()
		m.sink.Cut()
	}
	return true, nil
}
