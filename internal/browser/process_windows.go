package browser

import (
	"errors"
	"net"
	"os"
	"os/exec"
)

var errWindows = errors.New("usher cannot drive Chromium on Windows: run it under WSL 2")

func start(*exec.Cmd) (net.Conn, error) { return nil, errWindows }

func killGroup(p *os.Process) { _ = p.Kill() }
