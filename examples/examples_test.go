package examples

import (
	"strings"
	"testing"

	"usher/test/fixture"
	"usher/test/harness"
)

func TestExamples(t *testing.T) {
	u, site := harness.New(t), fixture.Start(t, "plain")
	site.AddTo(u, "app")
	u.Serve()
	for name, args := range map[string][]string{"playwright": {"app", site.HomeURL}, "puppeteer": {"app", site.HomeURL}, "mcp": {site.HomeURL}} {
		t.Run(name, func(t *testing.T) {
			// Each has an agent of its own, so that none finds its browser signed in.
			cmd := harness.NodeCommand(t.Context(), t, "examples/"+name+".mjs", nil, u.With(t).AddAgent(name, "app").Env()...)
			cmd.Args = append(cmd.Args, args...)
			if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "Signed in as "+fixture.User) {
				t.Fatalf("%v\n%s", err, out)
			}
		})
	}
	u.AssertHidden(fixture.Password)
}
