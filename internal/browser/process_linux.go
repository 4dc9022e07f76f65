package browser

import "syscall"

// The signal covers a browser that is too stuck to notice its pipe closing.
func processAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
