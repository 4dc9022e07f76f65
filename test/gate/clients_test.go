package gate_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"usher/test/fixture"
	"usher/test/harness"
)

// TestStockClients runs each client unmodified, with nothing but the CDP URL.
func TestStockClients(t *testing.T) {
	u, site := harness.New(t), startPlayground(t)
	site.AddTo(u, "app")
	exported := fixture.Start(t, "plain")
	exported.Policy += "export_session: true\n"
	exported.AddTo(u, "exported")
	u.Serve()
	newAgent := func(t *testing.T) *harness.Agent {
		name := strings.ToLower(filepath.Base(t.Name()))
		bot := u.With(t).AddAgent(name, "app", "exported")
		u.With(t).Run("agent", "allow", name, site.otherHost())
		return bot.With(t)
	}

	for _, client := range []string{"playwright", "puppeteer", "playwright-mcp", "agent-browser"} {
		t.Run(client, func(t *testing.T) {
			bot := newAgent(t)
			var failures map[string]string
			input := map[string]string{"play": site.Play, "home": site.HomeURL, "exported": exported.HomeURL, "files": bot.FilesDir}
			// The client's temp directory is usher's, as on one machine.
			harness.Node(t, "test/node/gate/"+client+".mjs", input, &failures, append(bot.Env(), "TMPDIR="+u.Temp)...)
			if len(failures) == 0 {
				t.Fatal("the script checked nothing")
			}
			for feature, failure := range failures {
				t.Run(feature, func(t *testing.T) {
					if failure != "" {
						t.Error(failure)
					}
				})
			}
			u.With(t).Run("agent", "rm", bot.Name)
		})
	}

	for _, client := range []string{"chromedp", "rod"} {
		t.Run(client, func(t *testing.T) {
			cmd := exec.CommandContext(t.Context(), "go", "run", "./"+client, site.Play)
			cmd.Dir = filepath.Join(harness.Root(t), "test", "goclients")
			cmd.Env = slices.Concat(os.Environ(), newAgent(t).Env(), []string{"TMPDIR=" + u.Temp})
			out, err := cmd.CombinedOutput()
			if err != nil {
				t.Error(err)
			}
			wantIn(t, string(out), "title Playground\n", "button Clicked\n", "typed hello\n", "screenshot PNG\n", "only http, https")
			if client == "rod" {
				wantIn(t, string(out), "downloaded Downloaded text\n")
			}
		})
	}
	u.AssertNotReceived(append(site.Cookies(), protected)...)
	u.AssertHidden(fixture.Password)
}
