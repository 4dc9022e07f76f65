//go:build !linux

package harness

import "os/exec"

// Start starts a process. Only Linux can tie its life to that of the tests.
func Start(cmd *exec.Cmd) error { return cmd.Start() }
