package hosted_test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"usher/internal/access"
	"usher/internal/owner"
	"usher/internal/secret"
	"usher/internal/site"
	"usher/internal/store"
)

func TestAGrantGivesItsSecretOnce(t *testing.T) {
	w := newWorld(t)
	granted := w.fill(nil).want(200, `"kind":"grant"`, w.binding, "https://forge.invalid/login", "expires_at")
	w.consume(w.agent, granted.text("grant_id"), 0).want(403)
	got := w.consume(w.person, granted.text("grant_id"), 0).want(200)
	if h := got.Header(); got.Body.String() != password || h.Get("Content-Type") != "application/octet-stream" || h.Get("Cache-Control") != "no-store" ||
		h.Get("x-1claw-binding-id") != w.binding || h.Get("x-1claw-form-fingerprint") == "" {
		t.Errorf("%q with %v", got.Body, h)
	}
	w.consume(w.person, granted.text("grant_id"), 0).want(403)
	if events, err := w.Events(store.Filter{}); err != nil || !strings.Contains(fmt.Sprint(events), "password on laptop") {
		t.Errorf("the secret left unaudited: %v, %v", events, err)
	}

	moved := w.grant()
	w.consume(w.person, moved, 1).want(403, "generation_stale")
	w.consume(w.person, moved, 0).want(403)

	foreign, first := w.grant(), *w
	w.open(w.person)
	w.consume(w.person, foreign, 0).want(403)
	first.consume(w.person, foreign, 0).want(200)
}

func TestOfAHundredRacingConsumesOneWins(t *testing.T) {
	t.Run("one server", func(t *testing.T) { race(t, newWorld(t)) })
	t.Run("three replicas", func(t *testing.T) { race(t, onReplicas(t)...) })
}

func race(t *testing.T, replicas ...*world) {
	grant, start := replicas[0].grant(), make(chan struct{})
	var won, lost atomic.Int32
	var racers sync.WaitGroup
	for i := range 100 {
		w := replicas[i%len(replicas)]
		racers.Go(func() {
			<-start
			if got := w.consume(w.person, grant, 0); got.Body.String() == password {
				won.Add(1)
			} else if got.Code == 403 {
				lost.Add(1)
			}
		})
	}
	close(start)
	racers.Wait()
	if won.Load() != 1 || lost.Load() != 99 {
		t.Errorf("%d won and %d were refused", won.Load(), lost.Load())
	}
}

func TestFillChecks(t *testing.T) {
	w := newWorld(t)
	for _, c := range []struct {
		key    string
		value  any
		reason string
	}{
		{"tab_origin", "https://evil.invalid", "origin_not_allowed"},
		{"tab_origin", "https://forge.invalid@evil.invalid", "origin_not_allowed"},
		{"tab_origin", "https://evilforge.invalid", "origin_not_allowed"},
		{"tab_origin", "http://forge.invalid", "origin_not_allowed"},
		{"tab_origin", "https://forge.invalid:8443", "origin_not_allowed"},
		{"tab_origin", "https://other.invalid", "origin_not_allowed"}, // the site's, but not the binding's
		{"frame_origin", "https://evil.invalid", "frame_origin_mismatch"},
		{"frame_origin", "null", "frame_origin_mismatch"},
		{"form_action_origin", "https://evil.invalid", "form_action_not_allowed"},
		{"form_action_origin", nil, "form_action_not_allowed"},
		{"redirect_chain", []string{"forge.invalid", "evil.invalid", "forge.invalid"}, "redirect_chain_not_allowed"},
		{"form_path", "/settings", "form_fingerprint_drift"},
		{"field_names", []string{"user"}, "form_fingerprint_drift"},
		{"current_generation", 1, "generation_stale"},
		{"usher_use", object{"action": "http_request", "id": "key"}, "policy_denied"},
		{"usher_use", object{"action": "browse"}, "policy_denied"},
		{"usher_slot", "passkey", "policy_denied"},
		{"usher_slot", "api_key", "policy_denied"},
	} {
		w.fill(object{c.key: c.value}).want(403, c.reason)
	}
	for _, key := range []string{"form_path", "field_names", "redirect_chain", "current_generation", "generation"} {
		w.fill(object{key: nil}).want(400, key+" is required")
	}
	w.fill(object{"generation": "one"}).want(400)
	w.fill(object{"binding_id": "none"}).want(404)
	w.send(w.route("fills"), w.person, w.fillBody(nil)).want(403)
	for header, status := range map[string]int{"x-1claw-bridge-version": 400, "x-1claw-bridge-credential": 403, "x-1claw-bridge-session": 403, "Authorization": 401} {
		w.send(w.route("fills"), w.agent, w.fillBody(nil), header, "").want(status)
	}
	w.fill(object{"redirect_chain": []string{}}).want(200)
	check(t, w.Revoke(t.Context(), "bot", "forge"))
	w.fill(nil).want(404)
}

func TestLifetimesAndCaps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		early, late := w.grant(), w.grant()
		time.Sleep(59 * time.Second)
		w.consume(w.person, early, 0).want(200)
		time.Sleep(2 * time.Second)
		w.consume(w.person, late, 0).want(403)
		for range 3 {
			w.consume(w.person, w.grant(), 0).want(200)
		}
		w.fill(nil).want(403, "velocity_exceeded", "retry_after_ms")
		time.Sleep(10 * time.Minute)
		for range site.DefaultPerHour - 4 {
			w.consume(w.person, w.grant(), 0).want(200)
		}
		w.consume(w.person, w.grant(), 0).want(403, "velocity_exceeded") // the account's attempts
		time.Sleep(7 * time.Hour)
		w.grant()
		time.Sleep(time.Hour)
		w.fill(nil).want(403, "session_expired")
	})
}

func TestDevices(t *testing.T) {
	w := newWorld(t)
	const devices = "/v1/browser/devices"
	body := object{"label": "desk", "public_key_pin": "key"}
	w.send("POST "+devices, w.person, body).want(401)
	w.send("POST "+devices, w.person, body, "X-Auth-Confirm", w.stepUp("browser.credential.create")).want(401)
	once := w.stepUp("browser.device.pair")
	w.send("POST "+devices, w.agent, body, "X-Auth-Confirm", once).want(403)
	w.send("POST "+devices, w.person, body, "X-Auth-Confirm", once).want(201, `"credential":"bb_`)
	w.send("POST "+devices, w.person, body, "X-Auth-Confirm", once).want(401)
	w.pair("laptop", "another key").want(409)
	w.pair("", "key").want(400)
	w.tryOpen(w.agent).want(401)
	w.tryOpen(w.person, "x-1claw-bridge-version", "0.0.9").want(400)
	w.tryOpen(w.person, "x-1claw-bridge-credential", w.device+"x").want(401)

	grant := w.grant()
	w.send("DELETE "+devices+"/"+w.deviceID, w.person, nil).want(204)
	w.send("DELETE "+devices+"/none", w.person, nil).want(404)
	w.consume(w.person, grant, 0).want(403)
	w.tryOpen(w.person).want(401)
	listed := w.send("GET "+devices, w.person, nil).want(200, `"revoked_at":"20`, `"revoked_at":null`, `"platform":null`, w.deviceID)
	if strings.Contains(listed.Body.String(), "bb_") {
		t.Errorf("a credential is listed: %s", listed.Body)
	}
	w.device = w.pair("laptop", "key").want(201).text("credential")
	w.open(w.person)
	w.pair("laptop", "key").want(201)
	w.tryOpen(w.person).want(401)
}

func TestBindings(t *testing.T) {
	w := newWorld(t)
	const bindings = "/v1/browser/credentials"
	w.send("GET "+bindings, w.person, nil).want(200, `"name":"Forge"`, `"label":"Forge"`, `"allowed_hosts":[".forge.invalid"]`)
	w.bind(nil).want(409)
	grant := w.grant()
	w.send("DELETE "+bindings+"/"+w.binding, w.agent, nil).want(403)
	w.send("DELETE "+bindings+"/"+w.binding, w.person, nil).want(204)
	w.consume(w.person, grant, 0).want(404)
	w.fill(nil).want(404)
	for _, host := range []string{"*.forge.invalid", "https://forge.invalid", "forge.invalid:8443", "evil.invalid", "other.invalid"} {
		w.bind(object{"allowed_hosts": []string{host}}).want(400)
	}
	w.bind(object{"allowed_hosts": []string{}}).want(400)
	w.bind(object{"login_url": "http://forge.invalid/login"}).want(400)
	w.bind(object{"vault_id": "another"}).want(404)
	w.bind(object{"secret_path": "none/password"}).want(404)
	w.send("POST "+bindings, w.person, object{}).want(403)
	w.binding = w.bind(nil).want(201).text("id")
	check(t, w.RemoveSecret(t.Context(), "forge", "password"))
	w.consume(w.person, w.grant(), 0).want(404)
	check(t, w.RemoveSite(t.Context(), "forge"))
	w.send("GET "+bindings, w.person, nil).want(200, `{"credentials":[]}`)
}

func TestAWorkloadIsScopedAndRevocable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		_, _, err := w.AddAgent(t.Context(), owner.NewAgent{Name: "other"})
		check(t, err)
		check(t, w.AddSite(t.Context(), site.Site{ID: "wiki", LoginURL: "https://wiki.invalid/"}, secret.Value{}))
		w.pair("desk", "key").want(201)
		add := func(name string, changes object) string {
			body := with(changes, object{"name": name, "agent": "bot", "device": "laptop"})
			return w.send("POST /v1/browser/workloads", w.person, body, "X-Auth-Confirm", w.stepUp("browser.workload.create")).want(201).text("credential")
		}
		w.tryOpen(add("a", object{"agent": "other"})).want(403)
		w.tryOpen(add("b", object{"device": "desk"})).want(403)
		narrow := add("c", object{"sites": []string{"wiki"}})
		w.consume(narrow, w.grant(), 0).want(404)
		w.open(narrow)
		w.fill(nil).want(404)

		brief, lasting := add("d", object{"expires_at": time.Now().Add(time.Hour)}), add("e", nil)
		w.open(brief)
		for _, route := range []string{"GET /v1/browser/devices", "POST /v1/browser/devices", "POST /v1/browser/credentials", "POST /v1/browser/workloads", "POST /v1/auth/reauth/complete"} {
			w.send(route, lasting, object{}).want(403)
		}
		time.Sleep(2 * access.PersonTokenLife)
		w.tryOpen(brief).want(401)
		w.tryOpen(w.person).want(401)
		w.open(lasting)
		w.consume(lasting, w.grant(), 0).want(200)
		grant := w.grant()
		check(t, w.RemoveWorkload(t.Context(), "e"))
		w.consume(lasting, grant, 0).want(401)
		w.fill(nil).want(403, "session_expired")
	})
}

func TestNobodyReachesAnothersRows(t *testing.T) {
	w := newWorld(t)
	other, grant := w.neighbour(), w.grant()
	for _, path := range []string{"sessions", "fills", "fills/consume", "usher/policy", "usher/uses", "usher/approvals", "usher/keys", "usher/secrets"} {
		for _, bearer := range []string{other.person, other.agent} {
			w.send(w.route(path), bearer, w.fillBody(object{"grant_id": grant})).want(403)
			other.send(w.route(path), bearer, w.fillBody(object{"grant_id": grant})).want(403)
		}
	}
	other.fill(object{"binding_id": w.binding}).want(404)
	other.consume(other.person, grant, 0).want(403)
	for path, id := range map[string]string{"/v1/browser/devices": w.deviceID, "/v1/browser/credentials": w.binding} {
		other.send("DELETE "+path+"/"+id, other.person, nil).want(404)
		if listed := other.send("GET "+path, other.person, nil).want(200); strings.Contains(listed.Body.String(), id) {
			t.Errorf("%s lists another's", path)
		}
	}
	w.consume(w.person, grant, 0).want(200)
}
