package store

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"time"
)

// Tx is a write in progress. It is valid only inside the function given to [DB.Write].
type Tx struct {
	statements

	conn    *sql.Conn
	changed bool
}

// Exec runs a statement and returns how many rows it changed.
func (tx *Tx) Exec(query string, args ...any) (int64, error) {
	stmt, err := tx.prepare(query)
	if err != nil {
		return 0, err
	}
	result, err := stmt.ExecContext(context.Background(), tx.bind(args)...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// run takes several statements on PostgreSQL, where each call is a round trip.
func (tx *Tx) run(statement string) (err error) {
	if tx.postgres != nil {
		_, err = tx.conn.ExecContext(context.Background(), statement)
	} else {
		_, err = tx.Exec(statement)
	}
	if err != nil {
		return fmt.Errorf("cannot write to the database: %w", err)
	}
	return nil
}

// now is the database's time, on which every process agrees.
func (tx *Tx) now() (time.Time, error) {
	if tx.postgres == nil {
		return time.Now(), nil
	}
	var ms int64
	_, err := tx.Row(`SELECT ` + clock).Scan(&ms)
	return time.UnixMilli(ms), err
}

type job struct {
	write func(*Tx) error
	err   error
	done  chan struct{}
}

// Write runs f as one atomic, durable change; if f fails, none of it happens.
// Concurrent calls share a commit, and so an fsync. F runs alone, on another
// goroutine: it must be quick, must read through tx, and must not call Write.
// Once f has started, Write waits for the result whatever happens to ctx.
func (db *DB) Write(ctx context.Context, f func(tx *Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	j := &job{write: f, done: make(chan struct{})}
	select {
	case db.queue <- j:
		<-j.done
		return j.err
	case <-db.closing:
		return ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

// maxGroup bounds how long the first write of a group waits for its commit.
const maxGroup = 256

func (db *DB) commitLoop() {
	defer close(db.stopped)
	for {
		select {
		case <-db.closing:
			return
		case first := <-db.queue:
			db.writer.changed = false
			group, err := db.commit(first)
			if err != nil {
				_ = db.writer.run("ROLLBACK") // SQLite may have rolled back already
			} else if db.writer.changed {
				db.Announce()
			}
			for _, j := range group {
				j.err = cmp.Or(j.err, err)
				close(j.done)
			}
		}
	}
}

// commit runs first, and every write that arrives meanwhile, in one transaction.
func (db *DB) commit(first *job) (group []*job, err error) {
	tx := db.writer
	group = []*job{first}
	if db.Shared() {
		err = db.lock()
	} else {
		err = tx.run("BEGIN IMMEDIATE")
	}
	if err != nil {
		return group, err
	}
	for i := 0; i < len(group); i++ {
		if err := tx.apply(group[i]); err != nil {
			return group, err
		}
		if len(group) < maxGroup {
			select {
			case next := <-db.queue:
				group = append(group, next)
			default:
			}
		}
	}
	if db.Shared() && tx.changed {
		return group, tx.run("NOTIFY " + channel + "; COMMIT")
	}
	return group, tx.run("COMMIT")
}

// apply fails only if the whole transaction is lost.
func (tx *Tx) apply(j *job) error {
	if err := tx.run("SAVEPOINT job"); err != nil {
		return err
	}
	if j.err = j.write(tx); j.err != nil {
		if err := tx.run("ROLLBACK TO job"); err != nil {
			return err
		}
	}
	return tx.run("RELEASE job")
}
