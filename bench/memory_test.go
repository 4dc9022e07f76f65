//go:build bench

package bench

import (
	"fmt"
	"testing"
	"time"

	"usher/test/harness"
)

// Memory is read from /proc, so on other systems these figures are 0.
func TestMemory(t *testing.T) {
	const agents = 10
	u, s, bot := servePlain(t)
	used := func() (own, all int64) {
		time.Sleep(3 * time.Second) // renderers that were closed take a moment to end
		for _, p := range u.Processes() {
			if all += p.Memory(); p.PID == u.PID() {
				own = all
			}
		}
		return own, all
	}
	// each reports what one more agent costs, after it has done its work.
	each := func(name string, work func(*harness.Agent)) {
		_, before := used()
		for i := range agents {
			work(u.AddAgent(fmt.Sprintf("bot%d-%d", len(table), i), "app").Direct())
		}
		_, after := used()
		report(name, mebibytes((after-before)/agents), "< 25 MB", (after-before)/agents < 25e6)
	}

	_, idle := used()
	report("Memory, idle after starting", mebibytes(idle), "", true)
	fill(bot, "app")
	own, all := used()
	report("Memory after a sign-in, usher's own process", mebibytes(own), "< 40 MiB", own < 40<<20)
	report("Memory after a sign-in, with both browsers", mebibytes(all), "", true)
	each("Memory per idle agent, signed in, no tab", func(a *harness.Agent) { fill(a, "app") })
	each("Memory per idle agent, signed in, one tab", func(a *harness.Agent) {
		fill(a, "app")
		a.Want("ok", "browser_navigate", harness.Args{"url": s.HomeURL})
	})
}

func mebibytes(bytes int64) string { return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20)) }
