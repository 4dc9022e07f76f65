// Package disk has scratch folders that no kill leaves behind for good, and
// tells when a failure is down to a full disk.
package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Scratch is a folder for this user alone. It is locked while its maker lives.
type Scratch struct {
	Dir  string
	lock *os.File
}

var errTaken = errors.New("another process has the folder")

// NewScratch makes a folder in parent. It first removes those with the same prefix
// that a killed process left, so the prefix must be one that only usher uses.
func NewScratch(parent, prefix string) (*Scratch, error) {
	entries, _ := os.ReadDir(parent) // one that cannot be listed may still be written to
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			if abandoned, err := take(filepath.Join(parent, entry.Name())); err == nil {
				abandoned.Remove()
			}
		}
	}
	for {
		dir, err := os.MkdirTemp(parent, prefix)
		if err != nil {
			return nil, err
		}
		switch s, err := take(dir); {
		case err == nil:
			return s, nil
		// Until it is locked, another process may take it for abandoned.
		case !errors.Is(err, errTaken) && !errors.Is(err, fs.ErrNotExist):
			return &Scratch{Dir: dir}, nil // where nothing can be locked, nothing is cleared away
		}
	}
}

func take(dir string) (*Scratch, error) {
	f, err := lock(dir)
	if err != nil {
		return nil, err
	}
	if _, err := os.Lstat(dir); err != nil { // its last holder removed it
		return nil, errors.Join(err, f.Close())
	}
	return &Scratch{dir, f}, nil
}

// Remove deletes the folder with all that it holds.
func (s *Scratch) Remove() {
	_ = os.RemoveAll(s.Dir) // what is left goes when the next is made
	if s.lock != nil {
		_ = s.lock.Close()
	}
}
