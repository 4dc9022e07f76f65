//go:build !unix

package gate

import "net"

// nonBlocking leaves every write to the queue.
func nonBlocking(net.Conn) func([]byte) int { return func([]byte) int { return 0 } }
