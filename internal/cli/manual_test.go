package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"usher/internal/config"
)

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// manual returns each page's text by its path.
func manual(t *testing.T) map[string]string {
	pages := map[string]string{}
	for _, pattern := range []string{"../../*.md", "../../docs/*.md", "../../examples/*.md"} {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			pages[path] = readText(t, path)
		}
	}
	return pages
}

func TestEveryCommandIsListedOnceAndInTheManual(t *testing.T) {
	commands := readText(t, "../../docs/commands.md")
	var visit func(*cobra.Command)
	visit = func(parent *cobra.Command) {
		var names []string
		for _, cmd := range parent.Commands() {
			if slices.Contains(names, cmd.Name()) {
				t.Errorf("%s is listed twice", cmd.CommandPath())
			}
			names = append(names, cmd.Name())
			if !regexp.MustCompile(parent.CommandPath() + "( [^\n]*\n?[^\n]*`| )" + cmd.Name()).MatchString(commands) {
				t.Errorf("docs/commands.md lacks %s", cmd.CommandPath())
			}
			visit(cmd)
		}
	}
	visit(root)
}

func TestTheManualUsesOnlyRealCommandsAndFlags(t *testing.T) {
	used := regexp.MustCompile("(?m)(?:`|^(?:\\$ |\\w+=\\S+ )?)usher ([^`#|>\n]+)")
	fenced := regexp.MustCompile("(?s)```(?:sh|console)\n.*?```|`usher [^`]+`")
	found := 0
	for path, text := range manual(t) {
		for _, m := range used.FindAllStringSubmatch(strings.Join(fenced.FindAllString(text, -1), "\n"), -1) {
			words := strings.Fields(m[1])
			if slices.Contains(words, "COMMAND") || words[0] == "completion" || words[0] == "listening" {
				continue // a placeholder, cobra's own command, or output
			}
			found++
			cmd, rest, err := root.Find(words)
			if err != nil || cmd.HasSubCommands() && len(rest) > 0 {
				t.Errorf("%s: there is no usher %s", path, m[1])
				continue
			}
			for _, flag := range regexp.MustCompile(`--([a-z-]+)`).FindAllStringSubmatch(m[1], -1) {
				if cmd.Flag(flag[1]) == nil {
					t.Errorf("%s: %s has no %s", path, cmd.CommandPath(), flag[0])
				}
			}
		}
	}
	if found == 0 {
		t.Error("found no command in the manual")
	}
}

func TestTheReleaseHeadsTheChangelog(t *testing.T) {
	if _, rest, _ := strings.Cut(readText(t, "../../CHANGELOG.md"), "\n## "); !strings.HasPrefix(rest, config.Release+"\n") {
		t.Errorf("CHANGELOG.md does not start with %s", config.Release)
	}
}
