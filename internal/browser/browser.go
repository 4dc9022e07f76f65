// Package browser is Chromium's life: finding it, starting it over a pipe,
// keeping it while it is needed, and its contexts. Most callers want a Keeper.
// What happens inside a tab belongs to package page.
package browser

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"time"

	"usher/internal/cdp"
	"usher/internal/disk"
)

const (
	startLimit = 60 * time.Second
	exitLimit  = 3 * time.Second
)

// Options say how to start Chromium. The zero value is headless.
type Options struct {
	Headed bool
	// BindCookies keeps a cookie to the scheme and port that set it, so that
	// another server on the same host is not sent it.
	BindCookies bool
	// Lean gives up what only a client with tabs of its own would miss, for speed.
	Lean    bool
	Anchors []Anchor
	Flags   []string
}

// Browser is one running Chromium.
type Browser struct {
	Conn      *cdp.Conn
	Root      *cdp.Session
	Product   string
	UserAgent string

	fullScreen bool

	cmd    *exec.Cmd
	exited chan struct{}
}

// Launch starts Chromium with a new profile. It runs until Close or usher's end.
func Launch(ctx context.Context, o Options) (*Browser, error) {
	path, err := Find()
	if err != nil {
		return nil, err
	}
	profile, err := newProfile(o.Anchors)
	if err != nil {
		return nil, fmt.Errorf("making Chromium's profile: %w", err)
	}
	var complaints lastWords
	cmd := exec.Command(path, o.flags(profile.Dir)...) //nolint:gosec,noctx // The owner's browser, which outlives ctx.
	cmd.Env, cmd.Stderr, cmd.WaitDelay = o.environment(profile.Dir), &complaints, time.Second
	b := &Browser{fullScreen: o.fullScreen(), cmd: cmd, exited: make(chan struct{})}
	started := make(chan error)
	go b.run(profile, started)
	if err := <-started; err != nil {
		return nil, fmt.Errorf("starting %s: %w", path, err)
	}

	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	var version struct {
		Product   string `json:"product"`
		UserAgent string `json:"userAgent"`
	}
	if err := b.Root.Call(ctx, "Browser.getVersion", nil, &version); err != nil {
		b.Close()
		if ctx.Err() != nil {
			return nil, fmt.Errorf("%s did not answer: %w", path, err)
		}
		return nil, fmt.Errorf("%s did not start: %w", path, complaints.explain())
	}
	// No flag stops the crash handler, but without its folder it writes no dump of a page's memory.
	_ = os.RemoveAll(crashDir(profile.Dir))
	b.Product, b.UserAgent = version.Product, version.UserAgent
	return b, nil
}

// run owns the process. Linux sends the parent-death signal when the thread
// that forked ends, so this goroutine keeps its thread until Chromium is reaped.
func (b *Browser) run(profile *disk.Scratch, started chan<- error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	pipe, err := start(b.cmd)
	if err != nil {
		profile.Remove()
		started <- err
		return
	}
	b.Conn = cdp.NewConn(pipe)
	b.Root = b.Conn.Root()
	started <- nil

	_ = b.cmd.Wait() // a crash and a clean exit are cleared up alike
	killGroup(b.cmd.Process)
	_ = b.Conn.Close()
	profile.Remove()
	close(b.exited)
}

// Done is closed when the browser has crashed or been closed.
func (b *Browser) Done() <-chan struct{} { return b.Conn.Done() }

// PID is the browser's main process.
func (b *Browser) PID() int { return b.cmd.Process.Pid }

// Close stops the browser and returns when it and its profile are gone.
func (b *Browser) Close() {
	_ = b.Conn.Close()
	select {
	case <-b.exited:
	case <-time.After(exitLimit):
		killGroup(b.cmd.Process)
		<-b.exited
	}
}

// lastWords keeps the start of Chromium's stderr, only to explain a failed
// launch. Later lines may quote pages, so none is ever logged.
type lastWords struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (w *lastWords) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.text.Len() < 8<<10 {
		w.text.Write(p)
	}
	return len(p), nil
}

func (w *lastWords) explain() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	text := strings.TrimSpace(w.text.String())
	switch {
	case strings.Contains(text, "sandbox"):
		return errors.New("its sandbox is unavailable: install chromium-sandbox or allow user namespaces, or set USHER_NO_SANDBOX=1")
	case strings.Contains(text, "$DISPLAY"):
		return errors.New("there is no display: leave out --headed, or set DISPLAY")
	case text == "":
		return errors.New("it exited without a word: set USHER_CHROME to a Chromium or Google Chrome")
	}
	return fmt.Errorf("it said %.200q: set USHER_CHROME to a working Chromium", text[strings.LastIndexByte(text, '\n')+1:])
}
