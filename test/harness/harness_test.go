package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// witness collects the errors that would fail a test.
type witness struct {
	testing.TB
	errors string
}

func (w *witness) Errorf(format string, args ...any) { w.errors += fmt.Sprintf(format, args...) + "\n" }

// Every other test expects AssertHidden to stay silent, so this one makes it speak.
func TestAssertHiddenLooksEverywhere(t *testing.T) {
	u := New(t)
	u.Env = append(u.Env, "PLANTED=in-the-environment")
	u.AddSite("app", "https://app.invalid/in-an-answer", "ada", "never-shown-anywhere")
	bot := u.AddAgent("bot", "app")
	u.Serve()
	bot.Call("list_sites", nil)
	check(t, os.WriteFile(filepath.Join(u.Home, "stray"), []byte("in-the-home"), 0o600))
	check(t, os.WriteFile(filepath.Join(u.Temp, "stray"), []byte("in-a-profile"), 0o600))

	planted := map[string]string{
		"app.invalid":     "what agents received",
		"usher listening": "the logs",
		"in-the-home":     u.Home,
		"in-a-profile":    u.Temp,
	}
	if runtime.GOOS == "linux" {
		planted["--listen 127.0.0.1:0"] = "the arguments or environment"
		// The server is not dumpable, so only root can read its environment.
		if os.Geteuid() == 0 {
			planted["in-the-environment"] = "the arguments or environment"
		}
	}
	for text, place := range planted {
		w := &witness{TB: t}
		u.With(w).AssertHidden(text)
		if !strings.Contains(w.errors, "is in "+place) {
			t.Errorf("%q was not found in %s: %q", text, place, w.errors)
		}
	}
	u.AssertHidden("never-shown-anywhere")
}
