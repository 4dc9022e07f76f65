package gate

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// maxTempCopies is how many bytes of one agent's copies stay in the temp directory.
const maxTempCopies = 10 << 30

// tempCopies puts downloads where Playwright and rod read them: in a folder of
// the client's choosing under the temp directory. A copy is a new file with a
// random name, so it replaces nothing and is mistaken for nothing.
type tempCopies struct {
	home  string // usher's own folder, which may be under the temp directory too
	limit int64

	mu      sync.Mutex
	byAgent map[string][]tempCopy // oldest first
}

type tempCopy struct {
	name string
	size int64
}

func (t *tempCopies) add(agentID, dir, guid string, content io.Reader) error {
	within, ok := below(os.TempDir(), dir)
	if _, ushers := below(t.home, dir); !ok || ushers {
		return errors.New("the client's download folder is not under the temp directory, or is usher's own")
	}
	root, err := os.OpenRoot(os.TempDir())
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll(within, 0o700); err != nil {
		return err
	}
	made := tempCopy{name: filepath.Join(within, guid)}
	file, err := root.OpenFile(made.name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	made.size, err = io.Copy(file, content)
	for _, old := range t.keep(agentID, made) {
		_ = root.Remove(old.name) // its client has usually removed it
	}
	return errors.Join(err, file.Close())
}

// keep notes a copy, and returns the oldest ones for which there is no more room.
func (t *tempCopies) keep(agentID string, made tempCopy) (excess []tempCopy) {
	t.mu.Lock()
	defer t.mu.Unlock()
	all := append(t.byAgent[agentID], made)
	room := t.limit
	for i := len(all) - 1; i >= 0 && excess == nil; i-- {
		// Each counts for a little, so that the list is bounded too.
		if room -= max(all[i].size, t.limit/10_000); room < 0 {
			excess, all = all[:i+1], all[i+1:]
		}
	}
	t.byAgent[agentID] = all
	return excess
}

// below reports whether a path is within top once links are followed, and its name there.
func below(top, path string) (name string, ok bool) {
	name, err := filepath.Rel(resolve(top), resolve(path))
	return name, err == nil && filepath.IsLocal(name)
}

// resolve follows the links in as much of a path as exists.
func resolve(path string) string {
	path = filepath.Clean(path)
	resolved, err := filepath.EvalSymlinks(path)
	if parent := filepath.Dir(path); errors.Is(err, fs.ErrNotExist) && parent != path {
		return filepath.Join(resolve(parent), filepath.Base(path))
	}
	return resolved
}
