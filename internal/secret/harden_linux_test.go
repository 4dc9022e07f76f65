package secret

import (
	"testing"

	"golang.org/x/sys/unix"
)

func TestHardenMakesTheProcessNonDumpable(t *testing.T) {
	before, _ := unix.PrctlRetInt(unix.PR_GET_DUMPABLE, 0, 0, 0, 0)
	t.Cleanup(func() { _ = unix.Prctl(unix.PR_SET_DUMPABLE, uintptr(before), 0, 0, 0) })
	err := Harden()
	if after, _ := unix.PrctlRetInt(unix.PR_GET_DUMPABLE, 0, 0, 0, 0); err != nil || before != 1 || after != 0 {
		t.Errorf("dumpable went from %d to %d: %v", before, after, err)
	}
}
