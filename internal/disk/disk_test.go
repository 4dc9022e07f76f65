//go:build linux || darwin

package disk

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
)

func TestOnlyAbandonedFoldersAreClearedAway(t *testing.T) {
	parent := t.TempDir()
	for _, name := range []string{"scratch-abandoned", "other"} {
		if err := os.Mkdir(filepath.Join(parent, name), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	var makers sync.WaitGroup
	for range 8 {
		makers.Go(func() {
			for range 50 {
				s, err := NewScratch(parent, "scratch-")
				if err == nil {
					err = os.WriteFile(filepath.Join(s.Dir, "file"), nil, 0o600)
					s.Remove()
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	makers.Wait()
	if left, _ := os.ReadDir(parent); len(left) != 1 || left[0].Name() != "other" {
		t.Errorf("%v are left", left)
	}
}
