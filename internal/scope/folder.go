package scope

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

// Why a file cannot be used.
var (
	ErrOutside  = errors.New("is not in this agent's folder")
	ErrTooLarge = errors.New("too large")
)

// partialPrefix begins the name of a file that is still being written.
const partialPrefix = ".usher-partial-"

// Folder is the one place on this machine whose files an agent can read and
// write through usher. Its methods take a name within it, or an absolute path
// below Dir. No path or symbolic link leads out.
type Folder struct {
	Dir string

	limits  Limits
	writing sync.Mutex // makes counting the folder and adding to it one step
	swept   sync.Once

	counting sync.Mutex
	arriving int64 // bytes, of all arrivals
}

// File describes one file in a Folder.
type File struct {
	Name string `json:"name"`
	Path string `json:"path"`
	Size int64  `json:"size"`
}

// Name returns a path's name within the folder, which is "." for the folder itself.
func (f *Folder) Name(path string) (string, error) {
	name := path
	if filepath.IsAbs(path) {
		name, _ = filepath.Rel(f.Dir, path) // empty, and so not local, when it fails
	}
	if !filepath.IsLocal(name) {
		return "", fmt.Errorf("%.200q %w, %s: put it there, or send it with PUT /v1/files/NAME", path, ErrOutside, f.Dir)
	}
	return filepath.Clean(name), nil
}

// within runs use with the folder open, making it if need be.
func (f *Folder) within(path string, use func(root *os.Root, name string) error) error {
	name, err := f.Name(path)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(f.Dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(f.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return use(root, name)
}

// Open opens a regular file for reading.
func (f *Folder) Open(path string) (file *os.File, err error) {
	err = f.within(path, func(root *os.Root, name string) error {
		file, _, err = openRegular(root, name)
		return err
	})
	return file, err
}

func openRegular(root *os.Root, name string) (*os.File, fs.FileInfo, error) {
	// Without O_NONBLOCK, opening a named pipe would wait for ever.
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%.200q is not a regular file", name)
	}
	if err != nil {
		_ = file.Close()
		return nil, nil, err
	}
	return file, info, nil
}

// List returns every regular file, in order of name.
func (f *Folder) List() (files []File, err error) {
	err = f.within(".", func(root *os.Root, _ string) error {
		return fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() || strings.HasPrefix(entry.Name(), partialPrefix) {
				return err
			}
			if info, err := entry.Info(); err == nil {
				files = append(files, File{name, filepath.Join(f.Dir, name), info.Size()})
			}
			return nil
		})
	})
	return files, err
}

// Remove deletes a file or an empty folder.
func (f *Folder) Remove(path string) error {
	return f.within(path, func(root *os.Root, name string) error { return root.Remove(name) })
}

// Put writes a file, replacing one of that name, and returns its absolute path.
// The file appears whole or not at all.
func (f *Folder) Put(path string, content io.Reader) (string, error) {
	return f.write(&arrival{folder: f}, path, content, func(_ *os.Root, name string) string { return name })
}

// Save is Put for a name that a page chose: it keeps only the last element, and
// numbers it if it is taken.
func (f *Folder) Save(suggested string, content io.Reader) (string, error) {
	return f.save(&arrival{folder: f}, suggested, content)
}

func (f *Folder) save(a *arrival, suggested string, content io.Reader) (string, error) {
	name := filepath.Base(suggested)
	if name == "." || !filepath.IsLocal(name) {
		name = "download"
	}
	// File systems take 255 bytes. The end has the extension, so the start goes.
	name = strings.ToValidUTF8(name[max(0, len(name)-240):], "")
	return f.write(a, name, content, unusedName)
}

func unusedName(root *os.Root, name string) string {
	extension := filepath.Ext(name)
	stem := strings.TrimSuffix(name, extension)
	for n := 2; ; n++ {
		if _, err := root.Lstat(name); err != nil {
			return name
		}
		name = fmt.Sprintf("%s-%d%s", stem, n, extension)
	}
}

func (f *Folder) write(a *arrival, path string, content io.Reader, choose func(*os.Root, string) string) (written string, err error) {
	defer a.end()
	err = f.within(path, func(root *os.Root, name string) error {
		if strings.HasPrefix(filepath.Base(name), partialPrefix) {
			return fmt.Errorf("a file's name may not begin with %s", partialPrefix)
		}
		f.swept.Do(func() { removePartials(root) })
		partial := partialPrefix + rand.Text()
		file, err := root.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		defer root.Remove(partial) //nolint:errcheck // It is there only after a failure.
		size, err := io.Copy(io.MultiWriter(a, file), content)
		if err = errors.Join(err, file.Close()); err != nil {
			return err
		}

		f.writing.Lock()
		defer f.writing.Unlock()
		name = choose(root, name)
		written = filepath.Join(f.Dir, name)
		if err := f.checkRoom(written, size); err != nil {
			return err
		}
		if err := root.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			return err
		}
		return root.Rename(partial, name)
	})
	if err != nil {
		return "", err
	}
	return written, nil
}

// removePartials clears up after a server that was killed while it wrote.
func removePartials(root *os.Root) {
	names, _ := fs.Glob(root.FS(), partialPrefix+"*") // the pattern is valid
	for _, name := range names {
		_ = root.Remove(name) // or at the next start
	}
}

// CheckSize says whether a file of that many bytes is within the limit.
func (f *Folder) CheckSize(size int64) error {
	if size > f.limits.File {
		return fmt.Errorf("%w: a file may have %s", ErrTooLarge, inUnits(f.limits.File))
	}
	return nil
}

func (f *Folder) checkRoom(replaced string, size int64) error {
	files, err := f.List()
	for _, file := range files {
		if file.Path != replaced {
			size += file.Size
		}
	}
	if size > f.limits.Folder {
		return fmt.Errorf("%w: an agent's folder may hold %s; remove files with DELETE /v1/files/NAME", ErrTooLarge, inUnits(f.limits.Folder))
	}
	return err
}

func inUnits(bytes int64) string {
	if bytes%(1<<30) == 0 {
		return fmt.Sprintf("%d GiB", bytes>>30)
	}
	return fmt.Sprintf("%d bytes", bytes)
}
