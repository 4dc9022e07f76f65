package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"time"
)

// ErrLapsed is why a replica must stop: others may have taken its people over.
var ErrLapsed = errors.New("this replica has lost its lease")

// Replica is a running server on a shared database.
type Replica struct {
	ID      string
	Address string // where the other replicas reach it
	Port    int    // where agents and people do
}

const (
	alive = `expires > ` + clock
	bury  = `DELETE FROM replicas WHERE NOT ` + alive
)

// Join makes this process a replica for ttl, under a new id. Until Leave, a
// write fails with [ErrLapsed] once another replica has found the lease expired.
func (db *DB) Join(ctx context.Context, address string, port int, ttl time.Duration) (Replica, error) {
	r := Replica{ID: rand.Text(), Address: address, Port: port}
	err := db.Write(ctx, func(tx *Tx) error {
		_, err := tx.Exec(`INSERT INTO replicas (id, address, port, expires, answered) VALUES ($1, $2, $3, `+clock+` + $4, 0)`,
			r.ID, address, port, ttl.Milliseconds())
		return err
	})
	if err == nil {
		db.replica.Store(r.ID)
	}
	return r, err
}

// Replica returns this process's id as a replica, or "".
func (db *DB) Replica() string {
	id, _ := db.replica.Load().(string)
	return id
}

// checkReplica holds for the whole write, because replicas are buried only inside one.
func (tx *Tx) checkReplica(id string) error {
	if id == "" {
		return nil
	}
	found, err := tx.Row(`SELECT 1 FROM replicas WHERE id = $1`, id).Scan(new(int))
	if err == nil && !found {
		return ErrLapsed
	}
	return err
}

// Stay extends this replica's lease to ttl from now, or fails with [ErrLapsed].
// It waits for no write, so a long import costs no replica its lease.
func (db *DB) Stay(ctx context.Context, ttl time.Duration) error {
	err := db.pool.QueryRowContext(ctx, `UPDATE replicas SET expires = `+clock+` + $2 WHERE id = $1 AND `+alive+` RETURNING 1`,
		db.Replica(), ttl.Milliseconds()).Scan(new(int))
	if errors.Is(err, sql.ErrNoRows) {
		return ErrLapsed
	}
	return err
}

// Leave frees this replica's people at once. Whatever acted for them must have stopped.
func (db *DB) Leave(ctx context.Context) error {
	_, err := db.pool.ExecContext(ctx, `WITH gone AS (DELETE FROM replicas WHERE id = $1) SELECT pg_notify('`+channel+`', '')`, db.replica.Swap(""))
	return err
}

// Replicas returns those whose lease has not run out.
func (db *DB) Replicas() ([]Replica, error) { return replicas(db) }

func replicas(r Reader) (all []Replica, err error) {
	err = r.Rows(`SELECT id, address, port FROM replicas WHERE `+alive+` ORDER BY address`, nil, func(rows *sql.Rows) error {
		var one Replica
		err := rows.Scan(&one.ID, &one.Address, &one.Port)
		all = append(all, one)
		return err
	})
	return all, err
}

// Home returns the replica on which a person's browsers live. If there is none,
// this one becomes it, and stays so for as long as it keeps its lease.
func (db *DB) Home(ctx context.Context, person string) (home Replica, err error) {
	const find = `SELECT id, address, port FROM homes JOIN replicas ON id = replica WHERE person = $1`
	if found, err := db.Row(find+` AND `+alive, person).Scan(&home.ID, &home.Address, &home.Port); found || err != nil {
		return home, err
	}
	err = db.Write(ctx, func(tx *Tx) error {
		if _, err := tx.Exec(bury); err != nil {
			return err
		}
		if _, err := tx.Exec(`INSERT INTO homes (person, replica) VALUES ($1, $2) ON CONFLICT DO NOTHING`, person, db.Replica()); err != nil {
			return err
		}
		found, err := tx.Row(find, person).Scan(&home.ID, &home.Address, &home.Port)
		if err == nil && !found {
			return errors.New("the person's replica has just left")
		}
		return err
	})
	return home, err
}

// Here is an SQL condition on a column named person: no other replica is their home.
func (db *DB) Here() string {
	if id := db.Replica(); id != "" {
		return `person NOT IN (SELECT person FROM homes WHERE replica <> '` + id + `')`
	}
	return "TRUE"
}

// Elsewhere reports whether another replica is known to be a person's home.
func (db *DB) Elsewhere(person string) bool {
	found, _ := db.Row(`SELECT 1 FROM homes WHERE person = $1 AND replica <> $2`, person, db.Replica()).Scan(new(int))
	return found
}

// SyncReplicas returns once every replica has answered through [DB.Answer], or lost its lease.
func (db *DB) SyncReplicas(ctx context.Context) error {
	if !db.Shared() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	// The rounds are counted apart from the replicas' rows, where a stalled write would hold up every Stay.
	var round int64
	err := db.Write(ctx, func(tx *Tx) error {
		tx.changed = true
		_, err := tx.Row(`INSERT INTO leases (person, name, fence, expires) VALUES ('', 'round', 1, 0)
			ON CONFLICT (person, name) DO UPDATE SET fence = leases.fence + 1 RETURNING fence`).Scan(&round)
		return err
	})
	for err == nil {
		wake := db.Wake()
		var late string
		if found, err := db.Row(`SELECT address FROM replicas WHERE answered < $1 AND `+alive+` LIMIT 1`, round).Scan(&late); !found {
			return err
		}
		select {
		case <-wake:
		case <-time.After(200 * time.Millisecond): // a lease runs out in silence
		case <-ctx.Done():
			err = fmt.Errorf("the replica at %s did not answer: %w", late, ctx.Err())
		}
	}
	return err
}

// Answer calls catchUp, if [DB.SyncReplicas] waits for this replica, and then lets it go on.
func (db *DB) Answer(ctx context.Context, catchUp func() error) error {
	var round int64
	id := db.Replica()
	if found, err := db.Row(`SELECT fence FROM leases, replicas WHERE person = '' AND name = 'round' AND id = $1 AND fence > answered`, id).Scan(&round); !found {
		return err
	}
	if err := catchUp(); err != nil {
		return err
	}
	_, err := db.pool.ExecContext(ctx, `WITH done AS (UPDATE replicas SET answered = $2 WHERE id = $1) SELECT pg_notify('`+channel+`', '')`, id, round)
	return err
}
