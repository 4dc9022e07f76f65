// Package store is usher's SQL database, SQLite or PostgreSQL: its migrations,
// transactions, change feed, leases and replicas.
//
// Several processes may open one database. Read through the [DB], and write
// with [DB.Write], which is durable when it returns. Queries use $1 parameters
// and keep to what SQLite and PostgreSQL share. The package knows nothing of
// what rows mean, and seals nothing.
package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pressly/goose/v3"
	"modernc.org/sqlite"

	"usher/internal/disk"
)

//go:embed migrations/*.sql
var migrations embed.FS

// Errors of the database as a whole.
var (
	ErrClosed = errors.New("the database is closed")
	ErrNewer  = errors.New("it was written by a newer usher; upgrade usher")
)

// DB is an open database, safe for concurrent use.
type DB struct {
	statements // reads, on a pool of connections

	pool    *sql.DB
	writer  *Tx
	queue   chan *job
	closing chan struct{}
	stopped chan struct{}
	close   sync.Once

	replica atomic.Value // see Join

	mu      sync.Mutex
	changed chan struct{}
}

func init() {
	// As durable as fsync, without waiting for timestamps. Systems without it keep fsync.
	_, _ = sqlite.Fdatasync(true)
}

// Open opens the database at path, creating it and its folder for this user alone.
func Open(ctx context.Context, path string) (*DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	// SQLite gives its other files this one's mode. O_EXCL matters: closing a
	// descriptor of a database that is already open would drop its locks.
	if f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		_ = f.Close()
	} else if !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	file := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}
	db, err := open(ctx, file.String()+"?_journal_mode=WAL&_synchronous=FULL&_pragma=fullfsync(1)&_pragma=secure_delete(1)")
	switch {
	case errors.Is(err, ErrNewer):
		return nil, fmt.Errorf("cannot open %s: %w", path, err)
	case err != nil && disk.Full(filepath.Dir(path)): // SQLite calls that an I/O error
		return nil, fmt.Errorf("cannot open %s: the disk is full; make room and try again", path)
	case err != nil:
		return nil, fmt.Errorf("cannot open %s: %w; check its owner, or restore a backup", path, err)
	}
	return db, nil
}

// OpenMemory opens a database that lasts until Close.
func OpenMemory(ctx context.Context) (*DB, error) {
	return open(ctx, "file:/"+rand.Text()+"?vfs=memdb")
}

func open(ctx context.Context, dsn string) (*DB, error) {
	pool, err := sql.Open("sqlite", dsn+"&_busy_timeout=30000&_foreign_keys=1&_txlock=immediate")
	if err != nil {
		return nil, err
	}
	return start(ctx, pool, nil)
}

const connections = 5 // one writes

func start(ctx context.Context, pool *sql.DB, pg *remote) (_ *DB, err error) {
	pool.SetMaxOpenConns(connections)
	pool.SetMaxIdleConns(connections)
	var conn *sql.Conn
	if err = migrate(ctx, pool, pg); err == nil {
		conn, err = pool.Conn(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, pool.Close())
	}
	db := &DB{
		on: pool, postgres: pg,
		pool:    pool,
		writer:  &Tx{on: conn, postgres: pg, conn: conn},
		queue:   make(chan *job),
		closing: make(chan struct{}),
		stopped: make(chan struct{}),
		changed: make(chan struct{}),
	}
	go db.commitLoop()
	return db, nil
}

// migrate retries because processes that start together race: each migration
// is a transaction, so the loser fails cleanly and then finds the work done.
func migrate(ctx context.Context, pool *sql.DB, pg *remote) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	if pg != nil {
		return migratePostgres(ctx, pool, files)
	}
	for try := 1; ; try++ {
		err := migrateOnce(ctx, goose.DialectSQLite3, pool, files)
		if err == nil || errors.Is(err, ErrNewer) || ctx.Err() != nil || try == 8 {
			return err
		}
		time.Sleep(time.Duration(try) * 10 * time.Millisecond)
	}
}

func migrateOnce(ctx context.Context, dialect goose.Dialect, pool *sql.DB, files fs.FS) error {
	provider, err := goose.NewProvider(dialect, pool, files)
	if err != nil {
		return err
	}
	have, want, err := provider.GetVersions(ctx)
	if err != nil || have == want {
		return err
	}
	if have > want {
		return ErrNewer
	}
	_, err = provider.Up(ctx)
	return err
}

// Close finishes the writes in hand and closes the database.
func (db *DB) Close() (err error) {
	db.close.Do(func() {
		close(db.closing)
		<-db.stopped
		if db.Shared() {
			db.postgres.hangUp()
			<-db.postgres.deaf
		}
		db.writer.release()
		db.release()
		_ = db.writer.conn.Close() // it fails only if it was lost already
		err = db.pool.Close()
	})
	return err
}

// Check reads the whole database and reports damage. PostgreSQL looks after its own files.
func (db *DB) Check() error {
	if db.Shared() {
		return db.pool.Ping()
	}
	var verdict string
	if _, err := db.Row("PRAGMA quick_check(1)").Scan(&verdict); err != nil {
		return err
	}
	if verdict != "ok" {
		return fmt.Errorf("the database is damaged: %s", verdict)
	}
	return nil
}
