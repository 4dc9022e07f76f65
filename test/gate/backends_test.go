package gate_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"usher/internal/access"
	"usher/internal/config"
	"usher/internal/owner"
	"usher/internal/owner/ownertest"
	"usher/internal/scope"
	"usher/internal/secret"
	"usher/internal/server"
	"usher/internal/site"
	"usher/internal/vault"
	"usher/internal/vault/hosted"
	"usher/test/fixture"
	"usher/test/harness"
	"usher/test/wire"
)

// backends start a real server on each kind of backend. A new one needs only a line here.
var backends = []struct {
	name  string
	start func(*testing.T) *usher
}{
	{"disk", onDisk},
	{"memory", func(t *testing.T) *usher { return inMemory(t, scope.Limits{}) }},
	{"hosted", onBridge},
}

// usher is a running server, and what its owner can do.
type usher struct {
	addr, home, temp string

	addSite  func(t *testing.T, id string, s *fixture.Site)
	addAgent func(t *testing.T, name string, sites []string) (token, files string)
	allow    func(t *testing.T, name, address string)
	remove   func(t *testing.T, name string)

	agents int
}

func onDisk(t *testing.T) *usher { return ofHarness(harness.New(t)) }

func ofHarness(u *harness.Usher) *usher {
	u.Serve()
	return &usher{
		addr: u.Addr(), home: u.Home, temp: u.Temp,
		addSite: func(t *testing.T, id string, s *fixture.Site) { s.AddTo(u.With(t), id) },
		addAgent: func(t *testing.T, name string, sites []string) (string, string) {
			a := u.With(t).AddAgent(name, sites...)
			return a.Token, a.FilesDir
		},
		allow:  func(t *testing.T, name, address string) { u.With(t).Run("agent", "allow", name, address) },
		remove: func(t *testing.T, name string) { u.With(t).Run("agent", "rm", name) },
	}
}

// inMemory runs the server in this process: no command starts one without a vault on disk.
func inMemory(t *testing.T, limits scope.Limits) *usher {
	return inProcess(t, ownertest.New(t), limits)
}

// onBridge keeps the sites and their secrets on a second server. The agents are the bridge's own.
func onBridge(t *testing.T) *usher {
	ctx, far := t.Context(), ownertest.New(t)
	vaultServer := inProcess(t, far, scope.Limits{})
	token, _ := vaultServer.addAgent(t, "bridge", nil)
	device := must(far.Pair(ctx, &access.Device{Label: "box", Pin: "key"}))(t)
	workload := must(far.AddWorkload(ctx, &access.Workload{Name: "box", Agent: "bridge", Device: "box"}))(t)
	fixed := func(text string) hosted.Credential {
		return func() (secret.Value, error) { return secret.New([]byte(text)), nil }
	}
	bridge := must(server.OpenBridge(ctx, hosted.Config{
		URL: "http://" + vaultServer.addr, AgentID: "bridge", Device: fixed(device), Person: fixed(workload), Agent: fixed(token),
	}, slog.Default()))(t)
	t.Cleanup(func() { check(t, bridge.Close()) })
	near := owner.New(bridge.Access, bridge.Access.CatchUp)
	u := inProcess(t, near, scope.Limits{})
	u.addSite = func(t *testing.T, id string, s *fixture.Site) {
		vaultServer.addSite(t, id, s)
		check(t, errors.Join(far.Bind(ctx, &vault.Binding{Site: id}), far.Grant(ctx, "bridge", id)))
		harness.Eventually(t, "the bridge to follow", func() bool { return near.CheckNew(id) != nil })
	}
	return u
}

func inProcess(t *testing.T, o *owner.Owner, limits scope.Limits) *usher {
	home, err := os.MkdirTemp("", "ut") // short enough for a Unix socket
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(home)) })
	cfg := &config.Config{Home: home, Listen: "127.0.0.1:0"}
	s, err := server.Start(server.Options{Config: cfg, Access: o.Access, Limits: limits})
	check(t, err)
	t.Cleanup(s.Close)
	ctx := context.WithoutCancel(t.Context()) // agents are removed after the test
	return &usher{
		addr: strings.TrimPrefix(s.URL, "http://"), home: home, temp: os.TempDir(),
		addSite: func(t *testing.T, id string, s *fixture.Site) {
			sites := must(site.Load(writeFile(t, filepath.Join(t.TempDir(), "site.yaml"), s.YAML(id))))(t)
			check(t, o.AddSite(ctx, sites[0], secret.New([]byte(s.Secrets["password"]))))
		},
		addAgent: func(t *testing.T, name string, sites []string) (string, string) {
			a, token, err := o.AddAgent(ctx, owner.NewAgent{Name: name, Sites: sites})
			check(t, err)
			return token, cfg.FilesDir(a.ID)
		},
		allow: func(t *testing.T, name, address string) {
			check(t, o.Allow(ctx, name, must(site.ParseHost(address))(t)))
		},
		remove: func(t *testing.T, name string) { check(t, o.RemoveAgent(ctx, name)) },
	}
}

type agent struct {
	name, token, files string

	usher   *usher
	t       *testing.T
	revoked bool
}

// newAgent adds an agent, which is removed with its tabs when the test ends.
func (u *usher) newAgent(t *testing.T, sites ...string) *agent {
	u.agents++
	a := &agent{name: fmt.Sprint("agent", u.agents), usher: u, t: t}
	a.token, a.files = u.addAgent(t, a.name, sites)
	t.Cleanup(a.revoke)
	return a
}

func (a *agent) revoke() {
	if !a.revoked {
		a.revoked = true
		a.usher.remove(a.t, a.name)
	}
}

func (a *agent) allow(url string) {
	_, address, _ := strings.Cut(url, "://")
	a.usher.allow(a.t, a.name, address)
}

func (a *agent) cdpURL() string { return "ws://" + a.usher.addr + "/cdp/" + a.token }

func (a *agent) dial() wire.Session { return wire.Dial(a.t, a.cdpURL()) }

// request sends the path as it is, with the agent's token.
func (a *agent) request(method, path, body string) (status int, answer string) {
	a.t.Helper()
	r := must(http.NewRequestWithContext(a.t.Context(), method, "http://"+a.usher.addr+path, bytes.NewBufferString(body)))(a.t)
	r.Header.Set("Authorization", "Bearer "+a.token)
	response, err := http.DefaultTransport.RoundTrip(r)
	check(a.t, err)
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body))(a.t))
}

func writeFile(t *testing.T, path, content string) string {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
