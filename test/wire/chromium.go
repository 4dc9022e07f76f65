package wire

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"usher/internal/browser"
	"usher/test/harness"
)

// Chromium starts a browser as usher would, but with no gate, and returns it
// with the HOST:PORT and path of its own WebSocket.
func Chromium(t testing.TB) (b *browser.Browser, addr, path string) {
	t.Helper()
	profile := t.TempDir()
	b, err := browser.Launch(t.Context(), browser.Options{Flags: []string{"--remote-debugging-port=0", "--user-data-dir=" + profile}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Close)
	var port string
	harness.Eventually(t, "Chromium's port", func() bool {
		text, _ := os.ReadFile(filepath.Join(profile, "DevToolsActivePort"))
		port, path, _ = strings.Cut(string(text), "\n")
		return path != ""
	})
	return b, "127.0.0.1:" + port, path
}
