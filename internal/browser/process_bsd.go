//go:build unix && !linux

package browser

import "syscall"

// There is no parent-death signal here; Chromium exits when its pipe closes.
func processAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
