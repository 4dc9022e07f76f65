// Package harness runs the real usher binary the way its users do.
//
//	u := harness.New(t)
//	u.AddSite("app", site.LoginURL, fixture.User, fixture.Password)
//	bot := u.AddAgent("bot", "app")
//	u.Serve()
//	got := bot.Fill("app")
//	u.AssertHidden(fixture.Password)
//
// Everything is removed when the test ends, and the test fails if a process
// outlives the server. Subtests that share a server call With, so that a failure
// lands on the right one. The sites to sign in to are in package fixture.
package harness

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// Passphrase unlocks every test vault.
const Passphrase = "a passphrase for tests only"

// Patience bounds every wait. It is generous because machines are often loaded.
const Patience = 2 * time.Minute

// Usher is one installation: a home, and at most one server.
type Usher struct {
	*installation
	t testing.TB
}

type installation struct {
	// Home is USHER_HOME.
	Home string
	// Temp is the TMPDIR of every command, and so holds the browsers' profiles.
	Temp string
	// URL leads to the server through a relay that records what it sends. It stays
	// the same across restarts. Addr is the server's own address.
	URL string
	// Env is added to the environment of later commands and servers, and overrides it.
	Env []string

	dir    string
	tap    *tap
	output record // of commands and servers

	mu     sync.Mutex
	server *server
}

// New returns an installation with an empty vault and no server.
func New(t testing.TB) *Usher {
	t.Helper()
	u := Bare(t)
	u.createVault()
	return u
}

// Bare returns an installation in which "usher init" has not run.
func Bare(t testing.TB) *Usher {
	t.Helper()
	Binary(t)
	// t.TempDir is too long a path for the Unix sockets that are made below it.
	dir, err := os.MkdirTemp("", "ut")
	check(t, err)
	u := &Usher{t: t, installation: &installation{dir: dir, Home: filepath.Join(dir, "home"), Temp: filepath.Join(dir, "tmp")}}
	check(t, os.Mkdir(u.Temp, 0o700))
	u.Env = []string{"USHER_HOME=" + u.Home, "TMPDIR=" + u.Temp, "USHER_PASSPHRASE_FILE=" + u.File("passphrase", Passphrase+"\n")}
	u.tap = newTap(t, u.Addr)
	u.URL = "http://" + u.tap.listener.Addr().String()
	t.Cleanup(func() {
		u.Stop()
		u.tap.close()
		// A server that was killed has no exit status to say so.
		if _, report, found := strings.Cut(u.Logs(), "WARNING: DATA RACE"); found {
			t.Errorf("usher has a data race:%.8000s", report)
		}
		if t.Failed() {
			t.Logf("usher's output ends:\n%s", tail(u.Logs()))
		}
		check(t, os.RemoveAll(dir))
	})
	return u
}

// With returns the same installation, reporting to a subtest.
func (u *Usher) With(t testing.TB) *Usher { return &Usher{u.installation, t} }

// File writes a file outside Home and Temp, and returns its path.
func (u *Usher) File(name, content string) string {
	u.t.Helper()
	dir, err := os.MkdirTemp(u.dir, "file")
	check(u.t, err)
	path := filepath.Join(dir, name)
	check(u.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// Output is what a finished command left.
type Output struct {
	Stdout, Stderr string
	Code           int
}

// Command returns a usher command that has not started, for tests that need its pipes.
func (u *Usher) Command(ctx context.Context, args ...string) *exec.Cmd {
	u.t.Helper()
	cmd := exec.CommandContext(ctx, Binary(u.t), args...)
	cmd.Env = append(environment(), u.Env...)
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

// Try runs a usher command, which may fail.
func (u *Usher) Try(stdin string, args ...string) Output {
	u.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	cmd := u.Command(ctx, args...)
	cmd.Stdin = strings.NewReader(stdin)
	out := capture(u.t, cmd)
	// Stdout is left out: it holds the tokens that "agent add" prints on purpose.
	u.output.add([]byte(out.Stderr))
	return out
}

// Run runs a usher command that must succeed, and returns its stdout.
func (u *Usher) Run(args ...string) string {
	u.t.Helper()
	return u.RunWith("", args...)
}

// RunWith is Run with text on stdin.
func (u *Usher) RunWith(stdin string, args ...string) string {
	u.t.Helper()
	out := u.Try(stdin, args...)
	if out.Code != 0 {
		u.t.Fatalf("usher %s: exit %d\n%s%s", strings.Join(args, " "), out.Code, out.Stdout, out.Stderr)
	}
	return out.Stdout
}

// JSON runs a usher command with --json, and decodes what it prints.
func (u *Usher) JSON(into any, args ...string) {
	u.t.Helper()
	decode(u.t, []byte(u.Run(append(args, "--json")...)), into)
}

// AddSite runs "usher site add", with any further flags.
func (u *Usher) AddSite(id, loginURL, username, password string, flags ...string) {
	u.t.Helper()
	args := []string{"site", "add", id, "--url", loginURL}
	if username != "" {
		args = append(args, "--username", username)
	}
	u.RunWith(password+"\n", append(args, flags...)...)
}

// Apply runs "usher site apply" on a site file's text.
func (u *Usher) Apply(yaml string) {
	u.t.Helper()
	u.Run("site", "apply", u.File("sites.yaml", yaml))
}

// SetSecret runs "usher secret set".
func (u *Usher) SetSecret(id, slot, value string) {
	u.t.Helper()
	u.RunWith(value+"\n", "secret", "set", id, slot)
}

// Logs returns what every server printed, and what commands printed on stderr.
func (u *Usher) Logs() string { return string(u.output.bytes()) }

// environment is the test's own, less the developer's settings for their real usher.
func environment() []string {
	var env []string
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if !strings.HasPrefix(name, "USHER_") || name == "USHER_CHROME" || name == "USHER_NO_SANDBOX" {
			env = append(env, entry)
		}
	}
	return env
}

func capture(t testing.TB, cmd *exec.Cmd) Output {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		check(t, err)
	}
	return Output{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Eventually waits for something that has no event to wait on.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	if !poll(Patience, done) {
		t.Fatalf("gave up waiting for %s", what)
	}
}

func poll(limit time.Duration, done func() bool) bool {
	for deadline := time.Now().Add(limit); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func decode(t testing.TB, data []byte, into any) {
	t.Helper()
	if err := json.Unmarshal(data, into); err != nil {
		t.Fatalf("%v in:\n%s", err, tail(string(data)))
	}
}

func tail(text string) string { return text[max(0, len(text)-6000):] }
