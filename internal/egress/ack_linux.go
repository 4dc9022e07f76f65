package egress

import (
	"net"
	"syscall"
)

// ackAtOnce has the next answer acknowledged without the usual 40 ms delay. A
// server that writes its headers and body apart holds the body back until then.
func ackAtOnce(c net.Conn) {
	tcp, ok := c.(*net.TCPConn)
	if !ok {
		return
	}
	if raw, err := tcp.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_QUICKACK, 1) })
	}
}
