package vault

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"usher/internal/seal"
	"usher/internal/secret"
	"usher/internal/store"
)

func TestABackupRestoresWholeOrNotAtAll(t *testing.T) {
	ctx, home, file := t.Context(), t.TempDir(), filepath.Join(t.TempDir(), "backup")
	passphrase := func() (secret.Value, error) { return value("p"), nil }
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	v, err := Open(ctx, home)
	must(err)
	defer v.Close()
	must(v.Create(ctx, value("p"), seal.Cheap))
	row, data := Row{Person: v.Person(), Kind: "k", Name: "a-clear-name"}, make([]byte, 2*chunkSize)
	must(v.DB.Write(ctx, func(tx *store.Tx) error { return v.Put(tx, row, data) }))
	backup := func() []byte {
		must(v.Backup(ctx, home, file))
		b, err := os.ReadFile(file)
		must(err)
		return b
	}
	good, other := backup(), backup()
	if bytes.Contains(good, []byte(row.Name)) {
		t.Error("the backup shows a name")
	}

	const sealed = chunkSize + seal.Overhead
	first, second := headerSize+sealed, headerSize+2*sealed
	target := t.TempDir()
	for name, bad := range map[string][]byte{
		"empty":            nil,
		"header alone":     good[:headerSize],
		"cut at a chunk":   good[:second],
		"cut in a chunk":   good[:len(good)-1],
		"longer":           slices.Concat(good, []byte{0}),
		"chunks exchanged": slices.Concat(good[:headerSize], good[first:second], good[headerSize:first], good[second:]),
		"two mixed":        slices.Concat(good[:first], other[first:]),
	} {
		_, err := Restore(ctx, target, bytes.NewReader(bad), passphrase)
		if left, _ := os.ReadDir(target); err == nil || len(left) > 0 {
			t.Errorf("%s: %v, leaving %v", name, err, left)
		}
	}

	_, err = Restore(ctx, target, bytes.NewReader(good), passphrase)
	must(err)
	restored, err := Open(ctx, target)
	must(err)
	defer restored.Close()
	must(restored.Unlock(value("p")))
	if got, err := restored.Get(restored.DB, row); !bytes.Equal(got, data) {
		t.Errorf("restored %d bytes, %v", len(got), err)
	}
}
