//go:build apps

package apps

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"usher/test/harness"
)

// The agent is given one MCP server and an address. It names what it sees in snapshots, and uses no CSS.
func TestWorkInGiteaThroughUsherMCPAlone(t *testing.T) {
	app, u := Gitea.Start(t), harness.New(t)
	u.AddSite("forge", app.LoginURL, app.User, Password)
	bot := u.AddAgent("bot", "forge")
	u.Serve()
	m := bot.MCP()
	type args = harness.Args
	ref := func(outline, line string) string {
		t.Helper()
		found := regexp.MustCompile(line + ` \[(e\d+)\]`).FindStringSubmatch(outline)
		if found == nil {
			t.Fatalf("no %s in\n%s", line, outline)
		}
		return found[1]
	}
	click := func(outline, line string, want ...string) string {
		t.Helper()
		return m.Want("browser_click", args{"target": ref(outline, line)}, want...)
	}

	page := m.Want("browser_navigate", args{"url": app.URL + "/repo/create"}, "Signed in to forge.")
	m.Want("browser_fill_form", args{"fields": []args{
		{"target": ref(page, `textbox "Repository Name"`), "value": "notes"},
		{"target": ref(page, `textbox "Description"`), "value": "Kept by an agent"},
		{"target": ref(page, `checkbox "Make repository private"`), "value": "true"},
		{"target": ref(page, `checkbox "Initialize Repository.*"`), "value": "true"},
	}})
	repository := click(page, `button "Create Repository"`, "/ada/notes", "Private")

	page = click(repository, `(?s)"RSS Feed".*"Issues"`)
	page = click(page, `"New Issue"`)
	m.Want("browser_type", args{"target": ref(page, `textbox "Title"`), "text": "The log looks wrong"})
	m.Want("browser_type", args{"target": ref(page, `textbox "Leave a comment"`), "text": "See the attachment."})
	m.Want("browser_evaluate", args{"function": "() => 'line one'", "format": "string", "filename": "log.txt"})
	click(page, `button "Drop files.*"`, "A file chooser is open")
	m.Want("browser_file_upload", args{"paths": []string{"log.txt"}}, "Remove file")
	page = click(page, `button "Create Issue"`, "/ada/notes/issues/1", "See the attachment.")
	m.Want("browser_download", args{"target": ref(page, `"[^"\n]*log\.txt[^"]*"`)}, "log-2.txt")
	m.Want("browser_download", args{"url": "/ada/notes/raw/branch/main/README.md"}, "README.md")

	for name, want := range map[string]string{"log-2.txt": "line one", "README.md": "# notes\n\nKept by an agent"} {
		if got, err := os.ReadFile(filepath.Join(bot.FilesDir, name)); string(got) != want {
			t.Errorf("%s holds %q (%v), want %q", name, got, err, want)
		}
	}
	if got := app.Submissions(Password); got != 1 {
		t.Errorf("Gitea was sent %d passwords", got)
	}
	u.AssertHidden(Password)
}
