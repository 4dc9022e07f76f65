package browser

import (
	"encoding/pem"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"usher/internal/cdp"
)

func TestFindNamesTheFix(t *testing.T) {
	t.Setenv("USHER_CHROME", filepath.Join(t.TempDir(), "absent"))
	if _, err := Find(); err == nil || !strings.Contains(err.Error(), "USHER_CHROME") {
		t.Fatal(err)
	}
}

func TestAProgramThatIsNoBrowserFailsInOneLine(t *testing.T) {
	t.Setenv("USHER_CHROME", "false")
	if _, err := Launch(t.Context(), Options{}); err == nil || strings.Contains(err.Error(), "\n") || !strings.Contains(err.Error(), "USHER_CHROME") {
		t.Fatal(err)
	}
}

func TestEnvironmentIsScrubbed(t *testing.T) {
	t.Setenv("USHER_PASSPHRASE_FILE", "/somewhere")
	t.Setenv("HTTPS_PROXY", "http://proxy.invalid")
	env := strings.Join(Options{}.environment("/p"), "\n")
	if strings.Contains(env, "USHER") || strings.Contains(env, "PROXY") || !strings.Contains(env, "PATH=") {
		t.Fatal(env)
	}
}

func TestKeeperRestartsAfterACrashAndStopsWhenIdle(t *testing.T) {
	temp := shortTempDir(t)
	abandoned := filepath.Join(temp, profilePrefix+"abandoned", "Default")
	if err := os.MkdirAll(abandoned, 0o700); err != nil {
		t.Fatal(err)
	}
	k := NewKeeper(Options{}, time.Millisecond)
	first, release, err := k.Hold(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if same, releaseSame, _ := k.Hold(t.Context()); same != first {
		t.Error("a second hold started a second browser")
	} else {
		releaseSame()
	}
	if err := first.cmd.Process.Signal(syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	<-first.Done()
	if _, ok := errors.AsType[*cdp.Error](first.Root.Call(t.Context(), "Browser.getVersion", nil, nil)); !ok {
		t.Error("a call on a crashed browser did not fail")
	}
	release()

	second, release, err := k.Hold(t.Context())
	if err != nil || second == first {
		t.Fatal("no new browser:", err)
	}
	release()
	<-second.exited
	k.Close()
	if left, _ := os.ReadDir(temp); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
	if _, _, err := k.Hold(t.Context()); !errors.Is(err, ErrClosed) {
		t.Error(err)
	}
}

// shortTempDir becomes TMPDIR. A test's own would be too long for Chromium's socket.
func shortTempDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "b")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	t.Setenv("TMPDIR", dir)
	return dir
}

// tunnelTo is a proxy that sends every CONNECT to one address.
func tunnelTo(t *testing.T, addr string) string {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		far, err := net.Dial("tcp", addr)
		if err != nil {
			return
		}
		defer far.Close()
		near, _, _ := http.NewResponseController(w).Hijack()
		defer near.Close()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(far, near) }()
		_, _ = io.Copy(near, far)
	}))
	t.Cleanup(proxy.Close)
	return proxy.Listener.Addr().String()
}

func TestAnAnchorIsTrustedForItsOwnHostsAlone(t *testing.T) {
	// Its certificate is its own authority, and names both example.com and 127.0.0.1.
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") }))
	defer server.Close()
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	proxy := tunnelTo(t, server.Listener.Addr().String())
	for name, c := range map[string]struct {
		anchors []Anchor
		trusted bool
	}{
		"none":         {},
		"another host": {anchors: []Anchor{{ca, []string{"other.test"}}}},
		"its host":     {[]Anchor{{ca, []string{"example.com"}}}, true},
	} {
		b, err := Launch(t.Context(), Options{Anchors: c.anchors})
		if err != nil {
			t.Fatal(err)
		}
		context, _ := b.NewContext(t.Context(), proxy)
		id, _ := context.NewTab(t.Context())
		tab, _ := b.Root.Attach(t.Context(), id)
		var loaded struct {
			Error string `json:"errorText"`
		}
		err = tab.Call(t.Context(), "Page.navigate", cdp.Params{"url": "https://example.com/"}, &loaded)
		if err != nil || c.trusted != (loaded.Error == "") || !c.trusted && !strings.Contains(loaded.Error, "ERR_CERT") {
			t.Errorf("%s: %v %s", name, err, loaded.Error)
		}
		b.Close()
	}
}
