//go:build stress && linux

package stress

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"usher/test/harness"
)

// The relay stands between usher and a real Chromium, with no hook in either.
// USHER_CHROME names a script that runs this test's binary, which hands usher's
// pipe to the test, takes a connection to the test in its place, and becomes Chromium.

const asBrowser = "as-browser"

// The two browsers.
const (
	cleanRoom     = "clean-room"
	agentsBrowser = "agents"
)

// Only init is sure to run on the main thread, which holds the parent-death signal.
func init() {
	if len(os.Args) > 3 && os.Args[1] == asBrowser {
		panic(becomeBrowser(os.Args[2], os.Args[3:]))
	}
}

func becomeBrowser(socket string, argv []string) error {
	which := cleanRoom
	if strings.Contains(strings.Join(argv, " "), "EnablePortBoundCookies") {
		which = agentsBrowser
	}
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	if err := unix.Connect(fd, &unix.SockaddrUnix{Name: socket}); err != nil {
		return err
	}
	if err := unix.Sendmsg(fd, fmt.Append(nil, which, " ", os.Getpid()), unix.UnixRights(3), nil, 0); err != nil {
		return err
	}
	for _, pipe := range []int{3, 4} {
		if err := unix.Dup3(fd, pipe, 0); err != nil {
			return err
		}
	}
	return syscall.Exec(argv[0], argv, os.Environ())
}

// fault is what happens in place of one browser's nth command.
type fault struct {
	browser string
	n       int
	kill    bool // the browser dies; otherwise it answers with an error
}

type relay struct {
	secrets []string
	leaked  atomic.Bool // one of them was sent to the agents' browser

	mu     sync.Mutex
	fault  fault
	sent   int    // commands to the fault's browser since it was set
	hit    string // the method that met the fault
	lastAt time.Time
	latest map[string]*link
}

// link is one browser's pipe.
type link struct {
	usher, browser net.Conn
	which          string
	pid            int
	answers        chan []byte // to the relay's own commands
}

// ownID is beyond any that usher reaches in a test.
const ownID = `{"id":2000000000,`

// newRelay puts a relay in front of every browser that u starts from now on.
func newRelay(t *testing.T, u *harness.Usher, secrets ...string) *relay {
	self, err := os.Executable()
	check(t, err)
	socket := u.File("relay", "") + ".sock"
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	script := u.File("chromium", fmt.Sprintf("#!/bin/sh\nexec %q %s %q %q \"$@\"\n", self, asBrowser, socket, harness.Chrome(t)))
	check(t, os.Chmod(script, 0o700))
	u.Env = append(u.Env, "USHER_CHROME="+script)

	r := &relay{latest: map[string]*link{}, secrets: secrets}
	go func() {
		for {
			conn, err := listener.AcceptUnix()
			if err != nil {
				return
			}
			if l, err := newLink(conn); err == nil { // usher may have ended it already
				go r.carryCommands(l)
				go l.carryAnswers()
			}
		}
	}()
	return r
}

func newLink(conn *net.UnixConn) (*link, error) {
	l := &link{browser: conn, answers: make(chan []byte, 1)}
	greeting, rights := make([]byte, 64), make([]byte, unix.CmsgSpace(4))
	n, _, _, _, err := conn.ReadMsgUnix(greeting, rights)
	if err != nil {
		return nil, err
	}
	if _, err := fmt.Sscan(string(greeting[:n]), &l.which, &l.pid); err != nil {
		return nil, err
	}
	messages, err := unix.ParseSocketControlMessage(rights)
	if err != nil {
		return nil, err
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	pipe := os.NewFile(uintptr(fds[0]), "usher")
	defer pipe.Close()
	l.usher, err = net.FileConn(pipe)
	return l, err
}

// frames passes each message from one end to each, and then closes the other end.
func frames(from, to net.Conn, each func([]byte) (forward bool)) {
	defer to.Close()
	for in := bufio.NewReader(from); ; {
		frame, err := in.ReadBytes(0)
		if err != nil {
			return
		}
		if each(frame) {
			_, _ = to.Write(frame) // the reader of that end sees it close
		}
	}
}

func (l *link) carryAnswers() {
	defer close(l.answers)
	frames(l.browser, l.usher, func(frame []byte) bool {
		if bytes.HasPrefix(frame, []byte(ownID)) {
			l.answers <- frame[:len(frame)-1]
			return false
		}
		return true
	})
}

func (r *relay) carryCommands(l *link) {
	r.mu.Lock()
	r.latest[l.which] = l
	r.mu.Unlock()
	dead := false
	frames(l.usher, l.browser, func(frame []byte) bool {
		if l.which == agentsBrowser && slices.ContainsFunc(r.secrets, func(s string) bool { return harness.Find(frame, s) != "" }) {
			r.leaked.Store(true)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.lastAt = time.Now(); r.fault.browser != l.which {
			return !dead
		}
		if r.sent++; r.sent != r.fault.n {
			return !dead
		}
		var command struct {
			ID                int64
			Method, SessionID string
		}
		_ = json.Unmarshal(frame[:len(frame)-1], &command) // without a method, the fault counts as not met
		r.hit, dead = command.Method, r.fault.kill
		if dead {
			_ = syscall.Kill(l.pid, syscall.SIGKILL)
			return false
		}
		session := ""
		if command.SessionID != "" {
			session = fmt.Sprintf(`,"sessionId":%q`, command.SessionID)
		}
		_, _ = fmt.Fprintf(l.usher, `{"id":%d,"error":{"code":-32603,"message":"Internal error"}%s}`+"\x00", command.ID, session)
		return false
	})
}

// set replaces the fault, and returns the method that met the last one, or "".
func (r *relay) set(f fault) (hit string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	hit, r.hit, r.fault, r.sent = r.hit, "", f, 0
	return hit
}

// awaitQuiet returns once usher has stopped sending commands. What it does after an answer has no event to wait on.
func (r *relay) awaitQuiet() {
	for began := time.Now(); ; {
		time.Sleep(300 * time.Millisecond)
		r.mu.Lock()
		quiet := r.lastAt.Before(began)
		r.mu.Unlock()
		if began = time.Now(); quiet {
			return
		}
	}
}

// contexts asks the newest browser of a kind how many it has. One that has gone has none.
func (r *relay) contexts(t testing.TB, which string) int {
	r.mu.Lock()
	l := r.latest[which]
	r.mu.Unlock()
	if l == nil {
		return 0
	}
	_, _ = io.WriteString(l.browser, ownID+`"method":"Target.getBrowserContexts"}`+"\x00")
	var answer struct {
		Result struct{ BrowserContextIDs []string }
	}
	if frame, alive := <-l.answers; alive {
		check(t, json.Unmarshal(frame, &answer))
	}
	return len(answer.Result.BrowserContextIDs)
}
