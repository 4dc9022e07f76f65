package store

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Event is a row of the audit log. It never holds a secret or text from a page.
type Event struct {
	ID      int64     `json:"id"`
	Person  string    `json:"-"`
	At      time.Time `json:"time"`
	Agent   string    `json:"agent"` // its name; empty when the person acted
	Action  string    `json:"action"`
	Site    string    `json:"site"`
	Outcome string    `json:"outcome"`
	Reason  string    `json:"reason"`
	Detail  string    `json:"detail"`
	Calls   int       `json:"calls"` // how many identical calls the row stands for
}

// Log appends an event. The store gives it its ID and time, so the two rise together.
func (tx *Tx) Log(e Event) error {
	now, err := tx.now()
	if err != nil {
		return err
	}
	_, err = tx.Exec(`INSERT INTO audit (person, at, agent, action, site, outcome, reason, detail, calls)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`,
		e.Person, now.UnixMilli(), e.Agent, e.Action, e.Site, e.Outcome, e.Reason, e.Detail, max(e.Calls, 1))
	return err
}

// Filter selects a page of the audit log. A zero field selects everything.
type Filter struct {
	Agent, Site, Action, Outcome, Reason string

	Since, Until  time.Time // Since is included and Until is not
	After, Before int64     // IDs, both excluded
	Limit         int
	Oldest        bool // the page is the oldest matches, not the newest
}

// Events returns a page of a person's audit log, oldest first.
func (db *DB) Events(person string, f Filter) (events []Event, err error) {
	query, args := f.query(person)
	err = db.Rows(query, args, func(rows *sql.Rows) error {
		e, at := Event{Person: person}, int64(0)
		err := rows.Scan(&e.ID, &at, &e.Agent, &e.Action, &e.Site, &e.Outcome, &e.Reason, &e.Detail, &e.Calls)
		e.At = time.UnixMilli(at).UTC()
		events = append(events, e)
		return err
	})
	if !f.Oldest {
		slices.Reverse(events)
	}
	return events, err
}

func (f Filter) query(person string) (string, []any) {
	var q strings.Builder
	args := []any{person}
	q.WriteString(`SELECT id, at, agent, action, site, outcome, reason, detail, calls FROM audit WHERE person = $1`)
	add := func(when bool, clause string, arg any) {
		if when {
			args = append(args, arg)
			fmt.Fprintf(&q, clause, len(args))
		}
	}
	// Only the first of these that is set may use its index. They are in the order of how few rows each tends to match.
	unindexed := ""
	for _, column := range [][2]string{{"reason", f.Reason}, {"site", f.Site}, {"agent", f.Agent}, {"outcome", f.Outcome}, {"action", f.Action}} {
		if column[1] != "" {
			add(true, " AND "+column[0]+unindexed+" = $%d", column[1])
			unindexed = " || ''"
		}
	}
	add(f.After > 0, " AND id > $%d", f.After)
	add(f.Before > 0, " AND id < $%d", f.Before)
	// A time becomes a bound on id, which every index can seek to.
	add(!f.Since.IsZero(), " AND id >= (SELECT id FROM audit WHERE at >= $%d ORDER BY at, id LIMIT 1)", f.Since.UnixMilli())
	add(!f.Until.IsZero(), " AND id <= (SELECT id FROM audit WHERE at < $%d ORDER BY at DESC, id DESC LIMIT 1)", f.Until.UnixMilli())
	q.WriteString(" ORDER BY id")
	if !f.Oldest {
		q.WriteString(" DESC")
	}
	add(f.Limit > 0, " LIMIT $%d", f.Limit)
	return q.String(), args
}
