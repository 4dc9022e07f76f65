package openapi

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"usher/test/fixture"
	"usher/test/harness"
)

const personsPassword = "a person's password"

// Every documented operation must succeed once on the real server.
func TestAnswersConform(t *testing.T) {
	u, s := harness.New(t), fixture.Start(t, "plain")
	u.Apply(s.YAML("app") + "signup: {url: " + s.URL + "/signup, email: ada@example.com}\n" +
		fmt.Sprintf("captures: [{id: key, url: %q, value: {selector: %q}}, {id: spare, url: %[1]q, value: {selector: %[2]q}}]\n", s.HomeURL, fixture.Greeting))
	u.AddSite("guarded", s.LoginURL, "grace", "unused", "--approval", "always")
	u.Run("binding", "add", "guarded")
	u.SetSecret("app", "password", fixture.Password)
	u.RunWith(personsPassword, "person", "passwd", "owner")
	bot := u.AddAgentWith("bot", "--sites", "app,guarded", "--fleet")
	var node struct{ Token string }
	u.JSON(&node, "node", "add", "laptop")
	u.Serve("--voice")

	anyone := newClient(t, "http://"+u.Addr())
	agent := anyone.as(bot.Token)
	useFiles(agent)
	useTools(agent, s)
	useVoice(anyone, agent)
	useProtocols(anyone, bot.Token)
	useFleet(anyone, agent, node.Token)
	useHostedVault(anyone, bot.Token, s)
	for _, path := range []string{"/healthz", "/metrics", "/robots.txt"} {
		anyone.send(200, "GET "+path, nil)
	}
	for _, route := range []string{"GET /v1/tools", "GET /api/presence", "GET /v1/browser/devices", "GET /v1/files"} {
		anyone.send(401, route, nil)
		agent.with("Origin", s.URL).send(403, route, nil)
	}
	if len(anyone.unseen) > 0 {
		t.Errorf("documented, and never seen to work: %q", slices.Sorted(maps.Keys(anyone.unseen)))
	}

	for _, wrong := range []string{`{"status": "fine"}`, `{"status": "filled", "password": "x"}`} {
		if agent.checkAnswer("POST /v1/tools/request_fill", 200, "application/json", []byte(wrong)) == nil {
			t.Errorf("the validator accepts %s", wrong)
		}
	}
}

func useFiles(agent client) {
	agent.with("Content-Type", "application/octet-stream").send(200, "PUT /v1/files/note.txt", "hello")
	agent.send(200, "GET /v1/files", nil)
	agent.send(200, "GET /v1/files/note.txt", nil)
	agent.with("Range", "bytes=1-2").send(206, "GET /v1/files/note.txt", nil)
	agent.send(204, "DELETE /v1/files/note.txt", nil)
	agent.send(404, "GET /v1/files/note.txt", nil)
}

func useTools(agent client, s *fixture.Site) {
	for _, listed := range agent.send(200, "GET /v1/tools", nil).object["tools"].([]any) {
		if name := listed.(object)["name"].(string); !agent.unseen["POST /v1/tools/"+name] {
			agent.t.Errorf("the tool %s is not described", name)
		}
	}
	agent.send(400, "POST /v1/tools/request_fill", object{})
	const page = `data:text/html,<input id=i><select id=s><option>a</select><button id=b>B</button><input id=f type=file>`
	for _, call := range []struct {
		tool, status string
		args         object
	}{
		{"list_sites", "<nil>", object{}},
		{"request_fill", "filled", object{"binding_id": "app", "selector": "ignored"}},
		{"begin_credential_registration", "denied", object{"site_id": "app"}},
		{"begin_credential_capture", "captured", object{"site_id": "key"}},
		{"http_request", "ok", object{"site_id": "app", "url": s.HomeURL, "headers": object{"Accept": "text/html"}}},
		{"get_approval_status", "denied", object{"approval_id": "none"}},
		{"request_fill", "awaiting_approval", object{"binding_id": "guarded"}},
		{"browser_navigate", "ok", object{"url": s.HomeURL}},
		{"browser_network_requests", "ok", object{"static": true}},
		{"browser_network_request", "ok", object{"index": 1}},
		{"browser_download", "ok", object{"url": s.HomeURL}},
		{"browser_navigate", "ok", object{"url": page}},
		{"browser_resize", "ok", object{"width": 400, "height": 300}},
		{"browser_snapshot", "ok", object{}},
		{"browser_find", "ok", object{"text": "B"}},
		{"browser_read_text", "ok", object{}},
		{"browser_wait_for", "ok", object{"text": "B"}},
		{"browser_take_screenshot", "ok", object{}},
		{"browser_console_messages", "ok", object{}},
		{"browser_click", "ok", object{"target": "#b", "element": "the button"}},
		{"browser_hover", "ok", object{"target": "#b"}},
		{"browser_drag", "ok", object{"startTarget": "#b", "endTarget": "#i"}},
		{"browser_type", "ok", object{"target": "#i", "text": "a"}},
		{"browser_fill_form", "ok", object{"fields": []object{{"target": "#i", "value": "b", "type": "textbox"}}}},
		{"browser_select_option", "ok", object{"target": "#s", "values": []string{"a"}}},
		{"browser_press_key", "ok", object{"key": "a"}},
		{"browser_evaluate", "ok", object{"function": "1", "filename": "one.json"}},
		{"browser_file_upload", "ok", object{"target": "#f", "paths": []string{"one.json"}}},
		{"browser_drop", "error", object{"target": "#b", "paths": []string{"one.json"}}},
		{"browser_emulate_media", "ok", object{"colorScheme": "dark"}},
		{"browser_handle_dialog", "error", object{"accept": true}},
		{"browser_navigate_back", "ok", object{}},
		{"browser_close", "ok", object{}},
		{"browser_tabs", "ok", object{"action": "new"}},
		{"fleet_nodes", "<nil>", object{}},
		{"fleet_run", "error", object{"instructions": "[TABS]", "to": "nobody"}},
	} {
		if got := agent.send(200, "POST /v1/tools/"+call.tool, call.args); got.text("status") != call.status {
			agent.t.Errorf("%s = %v, want %s", call.tool, got.object, call.status)
		}
	}
}

func useVoice(anyone, agent client) {
	started := agent.send(200, "POST /v1/tools/browser_audio_start", object{})
	stream := strings.TrimPrefix(started.text("stream_url"), anyone.url)
	anyone.send(200, "GET "+stream, nil)
	anyone.send(200, "POST "+strings.TrimPrefix(started.text("clear_url"), anyone.url), nil)
	anyone.send(415, "POST "+stream, object{})
	anyone.with("Content-Type", "audio/pcm").send(200, "POST "+stream, "\x00\x00")
	agent.send(200, "POST /v1/tools/browser_audio_stop", object{})
}

func upgrading(c client) client {
	return c.with("Connection", "Upgrade", "Upgrade", "websocket", "Sec-WebSocket-Version", "13", "Sec-WebSocket-Key", "AAAAAAAAAAAAAAAAAAAAAA==")
}

func useProtocols(anyone client, token string) {
	anyone.send(200, "GET /cdp/"+token+"/json/version", nil)
	anyone.send(200, "GET /cdp/"+token+"/json/list", nil)
	anyone.send(426, "GET /cdp/"+token, nil)
	upgrading(anyone).send(101, "GET /cdp/"+token, nil)

	mcp := anyone.as(token).with("Accept", "application/json, text/event-stream")
	opened := mcp.send(200, "POST /mcp", object{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": object{
		"protocolVersion": "2025-06-18", "capabilities": object{}, "clientInfo": object{"name": "test", "version": "1"},
	}})
	mcp = mcp.with("Mcp-Session-Id", opened.Header.Get("Mcp-Session-Id"))
	mcp.send(202, "POST /mcp", object{"jsonrpc": "2.0", "method": "notifications/initialized"})
	mcp.send(200, "GET /mcp", nil)
	mcp.send(204, "DELETE /mcp", nil)
}

// join returns once a node is on a work key.
func join(c client, token, key, name string) {
	socket, _, err := websocket.Dial(c.t.Context(), c.url+"/socket/websocket?vsn=2.0.0&token="+token, nil) //nolint:bodyclose // Dial closes it.
	check(c.t, err)
	c.t.Cleanup(func() { _ = socket.CloseNow() })
	check(c.t, wsjson.Write(c.t.Context(), socket, []any{"1", "1", "work:" + key, "phx_join", object{"agent_name": name, "role": "builder"}}))
	check(c.t, wsjson.Read(c.t.Context(), socket, new(any)))
}

func useFleet(anyone, master client, nodeToken string) {
	anyone.send(200, "GET /api/health", nil)
	master.send(404, "GET /api/work-keys/latest", nil)
	key := master.send(201, "POST /api/work-keys", object{"goal": "test"}).text("work_key")
	master.send(200, "GET /api/work-keys", nil)
	master.send(200, "PATCH /api/state/"+key, object{"status": "running"})
	node := anyone.as(nodeToken)
	upgrading(node).send(101, "GET /socket/websocket?vsn=2.0.0", nil)
	for _, name := range []string{"laptop-a", "laptop-b"} {
		join(node, nodeToken, key, name)
	}
	for _, path := range []string{"presence?work_key=" + key, "capabilities", "work-keys/latest", "state/" + key} {
		node.send(200, "GET /api/"+path, nil)
	}
	master.send(201, "POST /api/task", object{"task_id": "both", "instructions": "[TABS]"})
	master.send(202, "GET /api/task/both?wait=0", nil)
	for _, name := range []string{"laptop-a", "laptop-b"} {
		node.send(200, "POST /api/task/both/result", object{"from": name, "output": "none", "exit_code": 0})
		master.send(200, "GET /api/task-result/both", nil)
	}
	master.send(201, "POST /api/task", object{"task_id": "later", "instructions": "[TABS]", "to": "laptop", "expires_in": 60})
	master.send(200, "POST /api/task/later/cancel", nil)
	master.send(404, "GET /api/task-result/none", nil)
	master.send(200, "DELETE /api/presence/laptop-a", nil)
	master.send(200, "DELETE /api/presence/nobody", nil)
}

func useHostedVault(anyone client, agentToken string, s *fixture.Site) {
	token := anyone.send(200, "POST /v1/auth/token", object{"name": "owner", "password": personsPassword}).text("access_token")
	person := anyone.as(token).with("X-1claw-Bridge-Version", "0.1.0")
	confirmed := func(purpose string) client {
		up := person.send(200, "POST /v1/auth/reauth/complete", object{"method": "password", "purpose": purpose, "password": personsPassword})
		return person.with("X-Auth-Confirm", up.text("reauth_token"))
	}
	device := confirmed("browser.device.pair").send(201, "POST /v1/browser/devices", object{"label": "runner", "public_key_pin": "key"})
	host, _, _ := strings.Cut(strings.TrimPrefix(s.URL, "http://"), ":")
	binding := confirmed("browser.credential.create").send(201, "POST /v1/browser/credentials", object{
		"name": "App", "vault_id": "default", "secret_path": "app/password", "login_url": s.LoginURL, "allowed_hosts": []string{host},
	}).text("id")
	confirmed("browser.workload.create").send(201, "POST /v1/browser/workloads", object{"name": "ci", "agent": "bot", "device": "runner"})

	const root = " /v1/agents/bot/browser/"
	holder := person.with("X-1claw-Bridge-Credential", device.text("credential"))
	session := holder.send(200, "POST"+root+"sessions", object{"agent_id": "bot", "client_id": "test"})
	holder = holder.with("X-1claw-Bridge-Session", session.text("session_token"))
	agent := holder.as(agentToken)
	grant := agent.send(200, "POST"+root+"fills", object{
		"session_id": session.text("session_id"), "binding_id": binding, "frame_id": "top", "generation": 0, "current_generation": 0,
		"tab_origin": s.URL, "frame_origin": s.URL, "form_action_origin": s.URL, "form_path": "/", "field_names": []string{}, "redirect_chain": []string{},
	})
	holder.send(200, "POST"+root+"fills/consume", object{"session_id": session.text("session_id"), "grant_id": grant.text("grant_id"), "generation": 0})
	agent.send(200, "GET"+root+"usher/policy", nil)
	agent.send(200, "POST"+root+"usher/uses", object{"action": "sign_in", "id": "app"})
	agent.send(200, "POST"+root+"usher/keys", object{"id": "key"})
	waiting := agent.send(200, "POST"+root+"usher/uses", object{"action": "sign_in", "id": "guarded"})
	agent.send(200, "POST"+root+"usher/approvals", object{"approval_id": waiting.text("approval_id")})
	holder.send(204, "POST"+root+"usher/secrets", object{"site": "app", "slot": "capture:spare", "value": "a2V5"})

	for _, made := range [][2]string{{"workloads", "ci"}, {"credentials", binding}, {"devices", device.text("device_id")}} {
		person.send(200, "GET /v1/browser/"+made[0], nil)
		person.send(204, "DELETE /v1/browser/"+made[0]+"/"+made[1], nil)
	}
}
