package harness

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Module returns the path of a file in the pinned npm packages.
func Module(t testing.TB, path string) string {
	t.Helper()
	full := filepath.Join(Root(t), "node_modules", filepath.FromSlash(path))
	if _, err := os.Stat(full); err != nil {
		t.Fatalf("%v: run scripts/need clients", err)
	}
	return full
}

// NodeCommand returns a command that runs a script, named from the repository's
// top. The script finds input as JSON in $INPUT and the browser in $CHROME.
func NodeCommand(ctx context.Context, t testing.TB, script string, input any, env ...string) *exec.Cmd {
	t.Helper()
	Module(t, ".")
	encoded, err := json.Marshal(input)
	check(t, err)
	node := filepath.Join(Root(t), ".tools", "bin", "node")
	if _, err := os.Stat(node); err != nil {
		node = "node"
	}
	cmd := exec.CommandContext(ctx, node, script)
	cmd.Dir = Root(t)
	cmd.Env = append(environment(), "INPUT="+string(encoded), "CHROME="+Chrome(t), "AGENT_BROWSER_NO_VERSION_CHECK=1")
	cmd.Env = append(cmd.Env, env...)
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

// Node runs a script, which must exit 0. Unless output is nil, the last line that
// the script prints is decoded into it as JSON.
func Node(t testing.TB, script string, input, output any, env ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 2*Patience)
	defer cancel()
	out := capture(t, NodeCommand(ctx, t, script, input, env...))
	if out.Code != 0 {
		t.Fatalf("%s: exit %d\n%s\n%s", script, out.Code, tail(out.Stdout), tail(out.Stderr))
	}
	if output != nil {
		text := strings.TrimSpace(out.Stdout)
		decode(t, []byte(text[strings.LastIndex(text, "\n")+1:]), output)
	}
}
