package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Snapshot writes a consistent copy of the database, as SQLite, to path, which must be empty or absent.
func (db *DB) Snapshot(ctx context.Context, path string) error {
	if !db.Shared() {
		_, err := db.pool.ExecContext(ctx, "VACUUM INTO $1", path)
		return err
	}
	from, err := db.pool.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	if err != nil {
		return err
	}
	defer func() { _ = from.Rollback() }()
	file, err := Open(ctx, path)
	if err != nil {
		return err
	}
	err = file.Write(ctx, func(tx *Tx) error { return tx.replace(ctx, tx, &statements{on: from}) })
	return errors.Join(err, file.Close())
}

// Load replaces every row of a PostgreSQL database with those of a SQLite one,
// all or nothing. It refuses while a replica runs.
func (db *DB) Load(ctx context.Context, file *DB) error {
	return db.Write(ctx, func(tx *Tx) error {
		if err := unused(tx); err != nil {
			return err
		}
		// One that is only paused must not write into the new vault when it wakes.
		if _, err := tx.Exec(bury); err != nil {
			return err
		}
		if err := tx.replace(ctx, file, file); err != nil {
			return err
		}
		// The next id must follow those that were copied.
		restarts, err := Column[string](tx, `SELECT format('SELECT setval(pg_get_serial_sequence(%L, %L), MAX(%I)) FROM %I', table_name, column_name, column_name, table_name)
			FROM information_schema.columns WHERE table_schema = current_schema() AND is_identity = 'YES' AND table_name <> 'goose_db_version'`)
		if err != nil {
			return err
		}
		return tx.run(strings.Join(restarts, ";"))
	})
}

// Unused fails while a replica runs on a PostgreSQL database.
func (db *DB) Unused() error { return unused(db) }

func unused(r Reader) error {
	running, err := replicas(r)
	if len(running) > 0 {
		return fmt.Errorf("a server is running on this vault (the replica at %s); stop every replica, then restore", running[0].Address)
	}
	return err
}

// replace copies every table that a SQLite database, schema, has. Tables refer only to older ones.
func (tx *Tx) replace(ctx context.Context, schema, from Reader) error {
	tables, err := Column[string](schema, `SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'
		AND name NOT IN ('goose_db_version', 'replicas', 'homes') ORDER BY rowid`)
	if err != nil {
		return err
	}
	for _, table := range slices.Backward(tables) {
		if _, err := tx.Exec(`DELETE FROM "` + table + `"`); err != nil {
			return err
		}
	}
	for _, table := range tables {
		columns, err := Column[string](schema, `SELECT name FROM pragma_table_info($1)`, table)
		if err == nil {
			err = tx.copyTable(ctx, from, table, columns)
		}
		if err != nil {
			return fmt.Errorf("cannot copy the table %s: %w", table, err)
		}
	}
	return nil
}

// copyTable sends many small rows in one statement.
func (tx *Tx) copyTable(ctx context.Context, from Reader, table string, columns []string) error {
	const mostRows, mostBytes = 50, 1 << 20
	list := `"` + strings.Join(columns, `", "`) + `"`
	var args []any
	var tuples []string
	size := 0
	flush := func() (err error) {
		if len(tuples) > 0 {
			_, err = tx.Exec(`INSERT INTO "`+table+`" (`+list+`) VALUES `+strings.Join(tuples, ","), args...)
		}
		args, tuples, size = nil, nil, 0
		return errors.Join(err, ctx.Err())
	}
	err := from.Rows(`SELECT `+list+` FROM "`+table+`"`, nil, func(rows *sql.Rows) error {
		values, into, places := make([]any, len(columns)), make([]any, len(columns)), make([]string, len(columns))
		for i := range columns {
			into[i], places[i] = &values[i], fmt.Sprint("$", len(args)+i+1)
		}
		if err := rows.Scan(into...); err != nil {
			return err
		}
		for _, value := range values {
			blob, _ := value.([]byte)
			size += len(blob)
		}
		args, tuples = append(args, values...), append(tuples, "("+strings.Join(places, ",")+")")
		if len(tuples) < mostRows && size < mostBytes {
			return nil
		}
		return flush()
	})
	if err != nil {
		return err
	}
	return flush()
}
