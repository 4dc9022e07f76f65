package store

import (
	"context"
	"database/sql"
	"errors"
	"sync"
)

// Reader is a [DB], which sees what is committed, or a [Tx], which also sees its own writes.
type Reader interface {
	Row(query string, args ...any) Row
	Rows(query string, args []any, each func(*sql.Rows) error) error
}

// statements prepares each query once. It takes no context: a query is short,
// and the driver would spend a goroutine on watching each.
type statements struct {
	on interface {
		PrepareContext(context.Context, string) (*sql.Stmt, error)
	}
	prepared sync.Map // query to *sql.Stmt
	postgres *remote  // nil on SQLite
}

func (s *statements) bind(args []any) []any {
	if s.postgres == nil {
		return args
	}
	return storable(args)
}

func (s *statements) prepare(query string) (*sql.Stmt, error) {
	if stmt, ok := s.prepared.Load(query); ok {
		return stmt.(*sql.Stmt), nil
	}
	stmt, err := s.on.PrepareContext(context.Background(), query)
	if err != nil {
		return nil, err
	}
	if first, lost := s.prepared.LoadOrStore(query, stmt); lost {
		return first.(*sql.Stmt), stmt.Close()
	}
	return stmt, nil
}

func (s *statements) release() {
	for _, stmt := range s.prepared.Range {
		_ = stmt.(*sql.Stmt).Close()
	}
	s.prepared.Clear()
}

// Row is the first row of a query's result.
type Row struct {
	row *sql.Row
	err error
}

// Scan copies the row's columns and reports whether there was a row.
func (r Row) Scan(into ...any) (found bool, err error) {
	if err = r.err; err == nil {
		err = r.row.Scan(into...)
	}
	if errors.Is(err, sql.ErrNoRows) {
		return false, nil
	}
	return err == nil, err
}

// Row runs a query for one row. The caller must call Scan.
func (s *statements) Row(query string, args ...any) Row {
	stmt, err := s.prepare(query)
	if err != nil {
		return Row{err: err}
	}
	return Row{row: stmt.QueryRowContext(context.Background(), s.bind(args)...)}
}

// Rows calls each for every row of a query. Each must not run another query.
func (s *statements) Rows(query string, args []any, each func(*sql.Rows) error) error {
	stmt, err := s.prepare(query)
	if err != nil {
		return err
	}
	rows, err := stmt.QueryContext(context.Background(), s.bind(args)...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := each(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// Column returns the values of a query that has one column.
func Column[T any](r Reader, query string, args ...any) (all []T, err error) {
	err = r.Rows(query, args, func(rows *sql.Rows) error {
		all = append(all, *new(T))
		return rows.Scan(&all[len(all)-1])
	})
	return all, err
}
