package harness

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

type server struct {
	cmd    *exec.Cmd
	flags  []string
	addr   string
	exited chan struct{}
}

// Serve starts "usher serve" on a free port, with any further flags, and returns once it listens.
func (u *Usher) Serve(flags ...string) {
	u.t.Helper()
	if u.running() != nil {
		u.t.Fatal("the server is already running")
	}
	cmd := u.Command(context.Background(), append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...)
	stdout, sink := io.Pipe()
	cmd.Stdout, cmd.Stderr = io.MultiWriter(&u.output, sink), &u.output
	check(u.t, Start(cmd))
	s := &server{cmd: cmd, flags: flags, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // Stop reads the exit status
		sink.Close()
		close(s.exited)
	}()

	giveUp := time.AfterFunc(Patience, func() { _ = cmd.Process.Kill() })
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	giveUp.Stop()
	go func() { _, _ = io.Copy(io.Discard, stdout) }()
	addr, ok := strings.CutPrefix(strings.TrimSpace(line), "usher listening on http://")
	if !ok {
		_ = cmd.Process.Kill()
		<-s.exited
		u.t.Fatalf("usher serve began with %q:\n%s", line, tail(u.Logs()))
	}
	s.addr = addr
	u.mu.Lock()
	u.server = s
	u.mu.Unlock()
}

func (u *Usher) running() *server {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.server
}

// Addr returns the HOST:PORT that the server listens on, or "" when there is none.
func (u *Usher) Addr() string {
	if s := u.running(); s != nil {
		return s.addr
	}
	return ""
}

// PID returns the running server's process id.
func (u *Usher) PID() int { return u.running().cmd.Process.Pid }

// Stop asks the server to end, if it runs. It must exit 0 and leave no process behind.
func (u *Usher) Stop() {
	u.t.Helper()
	if state := u.end(syscall.SIGTERM); state != nil && !state.Success() {
		u.t.Errorf("usher serve ended with %v", state)
	}
}

// Kill is kill -9 on the server. No process may outlive it.
func (u *Usher) Kill() {
	u.t.Helper()
	u.end(os.Kill)
}

// Restart stops the server and starts it again with the same flags.
func (u *Usher) Restart() {
	u.t.Helper()
	flags := u.running().flags
	u.Stop()
	u.Serve(flags...)
}

func (u *Usher) end(signal os.Signal) *os.ProcessState {
	u.t.Helper()
	s := u.running()
	if s == nil {
		return nil
	}
	family := u.Processes()
	u.mu.Lock()
	u.server = nil
	u.mu.Unlock()

	_ = s.cmd.Process.Signal(signal) // it may have crashed, which its exit status shows
	select {
	case <-s.exited:
	case <-time.After(Patience):
		_ = s.cmd.Process.Signal(syscall.SIGQUIT) // prints where it is stuck
		<-s.exited
	}
	for _, p := range family {
		if !poll(Patience/4, func() bool { return !p.Alive() }) {
			u.t.Errorf("process %d outlived the server: %.200s", p.PID, p.Args)
		}
	}
	return s.cmd.ProcessState
}
