// Package control is the socket through which usher's commands reach a server
// that runs on the same home.
//
// The server calls [Listen]. A command calls [Sync] after it changes anything,
// and [Unlock] to hand over the passphrase. Only the home's OS user can connect,
// and the socket grants nothing without the passphrase: policy is changed in the
// database, never here.
package control

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"usher/internal/secret"
)

// A request is a verb on a line, then any secret up to the end of the stream.
// The reply is one JSON object.
const (
	verbSync   = "sync\n"
	verbStatus = "status\n"
	verbUnlock = "unlock\n"

	socketName = "control.sock"
	patience   = 30 * time.Second
)

// Errors that callers branch on.
var (
	ErrNoServer = errors.New("no server is running; start one with `usher serve`")
	ErrRunning  = errors.New("a server is already running on this USHER_HOME; stop it first, or use another home")
)

// Status describes a running server.
type Status struct {
	URL    string `json:"url"`
	Locked bool   `json:"locked"`
	PID    int    `json:"pid"`
}

type reply struct {
	Status
	Error string `json:"error,omitempty"`
}

// Target is what the socket acts on. An access.Access is one.
type Target interface {
	Locked() bool
	Unlock(passphrase secret.Value) error
	// CatchUp returns once every change in the database has taken effect.
	CatchUp(ctx context.Context) error
}

// Server answers on the socket.
type Server struct {
	home     string
	url      string
	target   Target
	listener *net.UnixListener
	running  sync.WaitGroup
	unlock   sync.Mutex // one guess, and one scrypt table, at a time
}

// Listen serves home's socket until Close. Url is where agents reach the
// server, such as http://127.0.0.1:7717.
func Listen(home, url string, target Target) (*Server, error) {
	if conn, err := dial(context.Background(), home); err == nil {
		_ = conn.Close()
		return nil, ErrRunning
	}
	path := filepath.Join(home, socketName)
	_ = os.Remove(path) // left by a server that was killed
	s := &Server{home: home, url: url, target: target}
	err := withAddress(home, func(address string) (err error) {
		s.listener, err = net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: address})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s: %w", path, err)
	}
	s.listener.SetUnlinkOnClose(false)
	if err := os.Chmod(path, 0o600); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.running.Go(s.accept)
	return s, nil
}

// Close removes the socket and waits for the requests in hand.
func (s *Server) Close() error {
	_ = os.Remove(filepath.Join(s.home, socketName))
	err := s.listener.Close()
	s.running.Wait()
	return err
}

func (s *Server) accept() {
	for {
		conn, err := s.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(100 * time.Millisecond) // out of descriptors, for now
			continue
		}
		s.running.Go(func() {
			defer conn.Close()
			_ = conn.SetDeadline(time.Now().Add(patience))
			var r reply
			if err := s.handle(conn); err != nil {
				r.Error = err.Error()
			}
			r.Status = Status{URL: s.url, Locked: s.target.Locked(), PID: os.Getpid()}
			_ = json.NewEncoder(conn).Encode(r)
		})
	}
}

func (s *Server) handle(conn io.Reader) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	// A buffer of the least size, because it is not wiped.
	in := bufio.NewReaderSize(conn, 0)
	verb, _ := in.ReadSlice('\n')
	switch string(verb) {
	case verbStatus:
		return nil
	case verbSync:
		return s.target.CatchUp(ctx)
	case verbUnlock:
		passphrase, err := secret.Read(in)
		if err != nil {
			return err
		}
		s.unlock.Lock()
		defer s.unlock.Unlock()
		if err := s.target.Unlock(passphrase); err != nil {
			return err
		}
		return s.target.CatchUp(ctx)
	}
	return errors.New("the server does not know this request; restart it to match this usher")
}

// withAddress gives use an address for home's socket. An address holds about
// 100 bytes, so a longer path is reached through a short-lived link.
func withAddress(home string, use func(address string) error) error {
	if path := filepath.Join(home, socketName); len(path) < 100 {
		return use(path)
	}
	base := os.TempDir()
	if len(base) > 60 {
		base = "/tmp"
	}
	dir, err := os.MkdirTemp(base, "usher")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	link := filepath.Join(dir, "h")
	if err := os.Symlink(home, link); err != nil {
		return err
	}
	return use(filepath.Join(link, socketName))
}
