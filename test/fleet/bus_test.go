package fleet

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"usher/test/harness"
)

// client is a Bus that fails one test.
type client struct {
	*Bus
	t   *testing.T
	ctx context.Context
}

func (b *Bus) in(t *testing.T) client {
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	t.Cleanup(cancel)
	own := *b
	own.Usher, own.Master = b.With(t), b.Master.With(t)
	return client{&own, t, ctx}
}

// has checks the members of got that want names.
func (c client) has(got, want Object) {
	c.t.Helper()
	for name, value := range want {
		if fmt.Sprint(got[name]) != fmt.Sprint(value) {
			c.t.Fatalf("%s is %.200v, want %v, in %.400v", name, got[name], value, got)
		}
	}
}

// as calls a route, such as "GET presence", and checks the answer.
func (c client) as(token, route string, body any, status int, want Object) Object {
	c.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	got, answer, err := c.Request(token, method, path, body)
	if err != nil || got != status {
		c.t.Fatalf("%s: HTTP %d, want %d: %.400v (%v)", route, got, status, answer, err)
	}
	c.has(answer, want)
	return answer
}

func (c client) call(route string, body any, status int, want Object) Object {
	c.t.Helper()
	return c.as(c.Master.Token, route, body, status, want)
}

func (c client) give(id, to, workKey string) {
	c.t.Helper()
	c.call("POST task", Object{"task_id": id, "to": to, "work_key": workKey, "instructions": "[DOM] " + id}, 201, Object{"task_id": id, "status": "queued"})
}

type member struct {
	client
	*Socket
	early []Object // events that came before a reply
}

func (c client) dial(token, workKey string) *member {
	c.t.Helper()
	s, err := c.Dial(c.ctx, token, workKey, nil)
	if err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(func() { _ = s.CloseNow() })
	return &member{client: c, Socket: s}
}

func (c client) join(token, name, workKey string) *member {
	c.t.Helper()
	m := c.dial(token, workKey)
	m.push("phx_join", Object{"agent_name": name, "role": "builder", "capabilities": []string{"os:linux"}}, "")
	return m
}

func (m *member) receive() Object {
	m.t.Helper()
	event, payload, err := m.Receive(m.ctx)
	if err != nil {
		m.t.Fatal(err)
	}
	payload["event"] = event
	return payload
}

// push sends an event, which must be refused for that reason, or with "" accepted.
func (m *member) push(event string, payload Object, reason string) Object {
	m.t.Helper()
	if err := m.Send(m.ctx, event, payload); err != nil {
		m.t.Fatal(err)
	}
	reply := m.receive()
	for ; reply["event"] != "phx_reply"; reply = m.receive() {
		m.early = append(m.early, reply)
	}
	response := reply["response"].(Object)
	if (reply["status"] == "ok") != (reason == "") || reason != "" && response["reason"] != reason {
		m.t.Fatalf("%s %v got %v, want reason %q", event, payload, reply, reason)
	}
	return response
}

// next checks the next event, which also shows that no other came first.
func (m *member) next(event, id string) Object {
	m.t.Helper()
	if len(m.early) == 0 {
		m.early = append(m.early, m.receive())
	}
	got := m.early[0]
	m.early = m.early[1:]
	m.has(got, Object{"event": event, "task_id": id})
	return got
}

func (m *member) answer(id, output string) {
	m.t.Helper()
	m.push("task.result", Object{"task_id": id, "status": "done", "output": output}, "")
}

func (m *member) isCut() {
	m.t.Helper()
	for err := error(nil); err == nil; {
		if _, _, err = m.Receive(m.ctx); m.ctx.Err() != nil {
			m.t.Fatal("the connection stays open")
		}
	}
}

func TestBus(t *testing.T) {
	t.Parallel()
	checkBus(t, Start(t))
}

func TestBusOnPostgres(t *testing.T) {
	t.Parallel()
	checkBus(t, startOn(t, harness.OnPostgres(t)))
}

func checkBus(t *testing.T, b *Bus) {
	for _, test := range []struct {
		name string
		run  func(client)
	}{
		{"tokens", tokens}, {"names", names}, {"a task's life", life}, {"isolation", isolation}, {"fan-out", fanOut},
		{"depends_on", dependencies}, {"cancel and expiry", endings}, {"revocation", revocation}, {"inbox", inbox},
		{"work keys and presence", workKeys}, {"bad input", badInput}, {"tools", masterTools}, {"no secrets", noSecrets}, {"crash", crash},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(b.in(t)) })
	}
}

func tokens(c client) {
	plain := c.AddAgent("plain").Token
	for _, route := range []string{"POST task", "GET task/x", "GET task-result/x", "POST task/x/cancel", "DELETE presence/x", "POST work-keys", "GET work-keys", "PATCH state/x"} {
		c.as("", route, nil, 401, Object{"error": "unauthorized"})
		c.as("nt_wrong", route, nil, 401, nil)
		c.as(plain, route, nil, 403, nil)
		c.as(c.NodeToken, route, nil, 403, nil)
	}
	c.as("", "GET health", nil, 200, Object{"ok": true})
	c.call("GET nothing", nil, 404, Object{"error": "not found"})
	c.as("", "GET presence", nil, 401, nil)
	for _, try := range []struct {
		token, origin string
		opens         bool
	}{{c.NodeToken, "chrome-extension://abc", true}, {c.NodeToken, "https://site.example", false}, {plain, "", false}, {"nt_wrong", "", false}} {
		header := http.Header{}
		if try.origin != "" {
			header.Set("Origin", try.origin)
		}
		s, err := c.Dial(c.ctx, try.token, "k", header)
		if (err == nil) != try.opens || err != nil && !strings.Contains(err.Error(), "403") {
			c.t.Errorf("from %q: %v", try.origin, err)
		}
		if err == nil {
			_ = s.CloseNow()
		}
	}
	c.join(c.NodeToken, "laptop", "k").push("task.assign", Object{"instructions": "[TABS]"}, "forbidden")
}

func names(c client) {
	desk := c.AddNode("desk")
	profile := c.join(desk, "desk-2", "names")
	c.AddNode("desk-2")
	profile.isCut()
	m := c.dial(desk, "names")
	for name, reason := range map[string]string{"desk": "", "desk-a1b2": "", "": "", "desk-2": "forbidden", "desk-2-a1b2": "forbidden", "desks": "forbidden", "laptop": "forbidden"} {
		m.push("phx_join", Object{"agent_name": name}, reason)
	}
	c.dial(c.Master.Token, "names").push("phx_join", Object{"agent_name": "desk-a1b2"}, "forbidden")
	for _, name := range []string{"desk", "broadcast", "a b"} {
		if out := c.Try("", "node", "add", name); out.Code != 1 || out.Stdout != "" {
			c.t.Errorf("node add %q: %+v", name, out)
		}
	}
}

func life(c client) {
	c.call("GET task-result/life", nil, 404, Object{"status": "unknown"})
	c.give("life", "laptop", "")
	c.give("life", "laptop", "")
	c.call("POST task", Object{"task_id": "life", "to": "laptop", "instructions": "other"}, 409, nil)
	c.call("GET task-result/life?wait=0.05", nil, 202, Object{"status": "queued"})

	m := c.join(c.NodeToken, "laptop-ab12", "any")
	c.has(m.next("task.assign", "life"), Object{"to": "laptop-ab12", "from": "http@controller", "instructions": "[DOM] life"})
	m.push("task.ack", Object{"task_id": "life"}, "")
	c.call("GET task/life", nil, 202, Object{"status": "running"})
	go m.Send(c.ctx, "task.result", Object{"task_id": "life", "from": "forged", "output": "first", "artifacts": []int{1}}) //nolint:errcheck // The poll fails if this does.
	c.call("GET task-result/life?wait=100", nil, 200, Object{"status": "done", "from": "laptop-ab12", "output": "first", "artifacts": "[1]"})
	c.as(c.NodeToken, "POST task/life/result", Object{"output": "second"}, 200, nil)
	c.call("GET task-result/life", nil, 200, Object{"output": "first"})

	id := c.call("POST task", Object{"to": "nobody", "instructions": "[TABS]"}, 201, Object{"status": "failed", "reason": "no_executor"})["task_id"]
	c.call(fmt.Sprint("GET task-result/", id), nil, 200, Object{"status": "failed", "reason": "no_executor"})
}

func isolation(c client) {
	otherToken, rival := c.AddNode("other"), c.AddAgentWith("rival", "--fleet").Token
	mine, sibling, other := c.join(c.NodeToken, "laptop-aaaa", "iso"), c.join(c.NodeToken, "laptop-bbbb", "iso"), c.join(otherToken, "other", "iso")
	boss, spy := c.join(c.Master.Token, "boss", "iso"), c.join(rival, "rival", "iso")
	c.give("private", "laptop-aaaa", "iso")
	for _, m := range []*member{sibling, other} {
		m.push("task.result", Object{"task_id": "private", "output": "forged"}, "unknown_task")
	}
	boss.push("task.result", Object{"task_id": "private"}, "forbidden")
	c.as(otherToken, "POST task/private/result", Object{}, 404, nil)
	for _, route := range []string{"GET task/private", "POST task/private/cancel", "POST task/private/result"} {
		c.as(rival, route, Object{}, 404, nil)
	}
	mine.next("task.assign", "private")
	mine.answer("private", "true")
	boss.next("task.assign", "private")
	c.has(boss.next("task.result", "private"), Object{"output": "true"})

	spy.push("task.assign", Object{"task_id": "public", "instructions": "[TABS]"}, "")
	for _, m := range []*member{sibling, other, spy} {
		m.next("task.assign", "public")
	}
}

func fanOut(c client) {
	c.give("early", "", "fan")
	one := c.join(c.NodeToken, "laptop-1", "fan")
	one.next("task.assign", "early")
	two, elsewhere := c.join(c.NodeToken, "laptop-2", "fan"), c.join(c.NodeToken, "laptop-3", "not-fan")
	c.give("all", "broadcast", "fan")
	one.next("task.assign", "all")
	two.next("task.assign", "all")
	elsewhere.push("task.result", Object{"task_id": "all"}, "unknown_task")
	one.answer("all", "1")
	c.call("GET task/all", nil, 200, Object{"output": "1", "unanswered": 1})
	two.push("task.blocked", Object{"task_id": "all"}, "")
	results := c.call("GET task/all?wait=100", nil, 200, Object{"count": 2, "unanswered": 0})["results"].([]any)
	c.has(results[1].(Object), Object{"from": "laptop-2", "status": "blocked"})
	c.give("own", "laptop-3", "fan")
	elsewhere.next("task.assign", "own")
}

func dependencies(c client) {
	m := c.join(c.NodeToken, "laptop-deps", "deps")
	c.call("POST task", Object{"task_id": "third", "to": "laptop-deps", "instructions": "x", "depends_on": []string{"first", "second"}}, 201, Object{"pending": true})
	for _, id := range []string{"first", "second"} {
		c.give(id, "laptop-deps", "")
		m.next("task.assign", id)
		m.answer(id, "")
	}
	m.next("task.assign", "third")
	c.call("POST task", Object{"task_id": "fourth", "to": "laptop-deps", "instructions": "x", "depends_on": []string{"first"}}, 201, Object{"pending": false})
	m.next("task.assign", "fourth")
}

func endings(c client) {
	c.give("unsent", "laptop-ends", "")
	c.call("POST task/unsent/cancel", "", 200, Object{"ok": true, "status": "cancelled"})
	c.call("POST task", Object{"task_id": "stale", "to": "laptop-ends", "instructions": "x", "expires_in": 0.05}, 201, nil)
	c.call("GET task/stale?wait=100", nil, 200, Object{"status": "failed", "reason": "expired"})
	m := c.join(c.NodeToken, "laptop-ends", "ends")
	c.give("sent", "laptop-ends", "")
	m.next("task.assign", "sent")
	c.call("POST task/sent/cancel", Object{}, 200, nil)
	m.next("task.cancel", "sent")
	c.has(m.push("task.ack", Object{"task_id": "sent"}, ""), Object{"cancelled": true})
	c.call("GET task/sent", nil, 200, Object{"status": "cancelled", "exit_code": -1})
}

func revocation(c client) {
	token := c.AddNode("lost")
	m := c.join(token, "lost", "rev")
	c.give("held", "lost", "")
	c.give("waits", "lost-zzzz", "")
	m.next("task.assign", "held")
	c.Run("node", "rm", "lost")
	m.isCut()
	for _, id := range []string{"held", "waits"} {
		c.call("GET task/"+id, nil, 200, Object{"reason": "no_executor"})
	}
	again := c.AddNode("lost")
	c.as(token, "GET presence", nil, 401, nil)
	c.as(again, "GET presence", nil, 200, nil)

	fired := c.AddAgentWith("fired", "--fleet").Token
	socket := c.join(fired, "fired", "rev")
	c.as(fired, "POST task", Object{"task_id": "orphan", "to": "lost", "instructions": "x"}, 201, nil)
	c.Run("agent", "rm", "fired")
	socket.isCut()
	c.give("wanted", "lost", "")
	c.join(again, "lost", "rev").next("task.assign", "wanted")

	var nodes []Object
	c.JSON(&nodes, "node", "list")
	if listed, _ := json.Marshal(nodes); !strings.Contains(string(listed), `Z","name":"lost"`) || strings.Contains(string(listed), "token") {
		c.t.Errorf("node list: %s", listed)
	}
}

func inbox(c client) {
	m := c.join(c.NodeToken, "laptop-chat", "chat")
	c.call("GET task-result/hud-inbox-laptop-chat", nil, 202, nil)
	for _, seq := range []int{1, 1, 2} {
		m.answer("hud-inbox-laptop-chat", fmt.Sprintf(`{"text":"hi","seq":%d}`, seq))
	}
	m.push("task.result", Object{"task_id": "hud-inbox-laptop"}, "unknown_task")
	c.call("GET task-result/hud-inbox-laptop-chat", nil, 200, Object{"count": 2})
	c.call("GET task-result/hud-inbox-laptop-chat?after=1", nil, 200, Object{"output": `{"text":"hi","seq":2}`})
	c.call("GET task-result/hud-inbox-laptop-chat?after=2", nil, 202, nil)
}

func workKeys(c client) {
	key := c.call("POST work-keys", Object{"goal": "shop"}, 201, nil)["work_key"].(string)
	c.as(c.NodeToken, "GET work-keys/latest", nil, 200, Object{"work_key": key})
	c.call("PATCH state/"+key, Object{"status": "running"}, 200, Object{"goal": "shop", "status": "running"})
	m := c.join(c.NodeToken, "laptop-keys", key)
	c.has(m.push("state.get", Object{}, "")["state"].(Object), Object{"goal": "shop"})
	m.push("state.update", Object{"goal": "mine"}, "forbidden")
	m.push("mailbox.read", Object{}, "unknown_event")
	c.call("POST task", Object{"task_id": "keyless", "instructions": "x"}, 201, Object{"work_key": key})
	m.next("task.assign", "keyless")

	c.has(c.call("GET presence?work_key="+key, nil, 200, nil)["agents"].([]any)[0].(Object), Object{"name": "laptop-keys", "role": "builder"})
	c.has(c.call("GET capabilities", nil, 200, nil)["builders"].([]any)[0].(Object), Object{"os": "linux"})
	c.call("DELETE presence/laptop-keys", nil, 200, Object{"disconnected": "laptop-keys"})
	m.isCut()
	c.call("GET presence?work_key="+key, nil, 200, Object{"agents": "[]"})
}

func badInput(c client) {
	for _, body := range []string{``, `[`, `[]`, `{"instructions":" "}`, `{"instructions":7}`, `{"instructions":"x","to":"a\nb"}`, `{"instructions":"x","expires_in":1e9}`,
		`{"instructions":"x","task_id":"hud-inbox-laptop"}`, `{"instructions":"x","task_id":"a","depends_on":["a"]}`} {
		c.call("POST task", body, 400, Object{"error": "bad_request"})
	}
	c.call("POST task", Object{"instructions": strings.Repeat("x", 4<<20+1)}, 413, nil)
	c.call("GET task/x?wait=NaN", nil, 400, nil)

	m := c.dial(c.NodeToken, "bad")
	m.push("task.ack", Object{}, "unmatched topic")
	m.push("phx_join", Object{"agent_name": "laptop-bad"}, "")
	m.push("task.result", nil, "unknown_task")
	// webclaw cuts an output anywhere, also inside a surrogate pair.
	c.call("POST task", "\ufeff"+`{"task_id":"a/b é","to":"laptop-bad","instructions":"x","unknown":1}`+"\r\n", 201, nil)
	for _, frame := range []string{`["1","9","work:bad","task.result",{"task_id":"a/b é","output":"cut \ud83d"}]`, `{}`} {
		if err := m.Write(c.ctx, websocket.MessageText, []byte(frame)); err != nil {
			c.t.Fatal(err)
		}
	}
	m.isCut()
	c.call("GET task/a%2Fb%20%C3%A9?wait=100", nil, 200, Object{"output": "cut \ufffd"})
}

func masterTools(c client) {
	m := c.join(c.NodeToken, "laptop-tool", "tool")
	if nodes := string(c.Master.Call("fleet_nodes", nil).Raw); !strings.Contains(nodes, `{"name":"laptop-tool","online":true,"work_key":"tool"}`) {
		c.t.Errorf("fleet_nodes: %s", nodes)
	}
	c.Master.Want("error/timeout", "fleet_run", harness.Args{"instructions": "[SHOT]", "to": "laptop-tool", "task_id": "tool", "wait": 0})
	m.push("task.result", Object{"task_id": "tool", "output": "pictured", "image": "data:image/jpeg;base64,/9j/"}, "")
	if got := c.Master.Want("ok", "fleet_run", harness.Args{"task_id": "tool"}); got.Text != "pictured" || !strings.Contains(string(got.Raw), `"image":"/9j/"`) {
		c.t.Errorf("fleet_run: %s", got.Raw)
	}
	c.Master.Want("error/no_executor", "fleet_run", harness.Args{"instructions": "[TABS]", "to": "nobody"})
	if status, _, err := c.AddAgent("toolless").Do("POST", "/v1/tools/fleet_nodes", []byte("{}")); status != 404 {
		c.t.Errorf("an agent without --fleet got HTTP %d (%v)", status, err)
	}
}

func noSecrets(c client) {
	const password, task = "kept-in-the-vault-5518", "[FILL] #password = {{cred:password}}"
	c.AddSite("app", "https://app.example.test/login", "ada", password)
	c.Run("agent", "grant", "boss", "app")
	m := c.join(c.NodeToken, "laptop-safe", "safe")
	c.call("POST task", Object{"task_id": "safe", "to": "laptop-safe", "instructions": task}, 201, nil)
	c.has(m.next("task.assign", "safe"), Object{"instructions": task})
}

// crash uses a node that, like webclaw, would run a task again.
func crash(c client) {
	const typed, read = "typed-into-a-page-7731", "read-from-a-page-4409"
	m := c.join(c.NodeToken, "laptop-crash", "crash")
	c.call("POST task", Object{"task_id": "answered", "to": "laptop-crash", "instructions": "[FILL] #a = " + typed}, 201, nil)
	c.give("acked", "laptop-crash", "")
	c.give("unacked", "laptop-crash", "")
	m.push("task.result", Object{"task_id": "answered", "output": read, "reason": read}, "")
	m.push("task.ack", Object{"task_id": "acked"}, "")
	c.Crash()

	m = c.join(c.NodeToken, "laptop-crash", "crash")
	m.next("task.assign", "unacked")
	m.answer("acked", "late")
	c.call("GET task/acked", nil, 200, Object{"output": "late"})
	c.call("GET task/answered", nil, 200, Object{"output": read})
	audit := c.Run("audit", "--json")
	for _, want := range []string{"FILL for laptop-crash, task answered", "FILL on laptop-crash, task answered", "fleet_join"} {
		if !strings.Contains(audit, want) {
			c.t.Errorf("the audit log lacks %q", want)
		}
	}
	c.AssertHidden(typed, read, c.NodeToken)
}

func TestLockedBus(t *testing.T) {
	t.Parallel()
	c := Start(t).in(t)
	c.give("kept", "laptop", "")
	c.Stop()
	env := c.Env
	c.Env = append(env[:len(env):len(env)], "USHER_PASSPHRASE_FILE=")
	c.Serve("--listen", c.addr)
	c.Env = env
	c.call("GET task/kept", nil, 503, nil)
	c.as(c.NodeToken, "GET presence", nil, 503, nil)
	c.Master.Want("awaiting_approval/vault_locked", "fleet_nodes", nil)
	c.Run("unlock")
	c.join(c.NodeToken, "laptop", "k").next("task.assign", "kept")
}
