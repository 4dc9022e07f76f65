package control

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"usher/internal/secret"
)

const passphrase = " with spaces, a\nline break and a line end\r\n"

type target struct {
	unlocked atomic.Bool
	caughtUp atomic.Int32
}

func (f *target) Locked() bool { return !f.unlocked.Load() }

func (f *target) Unlock(given secret.Value) error {
	if !given.Equal(secret.New([]byte(passphrase))) {
		return errors.New("wrong passphrase")
	}
	f.unlocked.Store(true)
	return nil
}

func (f *target) CatchUp(context.Context) error { f.caughtUp.Add(1); return nil }

func TestSocket(t *testing.T) {
	for name, folder := range map[string]string{"short": "h", "long": strings.Repeat("long", 50)} {
		t.Run(name, func(t *testing.T) {
			ctx, home, f := t.Context(), filepath.Join(t.TempDir(), folder), &target{}
			if _, err := Ask(ctx, home); !errors.Is(err, ErrNoServer) || Sync(ctx, home) != nil {
				t.Fatalf("with no home: %v", err)
			}
			if err := os.Mkdir(home, 0o700); err != nil {
				t.Fatal(err)
			}
			killed, err := Listen(home, "", f)
			if err != nil {
				t.Fatal(err)
			}
			_ = killed.listener.Close() // leaves its file behind
			if _, err := Ask(ctx, home); !errors.Is(err, ErrNoServer) {
				t.Fatalf("after a kill: %v", err)
			}
			s, err := Listen(home, "http://127.0.0.1:1", f)
			if err != nil {
				t.Fatal(err)
			}
			defer s.Close()
			if info, err := os.Stat(filepath.Join(home, socketName)); err != nil || info.Mode().Perm() != 0o600 {
				t.Errorf("socket: %v, %v", info, err)
			}
			if _, err := Listen(home, "", f); !errors.Is(err, ErrRunning) {
				t.Errorf("a second server: %v", err)
			}
			if err := Sync(ctx, home); err != nil || f.caughtUp.Load() != 1 {
				t.Errorf("caught up %d times, %v", f.caughtUp.Load(), err)
			}
			if status, err := Unlock(ctx, home, secret.New([]byte("no"))); err == nil || !status.Locked {
				t.Errorf("wrong passphrase: %+v, %v", status, err)
			}
			want := Status{URL: "http://127.0.0.1:1", PID: os.Getpid()}
			if status, err := Unlock(ctx, home, secret.New([]byte(passphrase))); err != nil || status != want {
				t.Errorf("unlock: %+v, %v", status, err)
			}
		})
	}
}
