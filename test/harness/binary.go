package harness

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/lockedfile"

	"usher/internal/browser"
)

// Root returns the repository's top folder.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := findRoot()
	check(t, err)
	return dir
}

var findRoot = sync.OnceValues(func() (string, error) {
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		// A nested module has a go.mod too, but no command.
		if _, err := os.Stat(filepath.Join(dir, "cmd", "usher")); err == nil {
			return dir, nil
		}
	}
	return "", errors.New("tests must run inside the repository")
})

// Binary returns the path of usher, built from the working tree. Test packages
// share it, and all but the first find it up to date.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	check(t, err)
	return path
}

// raced is set when the tests have the race detector. The binary then gets it too.
var raced bool

var build = sync.OnceValues(func() (string, error) {
	root, err := findRoot()
	if err != nil {
		return "", err
	}
	// Listing the sources makes "go test" drop a cached result when they change.
	for _, dir := range []string{"cmd", "internal", "web", "test"} {
		if err := filepath.WalkDir(filepath.Join(root, dir), func(string, fs.DirEntry, error) error { return nil }); err != nil {
			return "", err
		}
	}
	dir := filepath.Join(root, "bin", "test")
	if raced {
		dir = filepath.Join(dir, "race")
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	unlock, err := lockedfile.MutexAt(filepath.Join(dir, "lock")).Lock()
	if err != nil {
		return "", err
	}
	defer unlock()
	path := filepath.Join(dir, "usher")
	cmd := exec.Command("go", "build", fmt.Sprint("-race=", raced), "-o", path, "./cmd/usher")
	cmd.Dir = root
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building usher: %w\n%s", err, out)
	}
	return path, nil
})

// Chrome returns the browser that usher would use, and fails the test without one.
func Chrome(t testing.TB) string {
	t.Helper()
	path, err := browser.Find()
	check(t, err)
	return path
}
