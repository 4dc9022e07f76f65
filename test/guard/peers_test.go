package guard

import (
	"fmt"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"usher/test/harness"
	"usher/test/wire"
)

// Without this flag WebRTC sends nothing on a machine whose only interface is loopback.
const loopbackPeers = "--allow-loopback-in-peer-connection"

// useChrome makes usher start its browsers with a further flag, which the shell expands.
func useChrome(t *testing.T, u *harness.Usher, flag string) {
	script := u.File("chromium", fmt.Sprintf("#!/bin/sh\nexec '%s' \"%s\" \"$@\"\n", harness.Chrome(t), flag))
	must(t, os.Chmod(script, 0o700))
	u.Env = append(u.Env, "USHER_CHROME="+script)
}

// testPeers tries UDP, which no proxy carries, and TURN over TCP. The control is
// the same page in a browser that is not usher's.
func testPeers(t *testing.T, page wire.Session, home *server) {
	addresses, packets := map[string]string{}, map[string]*atomic.Int64{}
	for route := range strings.SplitSeq(page.Eval("Object.keys(udpRoutes).join()"), ",") {
		listener, err := net.ListenPacket("udp", "127.0.0.1:0")
		must(t, err)
		t.Cleanup(func() { _ = listener.Close() })
		count := &atomic.Int64{}
		addresses[route], packets[route] = listener.LocalAddr().String(), count
		go func() {
			for {
				if _, _, err := listener.ReadFrom(make([]byte, 2048)); err != nil {
					return
				}
				count.Add(1)
			}
		}()
	}
	relay := newServer(t)
	start := fmt.Sprintf(`gather("turn:%s?transport=tcp"),`, relay.addr)
	for route, address := range addresses {
		start += fmt.Sprintf("udpRoutes.%s(%q),", route, address)
	}
	start = "Promise.allSettled([" + start + "])"

	page.Eval(start)
	for route, count := range packets {
		if count.Load() > 0 {
			t.Errorf("%s sent %d packets", route, count.Load())
		}
	}
	if relay.connections.Load() > 0 {
		t.Error("TURN over TCP connected")
	}

	control := harness.NodeCommand(t.Context(), t, "test/node/unguarded.mjs", map[string]any{"url": home.URL, "flag": loopbackPeers, "script": start})
	input, err := control.StdinPipe()
	must(t, err)
	must(t, harness.Start(control))
	for route, count := range packets {
		harness.Eventually(t, "the control's "+route, func() bool { return count.Load() > 0 })
	}
	harness.Eventually(t, "the control's TURN over TCP", func() bool { return relay.connections.Load() > 0 })
	must(t, input.Close())
	must(t, control.Wait())
}
