//go:build !linux

package egress

import "net"

func ackAtOnce(net.Conn) {}
