package scope

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

// mostUploads bounds the list of an agent's uploads, however small they are.
const mostUploads = 10_000

// upload is the copies that one call of Stage made.
type upload struct {
	context *Context
	dir     string
	size    int64
}

// Stage prepares files or folders from the agent's folder for a page in this
// context, and returns the paths to give Chromium. They are copies: Chromium reads
// a file long after it is chosen, and by then the agent could have put a link in
// its place. A page can pass a file to another tab, so they last until the context
// has none, or until newer ones need the room.
func (c *Context) Stage(paths []string) ([]string, error) {
	staged := make([]string, len(paths))
	if len(paths) == 0 {
		return staged, nil
	}
	s := c.Scope
	s.staging.Lock()
	defer s.staging.Unlock()
	u := &upload{context: c, dir: filepath.Join(c.transitDir(), rand.Text())}
	for i, path := range paths {
		err := s.Files.within(path, func(root *os.Root, name string) error {
			dir := filepath.Join(u.dir, strconv.Itoa(i))
			staged[i] = filepath.Join(dir, name)
			return u.copyTree(root, name, dir)
		})
		if err != nil {
			_ = os.RemoveAll(u.dir) // or when the context closes
			return nil, err
		}
	}
	s.uploads = append(s.uploads, u)
	size, count := int64(0), len(s.uploads)
	for _, each := range s.uploads {
		size += each.size
	}
	s.freeUploads(func(oldest *upload) bool {
		excess := size > s.Files.limits.Folder || count > mostUploads
		size, count = size-oldest.size, count-1
		return excess
	})
	return staged, nil
}

func (u *upload) copyTree(root *os.Root, top, dir string) error {
	return fs.WalkDir(root.FS(), filepath.ToSlash(top), func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() {
			return os.MkdirAll(filepath.Join(dir, name), 0o700)
		}
		return u.copyFile(root, name, filepath.Join(dir, name))
	})
}

func (u *upload) copyFile(root *os.Root, name, to string) error {
	source, info, err := openRegular(root, name)
	if err != nil {
		return err
	}
	defer source.Close()
	folder := u.context.Scope.Files
	if u.size += info.Size(); u.size > folder.limits.Folder {
		return fmt.Errorf("%w: the files of one upload may have %s", ErrTooLarge, inUnits(folder.limits.Folder))
	}
	if err := folder.CheckSize(info.Size()); err != nil {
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

// freeUploads removes those that match, asking of the oldest first. The caller holds staging.
func (s *Scope) freeUploads(match func(*upload) bool) {
	s.uploads = slices.DeleteFunc(s.uploads, func(u *upload) bool {
		free := match(u)
		if free {
			_ = os.RemoveAll(u.dir) // or when the context closes
		}
		return free
	})
}

// freeUnreadable removes the context's uploads if it has no tab that could read them.
func (c *Context) freeUnreadable() {
	c.Scope.staging.Lock()
	defer c.Scope.staging.Unlock()
	if len(c.Tabs()) == 0 {
		c.Scope.freeUploads(func(u *upload) bool { return u.context == c })
	}
}
