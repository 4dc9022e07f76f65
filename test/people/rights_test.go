package people_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"usher/test/fixture"
	"usher/test/harness"
)

func TestOnlyAnAdminReachesIntoTheServer(t *testing.T) {
	t.Parallel()
	u, s := harness.New(t), fixture.Start(t, "plain")
	bob, root := addPerson(t, u, "bob"), addPerson(t, u, "root", "--admin")
	u.Serve()
	bob.signIn()
	root.signIn()
	const public = "id: a\nlogin_url: https://a.example.test/\n"
	ran := filepath.Join(u.Temp, "ran")
	command := fmt.Sprintf("secrets: {password: {command: [sh, -c, 'touch %s; echo x']}}\n", ran)

	t.Run("policy that would is not stored", func(t *testing.T) {
		bob.addAgent("bot")
		for _, file := range []string{public + command, s.YAML("a"), public + "app_hosts: [10.1.2.3]\n", public + "sso_hosts: ['[::1]:8443']\n"} {
			want(t, bob.confirmed("/site-file", "file", file), http.StatusForbidden, "only an admin")
			want(t, root.confirmed("/site-file", "file", file), http.StatusOK, "")
		}
		// Whether the file exists is not given away either.
		there := bob.confirmed("/site-file", "file", public+"tls: {ca_file: "+u.File("ca.pem", "text")+"}\n")
		want(t, there, http.StatusUnprocessableEntity, "only an admin")
		want(t, bob.confirmed("/site-file", "file", public+"tls: {ca_file: "+ran+"}\n"), there.status, there.body)
		want(t, bob.confirmed("/agents/bot/allow", "address", hostOf(s)), http.StatusForbidden, "usher person allow bob "+hostOf(s))
		for _, path := range []string{"/people", "/people/root/password", "/people/bob/allow", "/people/root/remove"} {
			got := bob.confirmed(path, "name", "eve", "password", bob.password(), "again", bob.password(), "address", hostOf(s))
			want(t, got, http.StatusForbidden, "an admin")
		}
		refused(t, u.Try("", "backup", filepath.Join(u.Temp, "all"), "--as", "bob"), "only an admin")
		refused(t, u.Try("", "site", "list", "--as", ""), "no person")
	})

	t.Run("a mailbox is dialled within the bound", func(t *testing.T) {
		account := u.AddMailbox().Account()
		var password string
		account.Password.Use(func(p []byte) { password = string(p) })
		form := []string{"host", account.Addr(), "security", "none", "username", account.Username, "password", password}
		want(t, bob.confirmed("/mailbox", form...), http.StatusUnprocessableEntity, "loopback")
		u.Run("person", "allow", "bob", account.Addr())
		want(t, bob.confirmed("/mailbox", form...), http.StatusOK, "")
	})

	t.Run("an imported address is stopped where it is dialled", func(t *testing.T) {
		bob.run("import", u.File("export.csv", fmt.Sprintf("name,url,username,password\nintranet,%s,%s,%q\n", s.LoginURL, s.Username, fixture.Password)))
		var sites []struct{ ID string }
		u.JSON(&sites, "site", "list", "--as", "bob")
		id := sites[0].ID
		bot := bob.addAgent("importer", "--sites", id).With(t)
		reaches := func() (ways []string) {
			for way, result := range map[string]harness.Result{
				"fill": bot.Call("request_fill", harness.Args{"binding_id": id}), "request": bot.Get(id, s.HomeURL),
				"browse": bot.Call("browser_navigate", harness.Args{"url": s.HomeURL}),
			} {
				if result.Status == "ok" || result.Status == "filled" {
					ways = append(ways, way)
				}
			}
			return ways
		}
		if ways := reaches(); len(ways) > 0 || len(s.Received()) > 0 || u.Try("", "site", "test", id, "--as", "bob").Code == 0 {
			t.Errorf("the site was reached by %v:\n%s", ways, s.Received())
		}
		u.Run("person", "allow", "bob", hostOf(s))
		if ways := reaches(); len(ways) != 3 {
			t.Errorf("once allowed, it is reached only by %v", ways)
		}
		u.Run("person", "disallow", "bob", hostOf(s))
		bob.run("site", "logout", id)
		if ways := reaches(); len(ways) > 0 {
			t.Errorf("once closed, it is still reached by %v", ways)
		}
	})

	t.Run("a command is not run for someone who is no longer an admin", func(t *testing.T) {
		u.Run("person", "allow", "root", hostOf(s))
		root.run("site", "apply", u.File("site.yaml", s.YAML("managed")+command))
		bot := root.addAgent("bot", "--sites", "managed").With(t)
		u.Run("person", "set", "root", "--admin=false")
		bot.Want("denied/policy_denied", "request_fill", harness.Args{"binding_id": "managed"})
		if _, err := os.Stat(ran); err == nil {
			t.Error("the command ran")
		}
		u.Run("person", "set", "root", "--admin")
		bot.Call("request_fill", harness.Args{"binding_id": "managed"})
		if _, err := os.Stat(ran); err != nil {
			t.Errorf("the command does not run for an admin either: %v", err)
		}
	})
}

func TestRemovingAPerson(t *testing.T) {
	t.Parallel()
	u := harness.New(t)
	ada, bob := addPerson(t, u, "ada"), addPerson(t, u, "bob")
	hers, his, node := ada.addAgent("bot", "--fleet"), bob.addAgent("bot"), ada.addNode("laptop")
	u.Serve()
	ada.signIn()
	blank := harness.Args{"url": "about:blank"}
	hers.Want("ok", "browser_navigate", blank)
	herBrowser := u.Browsers()
	his.Want("ok", "browser_navigate", blank)
	if len(herBrowser) != 1 || len(u.Browsers()) != 2 {
		t.Fatalf("two people's agents run in %d browsers", len(u.Browsers()))
	}
	if status, body, _ := hers.Do(http.MethodPost, "/api/task", []byte(`{"task_id":"t","to":"laptop","instructions":"[TABS]"}`)); status != http.StatusCreated {
		t.Fatalf("%d %s", status, body)
	}
	var sockets []*websocket.Conn
	for _, address := range []string{hers.CDPURL, "ws://" + u.Addr() + "/socket/websocket?vsn=2.0.0&token=" + node, "ws://" + u.Addr() + "/changes"} {
		//nolint:bodyclose // Dial does.
		conn, _, err := websocket.Dial(t.Context(), address, &websocket.DialOptions{HTTPHeader: http.Header{"Usher-Visit": {ada.token}}})
		check(t, err)
		sockets = append(sockets, conn)
	}
	check(t, sockets[1].Write(t.Context(), websocket.MessageText, []byte(`["1","1","work:w","phx_join",{"agent_name":"laptop"}]`)))
	if _, reply, err := sockets[1].Read(t.Context()); !strings.Contains(string(reply), `"ok"`) {
		t.Fatalf("her node cannot join: %s %v", reply, err)
	}

	u.Run("person", "rm", "ada")
	if herBrowser[0].Alive() {
		t.Error("her browser outlived the command")
	}
	soon, cancel := context.WithTimeout(t.Context(), 30*time.Second) // before a silent socket would be closed anyway
	defer cancel()
	for i, conn := range sockets {
		for err := error(nil); err == nil; {
			_, _, err = conn.Read(soon)
		}
		if soon.Err() != nil {
			t.Fatalf("socket %d is still open", i)
		}
	}
	his.Want("ok", "browser_navigate", blank)
	// A later person of her name inherits nothing.
	addPerson(t, u, "ada")
	want(t, ada.portal(http.MethodGet, "/sites"), http.StatusUnauthorized, "")
	for _, token := range []string{hers.Token, node} {
		want(t, send(t, http.MethodGet, u.URL+"/api/presence", "", "Authorization", "Bearer "+token), http.StatusUnauthorized, "")
	}
	if agents := ada.run("agent", "list", "--json"); strings.TrimSpace(agents) != "[]" {
		t.Errorf("the new ada has %s", agents)
	}
	refused(t, u.Try("", "person", "rm", "owner"), "made the vault")
}

func TestPasswords(t *testing.T) {
	t.Parallel()
	u := harness.New(t)
	u.Serve()
	if page := (&person{t: t, u: u}).portal(http.MethodGet, "/"); strings.Contains(page.body+send(t, http.MethodGet, u.URL, "").body, "/people") || strings.Contains(page.body, "/sign-in") {
		t.Errorf("one person's portal speaks of a team:\n%s", page.body)
	}
	refused(t, u.Try("too short\n", "person", "add", "ada"), "12 characters")
	refused(t, u.Try("", "person", "add", "a b"), "letters")
	ada := addPerson(t, u, "Ada@example.test")
	refused(t, u.Try(ada.password(), "person", "add", "ada@example.test"), "exists")
	ada.signIn()

	u.Restart()
	want(t, ada.portal(http.MethodPost, "/nodes", "name", "n"), http.StatusPreconditionRequired, "")
	want(t, ada.portal(http.MethodPost, "/nodes", "name", "n", "passphrase", harness.Passphrase), http.StatusPreconditionRequired, "rong password")
	want(t, ada.portal(http.MethodPost, "/nodes", "name", "n", "step_up", ada.token), http.StatusPreconditionRequired, "")

	guess := func(name string) (statuses []int) {
		for range 6 {
			statuses = append(statuses, ada.portal(http.MethodPost, "/sign-in", "name", name, "password", "not the password").status)
		}
		return statuses
	}
	if known, unknown := guess(ada.name), guess("nobody"); !slices.Equal(known, []int{403, 403, 403, 403, 403, 429}) || !slices.Equal(known, unknown) {
		t.Errorf("guesses get %v at a name, and %v at nobody's", known, unknown)
	}
	want(t, ada.confirmed("/nodes", "name", "n"), http.StatusOK, "enrolled")

	u.RunWith(ada.password(), "person", "passwd", ada.name)
	want(t, ada.portal(http.MethodGet, "/sites"), http.StatusUnauthorized, "/sign-in")
	ada.signIn()
	want(t, ada.portal(http.MethodPost, "/leave"), http.StatusOK, "")
	want(t, ada.portal(http.MethodGet, "/sites"), http.StatusUnauthorized, "")
	u.AssertHidden(ada.password())
}
