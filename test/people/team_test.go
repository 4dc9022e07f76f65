// Package people_test runs one server for several people, through the real binary.
package people_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"usher/test/fixture"
	"usher/test/harness"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// person is someone on the server, and once signed in the holder of a token.
type person struct {
	t           *testing.T
	u           *harness.Usher
	name, token string
}

func (p *person) password() string { return "what " + p.name + " remembers" }

func addPerson(t *testing.T, u *harness.Usher, name string, flags ...string) *person {
	t.Helper()
	p := &person{t: t, u: u, name: name}
	u.RunWith(p.password()+"\n", append([]string{"person", "add", name}, flags...)...)
	return p
}

func (p *person) run(args ...string) string {
	p.t.Helper()
	return p.u.Run(append(args, "--as", p.name)...)
}

// addSite has an admin open the fixture's address to the person, who then adds it.
func (p *person) addSite(s *fixture.Site, id, more string) {
	p.t.Helper()
	p.u.Run("person", "allow", p.name, hostOf(s))
	p.run("site", "apply", p.u.File("site.yaml", s.YAML(id)+more))
	p.u.RunWith(fixture.Password, "secret", "set", id, "password", "--as", p.name)
}

func hostOf(s *fixture.Site) string { return strings.TrimPrefix(s.URL, "http://") }

func (p *person) addAgent(name string, flags ...string) *harness.Agent {
	p.t.Helper()
	return p.u.AddAgentWith(name, append(flags, "--as", p.name)...)
}

func (p *person) addNode(name string) (token string) {
	p.t.Helper()
	var node struct{ Token string }
	p.u.JSON(&node, "node", "add", name, "--as", p.name)
	return node.Token
}

type answer struct {
	status int
	body   string
}

func send(t *testing.T, method, address, body string, header ...string) answer {
	t.Helper()
	r, err := http.NewRequestWithContext(t.Context(), method, address, strings.NewReader(body))
	check(t, err)
	for pair := range slices.Chunk(header, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultTransport.RoundTrip(r)
	check(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	check(t, err)
	return answer{response.StatusCode, string(text)}
}

// portal asks as the portal's script does.
func (p *person) portal(method, path string, fields ...string) answer {
	p.t.Helper()
	form := url.Values{}
	for pair := range slices.Chunk(fields, 2) {
		form.Add(pair[0], pair[1])
	}
	return send(p.t, method, "http://"+p.u.Addr()+path, form.Encode(), "Usher-Visit", p.token, "Content-Type", "application/x-www-form-urlencoded")
}

// confirmed posts a form with the person's password.
func (p *person) confirmed(path string, fields ...string) answer {
	p.t.Helper()
	return p.portal(http.MethodPost, path, append(fields, "passphrase", p.password())...)
}

func (p *person) signIn() {
	p.t.Helper()
	var visit struct{ Token string }
	got := p.portal(http.MethodPost, "/sign-in", "name", p.name, "password", p.password())
	if json.Unmarshal([]byte(got.body), &visit) != nil || visit.Token == "" {
		p.t.Fatalf("%s cannot sign in: %v", p.name, got)
	}
	p.token = visit.Token
}

func want(t *testing.T, got answer, status int, text string) {
	t.Helper()
	if got.status != status || !strings.Contains(got.body, text) {
		t.Errorf("got %d %.300s\nwant %d with %q", got.status, got.body, status, text)
	}
}

func refused(t *testing.T, out harness.Output, text string) {
	t.Helper()
	if out.Code == 0 || !strings.Contains(out.Stderr, text) {
		t.Errorf("exit %d, %q; want a refusal with %q", out.Code, out.Stderr, text)
	}
}
