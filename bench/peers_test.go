//go:build bench

package bench

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"usher/test/harness"
)

// script is a Node program that stays up between rounds; see serve.mjs.
type script struct {
	t       *testing.T
	pid     int
	stdin   io.Writer
	answers *json.Decoder
}

// startScript takes the same arguments as harness.Node.
func startScript(t *testing.T, path string, input any, env ...string) *script {
	t.Helper()
	cmd := harness.NodeCommand(context.Background(), t, path, input, env...)
	cmd.Stderr = os.Stderr
	stdin, err := cmd.StdinPipe()
	check(t, err)
	stdout, err := cmd.StdoutPipe()
	check(t, err)
	check(t, harness.Start(cmd))
	t.Cleanup(func() {
		stdin.Close()
		if err := cmd.Wait(); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	})
	return &script{t, cmd.Process.Pid, stdin, json.NewDecoder(stdout)}
}

// side returns a side that runs one of the script's operations, timed inside Node.
func (s *script) side(op string, args any) side {
	return func() time.Duration {
		s.t.Helper()
		check(s.t, json.NewEncoder(s.stdin).Encode([]any{op, args}))
		var ms float64
		check(s.t, s.answers.Decode(&ms))
		return time.Duration(ms * float64(time.Millisecond))
	}
}

// agentBrowser is that peer's native binary, with a home of its own and a browser
// that resolves only loopback.
type agentBrowser struct {
	t    *testing.T
	path string
	env  []string
}

func startAgentBrowser(t *testing.T) *agentBrowser {
	t.Helper()
	path := harness.Module(t, "agent-browser/bin/agent-browser-"+runtime.GOOS+"-"+strings.Replace(runtime.GOARCH, "amd64", "x64", 1))
	// The package's install script would do this, and we run none.
	check(t, os.Chmod(path, 0o755))
	home, err := os.MkdirTemp("", "ab")
	check(t, err)
	flags := "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost, EXCLUDE *.localhost\n--no-proxy-server\n--disable-quic"
	if os.Geteuid() == 0 {
		flags += "\n--no-sandbox"
	}
	ab := &agentBrowser{t, path, []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + home, "TMPDIR=" + home, "AGENT_BROWSER_NO_VERSION_CHECK=1",
		"AGENT_BROWSER_EXECUTABLE_PATH=" + harness.Chrome(t), "AGENT_BROWSER_ARGS=" + flags,
		// Its daemon leaves our process tree, so this ends it if the run is killed.
		"AGENT_BROWSER_IDLE_TIMEOUT_MS=120000",
	}}
	t.Cleanup(func() {
		ab.run("close")
		harness.Eventually(t, "agent-browser to let go of its home", func() bool { return os.RemoveAll(home) == nil })
	})
	return ab
}

// run runs a command, which must succeed, and returns what it printed.
func (ab *agentBrowser) run(args ...string) string {
	ab.t.Helper()
	cmd := exec.Command(ab.path, args...)
	cmd.Env = ab.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		ab.t.Fatalf("agent-browser %s: %v\n%s", args[0], err, out)
	}
	return string(out)
}
