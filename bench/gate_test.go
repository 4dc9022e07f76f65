//go:build bench

package bench

import (
	"testing"

	"usher/test/harness"
	"usher/test/wire"
)

// TestGate runs one Node client through the gate, and against the same Chromium's own WebSocket.
func TestGate(t *testing.T) {
	u := harness.New(t)
	bot := u.AddAgent("bot")
	u.Serve()
	_, addr, path := wire.Chromium(t)
	through := startScript(t, "bench/gate.mjs", bot.Direct().CDPURL)
	direct := startScript(t, "bench/gate.mjs", "ws://"+addr+path)
	for _, c := range []struct {
		name, op string
		repeat   int
		ratio    float64
	}{
		{"Gate: a command's round trip", "roundTrip", 200, 1.15},
		{"Gate: a 10 MB reply", "largeReply", 1, 1.2},
		{"Gate: a Playwright click", "click", 5, 1.15},
	} {
		compare(t, comparison{
			name: c.name, repeat: c.repeat, usher: through.side(c.op, nil),
			peers: []peer{{name: "Chromium's own WebSocket", run: direct.side(c.op, nil), ratio: c.ratio}},
		})
	}
}
