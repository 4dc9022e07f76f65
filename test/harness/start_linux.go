package harness

import (
	"os/exec"
	"syscall"
)

// Start starts a process that dies with the tests, even when they panic or time out.
func Start(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd.Start()
}
