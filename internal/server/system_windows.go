package server

import "golang.org/x/sys/windows"

const errAddressInUse = windows.WSAEADDRINUSE

// lockHome leaves it to the control socket to notice a second server.
func lockHome(string) (release func(), err error) { return func() {}, nil }
