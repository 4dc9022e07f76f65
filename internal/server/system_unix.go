//go:build unix

package server

import (
	"errors"
	"os"
	"syscall"

	"usher/internal/control"
)

const errAddressInUse = syscall.EADDRINUSE

// lockHome keeps a second server off a home. The lock ends with the process, however that ends.
func lockHome(home string) (release func(), err error) {
	dir, err := os.Open(home)
	if err != nil {
		return nil, err
	}
	// A file system without locks leaves it to the control socket to notice a second server.
	if errors.Is(syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		_ = dir.Close()
		return nil, control.ErrRunning
	}
	return func() { _ = dir.Close() }, nil
}
