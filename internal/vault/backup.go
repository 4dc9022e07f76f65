package vault

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"usher/internal/disk"
	"usher/internal/seal"
	"usher/internal/secret"
	"usher/internal/store"
)

// A backup is the magic line, the wrapped key, a random id, and the database in
// sealed chunks. Each chunk is bound to that header and its position, and the
// last is the only short one, so nothing can be cut, moved or mixed in.
const (
	backupMagic = "usher backup 1\n"
	backupID    = 16
	headerSize  = len(backupMagic) + seal.WrappedSize + backupID
	chunkSize   = 1 << 20
)

var errDamaged = errors.New("the backup is damaged or cut short; copy it again, or use another")

// Backup writes the vault under home to a new file, which opens with today's passphrase.
func (v *Vault) Backup(ctx context.Context, home, path string) error {
	key, err := v.Key()
	if err != nil {
		return err
	}
	_, wrapped, err := wrappedKey(v.DB)
	if err != nil {
		return err
	}
	if !replaceable(path) {
		return fmt.Errorf("%s exists and is not a usher backup; choose another name", path)
	}
	scratch, err := scratchIn(home)
	if err != nil {
		return err
	}
	defer scratch.Remove()
	if err := v.DB.Snapshot(ctx, Path(scratch.Dir)); err != nil {
		return err
	}
	db, err := os.Open(Path(scratch.Dir))
	if err != nil {
		return err
	}
	defer db.Close()

	header := backupMagic + string(wrapped) + rand.Text()[:backupID]
	return WriteFile(path, func(w io.Writer) error {
		if _, err := io.WriteString(w, header); err != nil {
			return err
		}
		return recode(w, db, chunkSize, func(chunk []byte, position string) ([]byte, error) {
			return key.Seal(chunk, header, position), ctx.Err()
		})
	})
}

// replaceable reports whether path is free or holds an earlier backup.
func replaceable(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	defer f.Close()
	start := make([]byte, len(backupMagic))
	n, err := io.ReadFull(f, start)
	return n == 0 && errors.Is(err, io.EOF) || string(start) == backupMagic
}

// recode passes r through f in chunks of size. The last chunk is short, and may be empty.
func recode(w io.Writer, r io.Reader, size int, f func(chunk []byte, position string) ([]byte, error)) error {
	buf := make([]byte, size)
	for i := 0; ; i++ {
		n, err := io.ReadFull(r, buf)
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return err
		}
		out, err := f(buf[:n], strconv.Itoa(i))
		if err != nil {
			return err
		}
		if _, err := w.Write(out); err != nil || n < size {
			return err
		}
	}
}

// Restore makes a backup home's vault. No other process may have the vault open.
// A database that is there is moved aside, and its new path returned.
func Restore(ctx context.Context, home string, backup io.Reader, passphrase func() (secret.Value, error)) (aside string, err error) {
	header := make([]byte, headerSize)
	if _, err := io.ReadFull(backup, header); err != nil || !bytes.HasPrefix(header, []byte(backupMagic)) {
		return "", errors.New("that is not a usher backup; give a file that `usher backup` wrote")
	}
	typed, err := passphrase()
	if err != nil {
		return "", err
	}
	key, _, err := seal.Unwrap(header[len(backupMagic):][:seal.WrappedSize], typed)
	if errors.Is(err, seal.ErrPassphrase) {
		return "", errors.New("wrong passphrase; give the one that the vault had when the backup was made")
	}
	if err != nil {
		return "", err
	}
	scratch, err := scratchIn(home)
	if err != nil {
		return "", err
	}
	defer scratch.Remove()
	err = WriteFile(Path(scratch.Dir), func(w io.Writer) error {
		return recode(w, backup, chunkSize+seal.Overhead, func(chunk []byte, position string) ([]byte, error) {
			plain, err := key.Open(chunk, string(header), position)
			if err != nil {
				return nil, errDamaged
			}
			return plain, ctx.Err()
		})
	})
	if err != nil {
		return "", err
	}
	// Opening it first migrates an old backup, and refuses a newer one while nothing has changed yet.
	db, err := store.Open(ctx, Path(scratch.Dir))
	if err != nil {
		return "", err
	}
	if err := db.Close(); err != nil {
		return "", err
	}
	if aside, err = setAside(home); err != nil {
		return "", err
	}
	return aside, rename(Path(scratch.Dir), Path(home))
}

func asideFolder(home string) (string, error) {
	return os.MkdirTemp(home, "replaced-"+time.Now().Format("20060102-"))
}

// setAside gives the database a second name in a new folder, so that the home has a vault
// until another takes its place. SQLite's log moves there: it would be replayed into the new one.
func setAside(home string) (folder string, err error) {
	for _, suffix := range []string{"", "-wal", "-shm"} {
		if _, err := os.Stat(Path(home) + suffix); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if folder == "" {
			if folder, err = asideFolder(home); err != nil {
				return "", err
			}
		}
		if suffix == "" && os.Link(Path(home), Path(folder)) == nil { // not every file system can
			syncFolder(folder)
		} else if err := rename(Path(home)+suffix, Path(folder)+suffix); err != nil {
			return "", err
		}
	}
	return folder, nil
}

const scratchPrefix = ".usher-scratch-"

func scratchIn(home string) (*disk.Scratch, error) {
	if err := os.MkdirAll(home, 0o700); err != nil { // a vault in PostgreSQL may not have needed one yet
		return nil, err
	}
	return disk.NewScratch(home, scratchPrefix)
}

// WriteFile makes path, for this user alone, from what write produces. Path
// holds the old content or all of the new, whatever is killed when.
func WriteFile(path string, write func(io.Writer) error) error {
	scratch, err := disk.NewScratch(filepath.Dir(path), scratchPrefix)
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	defer scratch.Remove()
	f, err := os.OpenFile(filepath.Join(scratch.Dir, filepath.Base(path)), os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	if err = write(f); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err != nil {
		return err
	}
	return rename(f.Name(), path)
}

func rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	syncFolder(filepath.Dir(to))
	return nil
}

func syncFolder(path string) {
	if dir, err := os.Open(path); err == nil {
		_ = dir.Sync() // not every system can
		_ = dir.Close()
	}
}
