package scope

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Stage prepares files or folders from the agent's folder for a page in this
// context, and returns the paths to give Chromium. They are copies, kept until
// the context closes: Chromium reads a file long after it is chosen, and by then
// the agent could have put a link in its place.
func (c *Context) Stage(paths []string) ([]string, error) {
	staged := make([]string, len(paths))
	for i, path := range paths {
		err := c.Scope.Files.within(path, func(root *os.Root, name string) error {
			dir := filepath.Join(c.transitDir(), rand.Text())
			staged[i] = filepath.Join(dir, name)
			return fs.WalkDir(root.FS(), filepath.ToSlash(name), func(name string, entry fs.DirEntry, err error) error {
				if err != nil {
					return err
				}
				if entry.IsDir() {
					return os.MkdirAll(filepath.Join(dir, name), 0o700)
				}
				return c.stage(root, name, filepath.Join(dir, name))
			})
		})
		if err != nil {
			return nil, err
		}
	}
	return staged, nil
}

func (c *Context) stage(root *os.Root, name, to string) error {
	source, info, err := openRegular(root, name)
	if err != nil {
		return err
	}
	defer source.Close()
	if err := c.reserve(info.Size()); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, io.LimitReader(source, info.Size()))
	return errors.Join(err, file.Close(), os.Chtimes(to, info.ModTime(), info.ModTime()))
}

func (c *Context) reserve(size int64) error {
	s := c.Scope
	if err := s.Files.CheckSize(size); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	total := size
	for _, each := range s.contexts {
		total += each.staged
	}
	if limit := s.Files.limits.Folder; total > limit {
		return fmt.Errorf("%w: an agent's open contexts may hold %s of uploads; close one first", ErrTooLarge, inUnits(limit))
	}
	c.staged += size
	return nil
}
