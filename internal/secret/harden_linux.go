package secret

import "golang.org/x/sys/unix"

// Harden stops core dumps, and stops other processes of the same user from
// tracing this one or reading its memory, environment and descriptors.
func Harden() error {
	return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
}
