package vault

import (
	"context"
	"io"

	"usher/internal/secret"
	"usher/internal/store"
)

// OpenShared opens the vault in the PostgreSQL database at a URL, locked.
func OpenShared(ctx context.Context, url string) (*Vault, error) {
	db, err := store.OpenPostgres(ctx, url)
	if err != nil {
		return nil, err
	}
	return &Vault{DB: db}, nil
}

// RestoreShared makes a backup the vault of the PostgreSQL database at a URL. A
// vault that is there is first copied to a new folder under home, which is returned.
func RestoreShared(ctx context.Context, home, url string, backup io.Reader, passphrase func() (secret.Value, error)) (aside string, err error) {
	shared, err := OpenShared(ctx, url)
	if err != nil {
		return "", err
	}
	defer shared.Close()
	scratch, err := scratchIn(home)
	if err != nil {
		return "", err
	}
	defer scratch.Remove()
	if _, err := Restore(ctx, scratch.Dir, backup, passphrase); err != nil {
		return "", err
	}
	file, err := store.Open(ctx, Path(scratch.Dir))
	if err != nil {
		return "", err
	}
	defer file.Close()
	// A running replica would write what the copy lacks.
	if err := shared.DB.Unused(); err != nil {
		return "", err
	}
	if exists, err := shared.Exists(); err != nil {
		return "", err
	} else if exists {
		if aside, err = asideFolder(home); err != nil {
			return "", err
		}
		if err := shared.DB.Snapshot(ctx, Path(aside)); err != nil {
			return "", err
		}
	}
	return aside, shared.DB.Load(ctx, file)
}
