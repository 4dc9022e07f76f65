package people_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"usher/internal/seal"
	"usher/internal/secret"
	"usher/internal/vault"
	"usher/test/fixture"
	"usher/test/harness"
)

// TestSidecar runs deploy/sidecar.sh as a container does. Run by root, usher and the
// agent are two other users, who need no accounts. Otherwise both are the tester.
func TestSidecar(t *testing.T) {
	t.Parallel()
	const usherID, agentID = 7717, 7718
	apart := os.Geteuid() == 0
	s := fixture.Start(t, "plain")
	dir, err := os.MkdirTemp("", "us") // t.TempDir is closed to other users
	check(t, err)
	defer os.RemoveAll(dir)
	in := func(name string) string { return filepath.Join(dir, name) }
	for name, mode := range map[string]os.FileMode{".": 0o755, "bin": 0o755, "agent": 0o755, "secrets": 0o700, "tmp": 0o700} {
		check(t, os.MkdirAll(in(name), mode))
		check(t, os.Chmod(in(name), mode))
	}
	for name, text := range map[string]string{
		"secrets/passphrase": harness.Passphrase + "\n", "secrets/app.password": fixture.Password + "\n", "secrets/asks.password": "unused",
		"sites.yaml": s.YAML("app") + "---\n" + s.YAML("asks") + "approval: first\n",
	} {
		check(t, os.WriteFile(in(name), []byte(text), 0o600))
	}
	check(t, vault.Init(t.Context(), in("home"), secret.New([]byte(harness.Passphrase)), seal.Cheap))
	check(t, exec.Command("install", "-m755", harness.Binary(t), filepath.Join(harness.Root(t), "deploy", "sidecar.sh"), in("bin")).Run())
	if apart {
		check(t, exec.Command("chown", "-R", fmt.Sprint(usherID, ":", usherID), dir).Run())
	}
	as := func(id uint32, env []string, argv ...string) *exec.Cmd {
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Dir, cmd.Env = dir, append(env, "PATH="+in("bin")+":/usr/bin:/bin")
		if apart {
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: id, Gid: id, Groups: []uint32{usherID}}}
		}
		return cmd
	}
	start := func() (server *exec.Cmd, address string) {
		server = as(usherID, []string{
			"HOME=" + in("tmp"), "TMPDIR=" + in("tmp"), "USHER_HOME=" + in("home"), "USHER_PASSPHRASE_FILE=" + in("secrets/passphrase"),
			"USHER_CHROME=" + harness.Chrome(t), "USHER_NO_SANDBOX=" + os.Getenv("USHER_NO_SANDBOX"), "SIDECAR_GRANTS=app,asks",
			"SIDECAR_SITES=" + in("sites.yaml"), "SIDECAR_SECRETS=" + in("secrets"), "SIDECAR_TOKEN_FILE=" + in("agent/token"),
		}, in("bin/sidecar.sh"), "--listen", "127.0.0.1:0")
		server.Stderr = t.Output()
		stdout, err := server.StdoutPipe()
		check(t, err)
		check(t, server.Start())
		t.Cleanup(func() { _ = server.Process.Kill() })
		line, err := bufio.NewReader(stdout).ReadString('\n')
		check(t, err)
		return server, strings.TrimSpace(strings.TrimPrefix(line, "usher listening on "))
	}
	stop := func(server *exec.Cmd) {
		check(t, server.Process.Signal(syscall.SIGTERM))
		check(t, server.Wait())
	}
	read := func(id uint32, path string) (string, error) {
		text, err := as(id, nil, "/bin/cat", path).Output()
		return strings.TrimSpace(string(text)), err
	}

	server, address := start()
	token, err := read(agentID, in("agent/token"))
	check(t, err)
	call := func(tool, args string) answer {
		return send(t, "POST", address+"/v1/tools/"+tool, args, "Authorization", "Bearer "+token)
	}
	want(t, call("request_fill", `{"binding_id":"app"}`), 200, `"filled"`)
	want(t, call("browser_navigate", fmt.Sprintf(`{"url":%q}`, s.HomeURL)), 200, `"ok"`)
	want(t, call("request_fill", `{"binding_id":"asks"}`), 200, `"policy_denied"`)

	sandboxed := false
	for _, p := range harness.Family(server.Process.Pid) {
		own, _ := os.Readlink("/proc/self/ns/pid")
		theirs, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/pid", p.PID))
		sandboxed = sandboxed || strings.Contains(p.Args, "--type=renderer") && (err != nil || theirs != own) && !strings.Contains(p.Args, "--no-sandbox")
	}
	if !sandboxed && os.Getenv("USHER_NO_SANDBOX") == "" {
		t.Error("no renderer is in Chromium's sandbox")
	}
	for _, path := range []string{in("secrets/passphrase"), in("secrets/app.password"), vault.Path(in("home"))} {
		_, usherErr := read(usherID, path)
		if _, agentErr := read(agentID, path); usherErr != nil || apart && agentErr == nil {
			t.Errorf("reading %s gives usher %v and the agent %v", path, usherErr, agentErr)
		}
	}

	// The token and the session outlast a restart.
	stop(server)
	server, address = start()
	want(t, call("http_request", fmt.Sprintf(`{"site_id":"app","url":%q}`, s.HomeURL)), 200, `"http_status":200`)
	if stop(server); s.Logins() != 1 {
		t.Errorf("%d sign-ins", s.Logins())
	}
}
