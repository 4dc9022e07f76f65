//go:build unix

package browser

import (
	"net"
	"os"
	"os/exec"
	"syscall"
)

// start runs cmd with one end of a socket pair as its descriptors 3 and 4.
// Unlike a plain pipe, a socket cannot be opened again through /proc.
func start(cmd *exec.Cmd) (net.Conn, error) {
	syscall.ForkLock.RLock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		for _, fd := range fds {
			syscall.CloseOnExec(fd)
			// A larger buffer only makes big replies quicker.
			_ = syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_SNDBUF, 4<<20)
		}
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, err
	}
	ours, theirs := os.NewFile(uintptr(fds[0]), "cdp"), os.NewFile(uintptr(fds[1]), "cdp")
	defer ours.Close()
	defer theirs.Close()
	pipe, err := net.FileConn(ours)
	if err != nil {
		return nil, err
	}
	cmd.ExtraFiles = []*os.File{theirs, theirs}
	cmd.SysProcAttr = processAttributes()
	if err := cmd.Start(); err != nil {
		_ = pipe.Close()
		return nil, err
	}
	return pipe, nil
}

func killGroup(p *os.Process) { _ = syscall.Kill(-p.Pid, syscall.SIGKILL) }
