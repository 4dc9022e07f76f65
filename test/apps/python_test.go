//go:build apps

package apps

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

const pythonScript = `
import os, sys
from playwright.sync_api import sync_playwright

with sync_playwright() as p:
    browser = p.chromium.connect_over_cdp(os.environ["CDP_URL"], timeout=90_000)
    context = browser.new_context()
    context.set_default_timeout(60_000)
    page = context.new_page()
    print(context.new_cdp_session(page).send("Usher.call", {"tool": "request_fill", "args": {"binding_id": "app"}})["status"])
    page.goto(sys.argv[1])
    print(page.inner_text("#greeting"))
    page.set_content('<a download="a.txt" href="data:,Downloaded">Save</a>')
    with page.expect_download() as download:
        page.click("a")
    print(download.value.path().read_text(), page.screenshot()[1:4].decode())
    browser.close()
`

func TestPythonPlaywright(t *testing.T) {
	u, site := harness.New(t), fixture.Start(t, "plain")
	site.AddTo(u, "app")
	bot := u.AddAgent("bot", "app")
	u.Serve()
	cmd := exec.CommandContext(t.Context(), filepath.Join(harness.Root(t), "test", "apps", "python-playwright.sh"), "-c", pythonScript, site.HomeURL)
	cmd.Env = slices.Concat(os.Environ(), bot.Env(), []string{"TMPDIR=" + u.Temp})
	out, err := cmd.CombinedOutput()
	if want := "filled\nSigned in as " + fixture.User + "\nDownloaded PNG\n"; err != nil || !strings.HasSuffix(string(out), want) {
		t.Errorf("%v, and it printed:\n%s", err, out)
	}
	u.AssertNotReceived(append(site.Cookies(), fixture.Password)...)
}
