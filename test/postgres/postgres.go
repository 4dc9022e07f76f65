// Package postgres runs a real PostgreSQL for tests, on a socket in a private folder.
//
// A package's TestMain is [Main], and each test asks for an empty [Database]. A
// test that restarts the server takes its own, with [New].
package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// Password is in every URL, and must be in no output.
const Password = "the-database-password"

// Server is one running PostgreSQL.
type Server struct {
	dir, bin string
	cmd      *exec.Cmd
	exited   chan struct{}
}

var (
	shared      *Server
	startShared = sync.OnceValue(func() (err error) {
		shared, err = create()
		return err
	})
)

// Main runs a package's tests, and then stops the server that they shared, if any.
type Main struct{ *testing.M }

// Run returns the exit code.
func (m Main) Run() int {
	defer func() {
		if shared != nil {
			shared.remove()
		}
	}()
	return m.M.Run()
}

// Database returns the URL of an empty database on the package's server.
func Database(t testing.TB) string {
	t.Helper()
	check(t, startShared())
	return shared.Database(t)
}

// New starts a server that is the test's alone.
func New(t testing.TB) *Server {
	t.Helper()
	s, err := create()
	check(t, err)
	t.Cleanup(s.remove)
	return s
}

// Database returns the URL of an empty database.
func (s *Server) Database(t testing.TB) string {
	t.Helper()
	// A schema is as empty as a database, and costs no copy of the catalog.
	name := "t" + strings.ToLower(rand.Text())
	check(t, s.exec("CREATE SCHEMA "+name))
	return s.url() + "&search_path=" + name
}

// Stop ends the server as a crash would.
func (s *Server) Stop() {
	_ = s.cmd.Process.Signal(syscall.SIGQUIT) // it may have stopped already
	<-s.exited
}

// Start starts a server that was stopped.
func (s *Server) Start(t testing.TB) {
	t.Helper()
	check(t, s.start())
}

func (s *Server) url() string {
	return "postgres://usher:" + Password + "@/postgres?port=5432&host=" + url.QueryEscape(s.dir)
}

func (s *Server) exec(statement string) error {
	ctx := context.Background()
	conn, err := pgconn.Connect(ctx, s.url())
	if err != nil {
		return err
	}
	return errors.Join(conn.Exec(ctx, statement).Close(), conn.Close(ctx))
}

func create() (*Server, error) {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if path, err := exec.LookPath("initdb"); err == nil {
		found = append(found, path)
	}
	if len(found) == 0 {
		return nil, errors.New("PostgreSQL is not installed; run scripts/need postgres")
	}
	dir, err := os.MkdirTemp("/tmp", "pg") // a socket needs a short path
	if err != nil {
		return nil, err
	}
	s := &Server{dir: dir, bin: filepath.Dir(found[len(found)-1])}
	initdb, err := s.command("initdb", "--no-sync", "--auth=trust", "--username=usher", "--encoding=UTF8", "--locale=C", "data")
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	if out, err := initdb.CombinedOutput(); err != nil {
		return nil, errors.Join(fmt.Errorf("initdb: %w\n%s", err, out), os.RemoveAll(dir))
	}
	return s, s.start()
}

func (s *Server) command(program string, args ...string) (*exec.Cmd, error) {
	cmd := exec.Command(filepath.Join(s.bin, program), args...)
	cmd.Dir = s.dir
	return cmd, confine(cmd)
}

func (s *Server) start() (err error) {
	if s.cmd, err = s.command("postgres", "-D", "data", "-k", s.dir, "-p", "5432", "-c", "listen_addresses=", "-c", "fsync=off", "-c", "shared_buffers=16MB"); err != nil {
		return err
	}
	var log strings.Builder
	s.cmd.Stderr, s.exited = &log, make(chan struct{})
	if err := s.cmd.Start(); err != nil {
		close(s.exited)
		return err
	}
	go func() {
		_ = s.cmd.Wait() // the log says why
		close(s.exited)
	}()
	for s.exec("SELECT 1") != nil {
		select {
		case <-s.exited:
			return fmt.Errorf("PostgreSQL did not start:\n%s", &log)
		case <-time.After(20 * time.Millisecond):
		}
	}
	return nil
}

func (s *Server) remove() {
	s.Stop()
	_ = os.RemoveAll(s.dir)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
