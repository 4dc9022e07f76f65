package secret

import "golang.org/x/sys/unix"

// Harden stops core dumps, and stops a debugger from attaching.
func Harden() error {
	if err := unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{}); err != nil {
		return err
	}
	return unix.PtraceDenyAttach()
}
