//go:build unix

package gate

import (
	"net"
	"syscall"
)

// nonBlocking returns a function that writes as much as the socket takes without
// waiting. Calls must not overlap. An error is left for the next write to find.
func nonBlocking(socket net.Conn) func([]byte) int {
	tcp, ok := socket.(*net.TCPConn)
	if !ok {
		return func([]byte) int { return 0 }
	}
	raw, _ := tcp.SyscallConn() // it fails only for a nil connection
	var data []byte
	var written int
	once := func(fd uintptr) bool {
		written, _ = syscall.Write(int(fd), data)
		return true
	}
	return func(p []byte) int {
		data, written = p, 0
		_ = raw.Write(once)
		return max(written, 0)
	}
}
