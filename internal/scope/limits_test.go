package scope_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"usher/internal/cdp"
	"usher/internal/scope"
)

func bytesOf(n int) io.Reader { return strings.NewReader(strings.Repeat("x", n)) }

func TestUnfinishedWritesAreBounded(t *testing.T) {
	s, _ := newScope(t, scope.Limits{File: 1000, Folder: 1500})
	leftover := filepath.Join(s.Files.Dir, ".usher-partial-OLD")
	check(t, errors.Join(os.MkdirAll(s.Files.Dir, 0o700), os.WriteFile(leftover, nil, 0o600)))

	content, sender := io.Pipe()
	failed := make(chan error)
	go func() { _, err := s.Files.Put("slow", content); failed <- err }()
	for _, size := range []int{900, 1} { // the second write returns once the first is stored
		_, err := io.Copy(sender, bytesOf(size))
		check(t, err)
	}
	if _, err := s.Files.Put("second", bytesOf(900)); !errors.Is(err, scope.ErrTooLarge) {
		t.Errorf("a second file, with 901 bytes unfinished: %v", err)
	}
	sender.CloseWithError(io.ErrUnexpectedEOF)
	if <-failed == nil {
		t.Error("a file that broke off was stored")
	}
	_, err := s.Files.Put("second", bytesOf(900))
	check(t, err)

	if _, err := s.Files.Put("a/.usher-partial-mine", bytesOf(1)); err == nil {
		t.Error("a file was given a name that the folder does not count")
	}
	if _, err := os.Stat(leftover); err == nil {
		t.Error("what a killed server was writing is still there")
	}
}

func TestUnfinishedDownloadsAreBounded(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/zip")
		w.Header().Set("Content-Disposition", "attachment")
		_, _ = io.Copy(w, bytesOf(90_000))
		if r.URL.Path == "/stalls" {
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		}
	}))
	t.Cleanup(server.Close)
	s, ctx := newScope(t, scope.Limits{File: 100_000, Folder: 150_000}, server.URL)
	ended := make(chan error, 3)
	s.Watch(func(e scope.Event) {
		if e.Kind == scope.DownloadEnded {
			ended <- e.Download.Err
		}
	})
	download := func(paths ...string) (*scope.Context, error) {
		c, err := s.NewContext(ctx)
		check(t, err)
		for _, path := range paths {
			tab, err := c.NewTab(ctx)
			check(t, err)
			tab.Session().Start("Page.navigate", cdp.Params{"url": server.URL + path})
		}
		select {
		case err = <-ended:
		case <-time.After(30 * time.Second):
			t.Fatal("no download ended")
		}
		return c, err
	}
	c, err := download("/stalls", "/stalls")
	if !errors.Is(err, scope.ErrTooLarge) {
		t.Errorf("one of two stalled downloads ended with %v", err)
	}
	c.Close()
	for _, err = download("/whole"); err != nil && !errors.Is(err, scope.ErrTooLarge); { // the other stalled one may end first
		err = <-ended
	}
	check(t, err)
}

func TestStagedUploadsAreFreed(t *testing.T) {
	s, ctx := newScope(t, scope.Limits{File: 1000, Folder: 2500})
	_, err := s.Files.Put("a", bytesOf(1000))
	check(t, err)
	c, err := s.Default(ctx)
	check(t, err)
	tab, err := c.NewTab(ctx)
	check(t, err)
	exists := func(path string) bool { _, err := os.Stat(path); return err == nil }

	var copies []string
	for range 3 {
		staged, err := c.Stage([]string{"a"})
		check(t, err)
		copies = append(copies, staged...)
	}
	if exists(copies[0]) || !exists(copies[1]) || !exists(copies[2]) {
		t.Error("the oldest copy, and only that, should have made room")
	}
	if _, err := c.Stage([]string{"a", "a", "a"}); !errors.Is(err, scope.ErrTooLarge) {
		t.Errorf("one upload beyond the limit: %v", err)
	}
	if _, err := c.Stage([]string{"a", "missing"}); err == nil || !exists(copies[1]) {
		t.Errorf("an upload that fails (%v) should cost no earlier one its place", err)
	}

	check(t, tab.Close(ctx))
	for tick := time.Tick(10 * time.Millisecond); exists(copies[2]); {
		select {
		case <-tick:
		case <-ctx.Done():
			t.Fatal("a copy outlives the context's last tab")
		}
	}
}
