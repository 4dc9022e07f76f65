package store

import (
	"cmp"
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
	matches, err := db.rarestFirst(f)
	if err != nil {
		return nil, err
	}
	query, args := f.query(person, matches)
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

// match is a column and the value that it must have.
type match struct {
	column, value string
	reach         int64 // how far back its newest few thousand rows go; 0 if it has no more
}

// rarestFirst orders a filter's columns by a short look at each one's index, since the planner has no statistics.
func (db *DB) rarestFirst(f Filter) ([]match, error) {
	matches := slices.DeleteFunc([]match{
		{"reason", f.Reason, 0}, {"site", f.Site, 0}, {"agent", f.Agent, 0}, {"outcome", f.Outcome, 0}, {"action", f.Action, 0},
	}, func(m match) bool { return m.value == "" })
	for i := 0; i < len(matches) && len(matches) > 1; i++ {
		m := &matches[i]
		if _, err := db.Row(`SELECT id FROM audit WHERE `+m.column+` = $1 ORDER BY id DESC LIMIT 1 OFFSET 5000`, m.value).Scan(&m.reach); err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(matches, func(a, b match) int { return cmp.Compare(a.reach, b.reach) })
	return matches, nil
}

func (f Filter) query(person string, matches []match) (string, []any) {
	var q strings.Builder
	args := []any{person}
	q.WriteString(`SELECT id, at, agent, action, site, outcome, reason, detail, calls FROM audit WHERE person = $1`)
	add := func(when bool, clause string, arg any) {
		if when {
			args = append(args, arg)
			fmt.Fprintf(&q, clause, len(args))
		}
	}
	// Only the first may use its index.
	unindexed := ""
	for _, m := range matches {
		add(true, " AND "+m.column+unindexed+" = $%d", m.value)
		unindexed = " || ''"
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
