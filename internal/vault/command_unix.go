//go:build unix

package vault

import (
	"os/exec"
	"syscall"
)

// killTogether makes the time limit end the command's children too.
func killTogether(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
