package store

import "database/sql"

// Change names a thing that was made, changed or removed.
type Change struct{ Person, Kind, Name string }

// Changed puts a change on every process's [Feed] when the write commits.
func (tx *Tx) Changed(c Change) error {
	tx.changed = true
	_, err := tx.Exec(`INSERT INTO changes (person, kind, name, seq)
		VALUES ($1, $2, $3, (SELECT COALESCE(MAX(seq), 0) + 1 FROM changes))
		ON CONFLICT (person, kind, name) DO UPDATE SET seq = excluded.seq`, c.Person, c.Kind, c.Name)
	return err
}

// Feed is a position in the database's changes. It is not safe for concurrent use.
type Feed struct {
	db  *DB
	seq int64
}

// Feed starts after the changes made so far.
func (db *DB) Feed() (*Feed, error) {
	f := &Feed{db: db}
	_, err := db.Row(`SELECT COALESCE(MAX(seq), 0) FROM changes`).Scan(&f.seq)
	return f, err
}

// Next returns each thing that any process has changed since the last call. It
// does not wait, and costs one index look-up when nothing has.
func (f *Feed) Next() (changes []Change, err error) {
	seq := f.seq
	err = f.db.Rows(`SELECT seq, person, kind, name FROM changes WHERE seq > $1 ORDER BY seq`, []any{seq}, func(rows *sql.Rows) error {
		var c Change
		err := rows.Scan(&seq, &c.Person, &c.Kind, &c.Name)
		changes = append(changes, c)
		return err
	})
	if err != nil {
		return nil, err
	}
	f.seq = seq
	return changes, nil
}

// Wake returns a channel that closes when this process next commits a change or
// releases a lease. On PostgreSQL it also closes when another process does; on
// SQLite that has to be polled for.
func (db *DB) Wake() <-chan struct{} {
	db.mu.Lock()
	defer db.mu.Unlock()
	return db.changed
}

// Announce closes the channel that Wake returned, for a change that another process reports.
func (db *DB) Announce() {
	db.mu.Lock()
	defer db.mu.Unlock()
	close(db.changed)
	db.changed = make(chan struct{})
}
