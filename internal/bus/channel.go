package bus

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"strings"

	"usher/internal/fleet"
)

const topicPrefix = "work:"

// channel is a socket's membership of one work key, and so a [fleet.Sink].
type channel struct {
	*socket
	topic   string
	joinRef jsontext.Value
	member  *fleet.Member
	welcome func(presences any)
	// The heads of the two frames that every member gets for every other.
	diff, hello []byte
}

func (s *socket) join(ctx context.Context, m message) {
	if old := s.channels[m.topic]; old != nil {
		s.leave(old)
	}
	var given struct {
		Name string `json:"agent_name"`
		fleet.Meta
	}
	workKey := strings.TrimPrefix(m.topic, topicPrefix)
	project, err := s.bus.fleet.KeyState(s.caller.Person, workKey)
	if err = cmp.Or(decode(m.payload, &given), err); err != nil {
		s.reply(m, nil, err)
		return
	}
	query := s.request.URL.Query()
	given.Role, given.Machine = cmp.Or(given.Role, query.Get("role")), cmp.Or(given.Machine, query.Get("machine"))
	c := &channel{
		socket: s, topic: m.topic, joinRef: m.joinRef,
		diff: head(null, null, m.topic, "presence_diff"), hello: head(null, null, m.topic, "agent.hello"),
	}
	c.welcome = func(presences any) {
		s.reply(m, object{"presences": presences, "work_key": workKey, "project": project}, nil)
	}
	if c.member, err = s.bus.fleet.Join(s.caller, cmp.Or(given.Name, query.Get("agent_name")), workKey, given.Meta, c); err != nil {
		s.reply(m, nil, err)
		return
	}
	s.channels[m.topic] = c
	s.running.Go(func() {
		if err := c.member.CatchUp(ctx); err != nil {
			s.bus.refusal(err) //nolint:errcheck // It is only logged: joining again is the remedy.
			s.cut()
		}
	})
}

func (s *socket) leave(c *channel) {
	c.member.Leave()
	delete(s.channels, c.topic)
	s.add(outgoing{head(c.joinRef, c.joinRef, c.topic, "phx_close"), []byte("{}")})
}

// call answers an event that is not a report.
func (c *channel) call(ctx context.Context, m message) (any, error) {
	f := c.bus.fleet
	var payload fleet.Object
	if err := decode(m.payload, &payload); err != nil {
		return nil, err
	}
	switch m.event {
	case "task.assign":
		req := fleet.Request{From: c.member.Name, Extra: payload}
		if err := decode(m.payload, &req); err != nil {
			return nil, err
		}
		delete(payload, "instructions")
		req.WorkKey = c.member.WorkKey
		state, err := f.Submit(ctx, c.caller, req)
		response := receipt(state)
		response["broadcast"] = true
		return response, err
	case "task.cancel":
		state, err := f.Cancel(ctx, c.caller, payload.Text("task_id"))
		return receipt(state), err
	case "state.get":
		state, err := f.KeyState(c.caller.Person, c.member.WorkKey)
		return object{"state": state}, err
	case "state.update":
		state, err := f.UpdateKey(ctx, c.caller, c.member.WorkKey, payload)
		return object{"state": state}, err
	case "agent.hello": // the join has announced it
		return object{}, nil
	}
	return nil, fleet.Refuse("unknown_event", "the bus has no event %.60q", m.event)
}

// presences is Phoenix's shape: each name with the metas of its members.
func presences(members ...*fleet.Member) jsontext.Value {
	type entry struct {
		Metas []jsontext.Value `json:"metas"`
	}
	byName := map[string]entry{}
	for _, m := range members {
		byName[m.Name] = entry{append(byName[m.Name].Metas, m.Encoded)}
	}
	return fleet.Encode(byName)
}

// Welcome also sends presence_state, without which Phoenix's own Presence class ignores every diff.
func (c *channel) Welcome(present []*fleet.Member) {
	all := presences(present...)
	c.welcome(all)
	c.add(outgoing{head(c.joinRef, null, c.topic, "presence_state"), all})
}

func (c *channel) Arrived(m *fleet.Member) {
	news := c.bus.news.of(m, true)
	c.add(outgoing{c.diff, news.diff})
	c.add(outgoing{c.hello, news.greeting})
}

func (c *channel) Left(m *fleet.Member) {
	news := c.bus.news.of(m, false)
	c.add(outgoing{c.diff, news.diff})
	c.Push("agent.bye", news.greeting)
}

func (c *channel) Push(event string, payload []byte) {
	c.add(outgoing{head(null, null, c.topic, event), payload})
}

func (c *channel) Cut() { c.cut() }
