package browser

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// ErrNotFound means that no Chromium is installed where usher looks.
var ErrNotFound = errors.New("no Chromium found: install it (apt-get install chromium, or Google Chrome), or set USHER_CHROME to its path")

// Find returns the browser to run: USHER_CHROME, or the first one on PATH or in
// the usual places.
func Find() (string, error) {
	if named := os.Getenv("USHER_CHROME"); named != "" {
		path, err := exec.LookPath(named)
		if err != nil {
			return "", fmt.Errorf("USHER_CHROME is %q, which is not a program: set it to Chromium's path, or unset it", named)
		}
		return path, nil
	}
	candidates := []string{
		"chromium", "google-chrome-stable", "google-chrome", "chromium-browser",
		"/usr/bin/chromium", "/opt/google/chrome/chrome", "/snap/bin/chromium",
	}
	home, _ := os.UserHomeDir() // without one, only the shared folder is searched
	for _, apps := range []string{"/Applications", filepath.Join("/", home, "Applications")} {
		for _, name := range []string{"Chromium", "Google Chrome"} {
			candidates = append(candidates, filepath.Join(apps, name+".app", "Contents", "MacOS", name))
		}
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", ErrNotFound
}
