package hosted_test

import (
	"bytes"
	"encoding/base64"
	"net/http/httptest"
	"strings"
	"testing"
)

// No body or version makes a route fail, or gives the password without a grant.
func FuzzBridgeRoutes(f *testing.F) {
	paths := []string{"sessions", "fills", "fills/consume", "usher/policy"}
	f.Add(uint8(0), "0.1.0", `{"agent_id":"AGENT","client_id":"a"}`)
	f.Add(uint8(1), "9.0.0-rc", `{"session_id":"SESSION","binding_id":"BINDING","frame_id":"top","generation":0,"current_generation":0,
		"tab_origin":"https://forge.invalid","frame_origin":"https://forge.invalid","form_action_origin":"https://idp.invalid",
		"form_path":"/login","field_names":["pass"],"redirect_chain":["forge.invalid"]}`)
	f.Add(uint8(2), "0.1.0", `{"session_id":"SESSION","grant_id":"BINDING","generation":0}`)
	f.Fuzz(func(t *testing.T, path uint8, version, body string) {
		w := newWorld(t)
		method, route, _ := strings.Cut(w.route(paths[int(path)%len(paths)]), " ")
		body = strings.NewReplacer("AGENT", w.agentID, "SESSION", w.sessionID, "BINDING", w.binding).Replace(body)
		for _, bearer := range []string{w.agent, w.person} {
			r := httptest.NewRequest(method, route, strings.NewReader(body))
			for name, value := range map[string]string{"Authorization": "Bearer " + bearer, "x-1claw-bridge-version": version,
				"x-1claw-bridge-credential": w.device, "x-1claw-bridge-session": w.session} {
				r.Header.Set(name, value)
			}
			a := answer{httptest.NewRecorder(), t}
			w.mux.ServeHTTP(a, r)
			a.want(min(a.Code, 499))
			if got := a.Body.Bytes(); bytes.Contains(got, []byte(password[:12])) || bytes.Contains(got, base64.StdEncoding.AppendEncode(nil, []byte(password[:12]))) {
				t.Fatalf("%s gave the password: %s", route, got)
			}
		}
	})
}
