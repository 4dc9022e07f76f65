//go:build !linux && !darwin

package secret

// Harden does nothing on this system, which has no equivalent of a non-dumpable process.
func Harden() error { return nil }
