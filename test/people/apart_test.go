package people_test

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"usher/internal/store"
	"usher/internal/vault"
	"usher/test/fixture"
	"usher/test/harness"
)

// routeTable reads every pattern out of the source, so that a new route is tried without being listed here.
// Those of package hosted need a device and a session, and its TestNobodyReachesAnothersRows tries them.
func routeTable(t *testing.T) (routes []string) {
	pattern := regexp.MustCompile(`"((?:GET|POST|PUT|PATCH|DELETE) /[^" ]*)"|Handle(?:Func)?\("(/[^"]+)"`)
	for _, door := range []string{"server", "portal", "bus", "gate", "tools", "audio"} {
		files, err := filepath.Glob(filepath.Join(harness.Root(t), "internal", door, "*.go"))
		check(t, err)
		for _, file := range slices.DeleteFunc(files, func(f string) bool { return strings.HasSuffix(f, "_test.go") }) {
			source, err := os.ReadFile(file)
			check(t, err)
			for _, m := range pattern.FindAllStringSubmatch(string(source), -1) {
				if m[1] != "" {
					routes = append(routes, m[1])
				} else {
					routes = append(routes, "GET "+m[2], "PUT "+m[2], "DELETE "+m[2])
				}
			}
		}
	}
	// Signing out would end the test's visit, and the tools are tried one by one.
	routes = slices.DeleteFunc(routes, func(r string) bool { return r == "POST /leave" || r == "POST /v1/tools/{name}" })
	if len(routes) < 70 {
		t.Fatalf("only %d routes were found", len(routes))
	}
	return routes
}

// rowsOf prints each row that a person has, in every table that has a person.
func rowsOf(t *testing.T, u *harness.Usher, name string) string {
	u.Run("audit") // has the server write what it has in hand
	db, err := store.Open(t.Context(), vault.Path(u.Home))
	check(t, err)
	defer db.Close()
	var tables []string
	check(t, db.Rows(`SELECT m.name FROM sqlite_master m, pragma_table_info(m.name) c WHERE m.type = 'table' AND c.name = 'person'`, nil, func(rows *sql.Rows) error {
		tables = append(tables, "")
		return rows.Scan(&tables[len(tables)-1])
	}))
	var all strings.Builder
	for _, table := range tables {
		check(t, db.Rows(`SELECT * FROM `+table+` WHERE person = (SELECT id FROM people WHERE name = $1)`, []any{name}, func(rows *sql.Rows) error {
			columns, _ := rows.Columns()
			values, into := make([]any, len(columns)), make([]any, len(columns))
			for i := range values {
				into[i] = &values[i]
			}
			err := rows.Scan(into...)
			fmt.Fprintf(&all, "%s %.40q\n", table, values)
			return err
		}))
	}
	return all.String()
}

// caller has one of each of a person's credentials.
type caller struct {
	*person
	agent *harness.Agent
	node  string
}

var wildcard = regexp.MustCompile(`\{[a-z.]+\}`)

// sweep tries every route and tool, naming id wherever a request can name something. It returns the answers.
func (c caller) sweep(routes []string, id string) (answers []string) {
	note := func(what string, got answer) {
		answers = append(answers, fmt.Sprint(what, " ", got.status, " ", got.body))
	}
	body, _ := json.Marshal(map[string]string{"to": id, "work_key": id, "instructions": "[TABS]", "goal": "changed"})
	for _, route := range routes {
		method, path, _ := strings.Cut(strings.NewReplacer("{$}", "", "{token}", c.agent.Token, "{rest...}", "json/list").Replace(route), " ")
		path = wildcard.ReplaceAllString(path, id) + "?site=" + id + "&agent=" + id
		if first := strings.Split(path, "/")[1]; !slices.Contains([]string{"v1", "api", "cdp", "socket"}, first) {
			note(route, c.portal(method, path, "passphrase", c.password(), "id", id, "sites", id, "site", id, "slot", "password",
				"value", "changed", "how", "test", "answer", "deny", "address", "example.test:1", "origin", "https://example.test"))
			continue
		}
		for _, token := range []string{c.agent.Token, c.node, c.token} {
			note(route, send(c.t, method, "http://"+c.u.Addr()+path, string(body), "Authorization", "Bearer "+token, "Content-Type", "application/json"))
		}
	}
	for tool, args := range map[string]harness.Args{
		"list_sites": {}, "fleet_nodes": {}, "request_fill": {"binding_id": id}, "http_request": {"site_id": id, "url": "/"},
		"begin_credential_registration": {"site_id": id}, "begin_credential_capture": {"site_id": id},
		"get_approval_status": {"approval_id": id, "wait": 0}, "fleet_run": {"task_id": id, "wait": 0}, "browser_tabs": {"action": "list"},
	} {
		text, _ := json.Marshal(args)
		note(tool, send(c.t, http.MethodPost, "http://"+c.u.Addr()+"/v1/tools/"+tool, string(text), "Authorization", "Bearer "+c.agent.Token))
	}
	return answers
}

func TestNoPersonReachesAnothersRows(t *testing.T) {
	t.Parallel()
	// Her site, agent, node, task, work key and file are all called hers, and each holds the word private.
	const hers, private = "hers", "private0"
	u, s := harness.New(t), fixture.Start(t, "plain")
	ada := caller{person: addPerson(t, u, "ada")}
	ada.addSite(s, hers, "approval: always\nfields: {'#"+private+"': x}\n")
	ada.run("site", "apply", u.File("other.yaml", "{id: "+private+", login_url: 'https://"+private+".example.test/', username: "+private+"}"))
	ada.agent, ada.node = ada.addAgent(hers, "--sites", hers+","+private, "--fleet"), ada.addNode(hers)
	ada.addNode(private)
	// Being an admin gives no way into another person's rows either, except by the People page.
	bob := caller{person: addPerson(t, u, "bob", "--admin")}
	bob.run("site", "apply", u.File("his.yaml", "{id: his, login_url: 'https://his.example.test/'}"))
	bob.agent, bob.node = bob.addAgent("his", "--sites", "his", "--fleet"), bob.addNode("his")
	u.Serve()
	ada.signIn()
	bob.signIn()

	approval := ada.agent.Want("awaiting_approval/policy", "request_fill", harness.Args{"binding_id": hers}).ApprovalID
	ada.agent.Want("ok", "browser_navigate", harness.Args{"url": "data:text/html,<title>" + private + "</title>"})
	for _, request := range [][3]string{
		{"PUT", "/v1/files/" + hers, private},
		{"POST", "/api/task", `{"task_id":"hers","to":"hers","instructions":"[OPEN] https://` + private + `.example.test/"}`},
		{"POST", "/api/task/hers/result", `{"status":"done","output":"` + private + `"}`},
		{"POST", "/api/task", `{"task_id":"hers-open","to":"hers","instructions":"[TABS]"}`},
		{"PATCH", "/api/state/" + hers, `{"goal":"` + private + `"}`},
	} {
		if status, body, err := ada.agent.Do(request[0], request[1], []byte(request[2])); status/100 != 2 {
			t.Fatalf("%v: %d %s %v", request, status, body, err)
		}
	}
	ids := []string{approval, filepath.Base(ada.agent.FilesDir), hers + "-open", hers}
	routes := routeTable(t)
	stable := func() string { // her browser saves its state when it likes
		return regexp.MustCompile(`(?m)^records .*"state".*\n`).ReplaceAllString(rowsOf(t, u, "ada"), "")
	}
	before := stable()

	for _, id := range ids {
		for _, got := range bob.sweep(routes, id) {
			// The People page lists the addresses that admins have opened.
			if strings.Contains(got, private) || strings.Contains(got, hostOf(s)) && !strings.HasPrefix(got, "GET /people ") {
				t.Errorf("naming %s, bob was shown something of ada's: %.600s", id, got)
			}
		}
	}
	if after := stable(); after != before {
		t.Errorf("bob changed ada's rows from\n%s\nto\n%s", before, after)
	}
	if _, file, _ := ada.agent.Do("GET", "/v1/files/"+hers, nil); string(file) != private || s.Submissions() > 0 {
		t.Errorf("her file holds %q, and her site had %d sign-ins", file, s.Submissions())
	}
	want(t, bob.portal(http.MethodGet, "/sites"), http.StatusOK, "his") // his visit lasted

	// The control: from her, the same requests show her rows, and change them.
	reading := slices.DeleteFunc(slices.Clone(routes), func(r string) bool { return !strings.HasPrefix(r, "GET ") })
	shown := slices.DeleteFunc(ada.sweep(reading, hers), func(got string) bool { return !strings.Contains(got, private) })
	if ada.sweep(slices.DeleteFunc(routes, func(r string) bool { return !strings.HasSuffix(r, "/remove") }), hers); len(shown) < 10 || strings.Contains(ada.run("site", "list"), hers) {
		t.Errorf("her own requests showed her rows only %d times, or removed nothing", len(shown))
	}
}
