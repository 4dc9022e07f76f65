//go:build unix

package cli

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/term"

	"usher/internal/secret"
	"usher/internal/vault"
)

// converse runs usher on a terminal, waits for each prompt and types its answer. It returns all that the terminal showed.
func converse(t *testing.T, home, stdin, args string, wantCode int, dialogue ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "usher", strings.Fields(args)...)
	cmd.Env = append(os.Environ(), "USHER_HOME="+home, "USHER_PASSPHRASE_FILE=")
	screen, tty, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer screen.Close()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = tty, tty, tty
	if stdin != "" {
		cmd.Stdin = strings.NewReader(stdin)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true, Ctty: 2}
	before, _ := term.GetState(int(screen.Fd()))
	if err := errors.Join(cmd.Start(), tty.Close()); err != nil {
		t.Fatal(err)
	}
	var shown []byte
	buf := make([]byte, 1024)
	for from := 0; ; {
		n, err := screen.Read(buf)
		shown = append(shown, buf[:n]...)
		if len(dialogue) > 0 && bytes.Contains(shown[from:], []byte(dialogue[0])) {
			_, _ = screen.WriteString(dialogue[1])
			from, dialogue = len(shown), dialogue[2:]
		}
		if err != nil {
			break
		}
	}
	_ = cmd.Wait()
	if len(dialogue) > 0 || cmd.ProcessState.ExitCode() != wantCode {
		t.Fatalf("%v, still waiting for %q:\n%s", cmd.ProcessState, dialogue, shown)
	}
	if after, err := term.GetState(int(screen.Fd())); err == nil && *after != *before {
		t.Error("the terminal was not put back")
	}
	return string(shown)
}

func storedPassword(t *testing.T, home, id string) secret.Value {
	t.Helper()
	v, err := vault.Open(t.Context(), home)
	if err != nil {
		t.Fatal(err)
	}
	defer v.Close()
	if err := v.Unlock(secret.New([]byte(testPassphrase))); err != nil {
		t.Fatal(err)
	}
	e, err := v.Site(v.DB, v.Person(), id)
	if e == nil {
		t.Fatal(err)
	}
	password, _ := v.Secret(v.DB, e, "password")
	return password
}

func TestPromptsHideWhatIsTyped(t *testing.T) {
	home := filepath.Join(t.TempDir(), "home")
	const add, typed = "site add forge --json --url https://git.example.invalid/", testPassphrase + "\r"
	converse(t, home, "", add, 1, "Create one?", "n\r")
	converse(t, home, "", "init", 1, "Choose", typed, "again", "a slip\r")
	if !vault.Absent(home) {
		t.Fatal("a vault was made")
	}

	shown := converse(t, home, "", add, 0,
		"Create one?", "yes\r", "Choose", typed, "again", typed, "Password for forge", "oops\x15 hunteré\x7f2\t \r")
	if !strings.Contains(shown, "yes") || strings.Contains(shown, "sesame") || strings.Contains(shown, "hunter") {
		t.Errorf("the terminal showed:\n%s", shown)
	}
	if !storedPassword(t, home, "forge").Equal(secret.New([]byte(" hunter2\t "))) {
		t.Error("the password is not what was typed")
	}
}

func TestThePassphraseIsAskedForBesideAPipe(t *testing.T) {
	home := t.TempDir()
	if err := cheapVault(home); err != nil {
		t.Fatal(err)
	}
	converse(t, home, "piped\n", "site add forge --url https://git.example.invalid/", 0, "Vault passphrase", testPassphrase+"\r")
	converse(t, home, "", "secret set forge password", 1, "Vault passphrase", testPassphrase+"\r", "New password", "half\x03")
	if !storedPassword(t, home, "forge").Equal(secret.New([]byte("piped"))) {
		t.Error("the password is not what was piped")
	}
}
