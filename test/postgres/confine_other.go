//go:build !linux

package postgres

import "os/exec"

func confine(*exec.Cmd) error { return nil }
