package fleet

import (
	"cmp"
	"database/sql"
	"strings"

	"usher/internal/seal"
)

// A node's inbox is a task id whose results are the lines that its person typed. Any of that person's masters may read it.
const (
	inboxPrefix = "hud-inbox-"
	maxLines    = 100
	maxLine     = 64 << 10
)

func (c *change) addLine(m *Member, id string, payload Object) error {
	if id != inboxPrefix+m.Name {
		return errUnknownTask
	}
	encoded := Encode(c.stamp(payload, "task.result", id, m.Name))
	if len(encoded) > maxLine {
		return Refuse(TooLarge, "a line may have up to %d bytes", maxLine)
	}
	var line struct {
		Seq int64 `json:"seq"`
	}
	_ = Decode([]byte(payload.Text("output")), &line)
	added, err := c.Exec(`INSERT INTO node_lines (person, member, seq, expires, sealed) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING`,
		m.Person, m.Name, cmp.Or(line.Seq, c.now.UnixMilli()), c.now.Add(keep).UnixMilli(), c.key.Seal(encoded, m.Person, "line", m.Name))
	if added == 0 {
		return err
	}
	c.then(func() {
		c.fleet.polls.wake(m.Person, id)
		for _, other := range c.fleet.roster.on(m.Person, m.WorkKey) {
			if other.Master != nil {
				other.sink.Push("task.result", encoded)
			}
		}
	})
	return c.exec(`DELETE FROM node_lines WHERE person = $1 AND member = $2 AND seq <=
		(SELECT seq FROM node_lines WHERE person = $1 AND member = $2 ORDER BY seq DESC LIMIT 1 OFFSET $3)`, m.Person, m.Name, maxLines)
}

// inbox returns the lines whose seq is above after, as a task that has finished if there are any.
func (f *Fleet) inbox(key *seal.Key, person, id string, after int64) (State, error) {
	state, member := State{ID: id, Status: Queued}, strings.TrimPrefix(id, inboxPrefix)
	if node, err := f.nodeFor(f.db, person, member); node == nil {
		return state, cmp.Or(err, errUnknownTask)
	}
	err := f.db.Rows(`SELECT sealed FROM node_lines WHERE person = $1 AND member = $2 AND seq > $3 ORDER BY seq`,
		[]any{person, member, after}, func(rows *sql.Rows) error {
			var sealed sql.RawBytes
			if err := rows.Scan(&sealed); err != nil {
				return err
			}
			line, err := key.Open(sealed, person, "line", member)
			state.Status, state.Results = Finished, append(state.Results, line)
			return err
		})
	return state, err
}
