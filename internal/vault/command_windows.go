package vault

import "os/exec"

// killTogether leaves the default, which ends the command but not its children.
func killTogether(*exec.Cmd) {}
