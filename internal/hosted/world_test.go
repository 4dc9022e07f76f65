package hosted_test

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"usher/internal/access"
	"usher/internal/hosted"
	"usher/internal/owner"
	"usher/internal/owner/ownertest"
	"usher/internal/seal"
	"usher/internal/secret"
	"usher/internal/site"
	"usher/internal/vault"
	"usher/internal/vault/local"
	"usher/test/postgres"
)

// The tests spell the wire out, so that they hold package hostedapi to it.
type object = map[string]any

const password = "the forge's pass\xff"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// world is one person with a site, a binding, an agent, a device and a session.
type world struct {
	*testing.T
	*owner.Owner
	mux *http.ServeMux

	person, agent, agentID, device, deviceID, binding, session, sessionID string
}

func TestMain(m *testing.M) { os.Exit(postgres.Main{M: m}.Run()) }

func newWorld(t *testing.T) *world { return (&world{T: t}).servedBy(ownertest.New(t)).furnish() }

func (w world) servedBy(o *owner.Owner) *world {
	w.Owner, w.mux = o, http.NewServeMux()
	hosted.Mount(w.mux, w.Access, slog.Default())
	return &w
}

// onReplicas returns one world as three replicas see it, which share nothing but PostgreSQL.
func onReplicas(t *testing.T) (all []*world) {
	url, passphrase := postgres.Database(t), secret.New([]byte("p"))
	for i := range 3 {
		v, err := vault.OpenShared(t.Context(), url)
		check(t, err)
		if i == 0 {
			check(t, v.Create(t.Context(), passphrase, seal.Cheap))
		}
		check(t, v.Unlock(passphrase))
		a, err := access.New(v, local.New(v), access.Options{})
		check(t, err)
		t.Cleanup(func() { check(t, a.Close()) })
		if o := owner.New(a, a.CatchUp); i == 0 {
			all = append(all, (&world{T: t}).servedBy(o).furnish())
		} else {
			all = append(all, all[0].servedBy(o))
		}
	}
	return all
}

// neighbour is another person on the same server.
func (w *world) neighbour() *world {
	p, err := w.AddPerson(w.Context(), owner.NewPerson{Name: "grace", Subject: "grace"})
	check(w.T, err)
	return (&world{T: w.T, Owner: owner.For(w.Access, p.ID, w.Access.CatchUp), mux: w.mux}).furnish()
}

func (w *world) furnish() *world {
	hosts, err := site.ParseHosts([]string{".forge.invalid", "other.invalid", "idp.invalid"})
	check(w.T, err)
	forge := site.Site{ID: "forge", LoginURL: "https://forge.invalid/login", Username: "ada", Hosts: hosts[:2], SSOHosts: hosts[2:],
		Captures: []site.Capture{{ID: "key", URL: "https://forge.invalid/keys", Value: site.Value{Selector: "#key"}}}}
	check(w.T, w.AddSite(w.Context(), forge, secret.New([]byte(password))))
	agent, token, err := w.AddAgent(w.Context(), owner.NewAgent{Name: "bot", Sites: []string{"forge"}})
	check(w.T, err)
	w.agent, w.agentID = token, agent.ID
	w.person, _, err = w.Access.Admit(w.Context(), w.me(), "test")
	check(w.T, err)
	paired := w.pair("laptop", "key").want(201)
	w.device, w.deviceID = paired.text("credential"), paired.text("device_id")
	w.binding = w.bind(nil).want(201).text("id")
	w.open(w.person)
	return w
}

func (w *world) me() *access.Person {
	p, err := w.Me()
	check(w.T, err)
	return p
}

func (w *world) stepUp(purpose string) string {
	token, _, err := w.Access.StepUp(w.Context(), w.me(), purpose)
	check(w.T, err)
	return token
}

func (w *world) pair(label, key string) answer {
	return w.send("POST /v1/browser/devices", w.person, object{"label": label, "public_key_pin": key}, "X-Auth-Confirm", w.stepUp("browser.device.pair"))
}

func (w *world) bind(changes object) answer {
	return w.send("POST /v1/browser/credentials", w.person, with(changes, object{
		"name": "Forge", "vault_id": "default", "secret_path": "forge/password", "login_url": "https://forge.invalid/login",
		"allowed_hosts": []string{".forge.invalid"}, "sso_hosts": []string{"idp.invalid"},
		"form_fingerprint": object{"path_pattern": "/log*", "field_names": []string{"pass"}},
	}), "X-Auth-Confirm", w.stepUp("browser.credential.create"))
}

func (w *world) route(path string) string {
	if path == "usher/policy" {
		return "GET /v1/agents/" + w.agentID + "/browser/" + path
	}
	return "POST /v1/agents/" + w.agentID + "/browser/" + path
}

func (w *world) tryOpen(bearer string, headers ...string) answer {
	return w.send(w.route("sessions"), bearer, object{"agent_id": w.agentID, "client_id": "test"}, headers...)
}

func (w *world) open(bearer string) {
	opened := w.tryOpen(bearer).want(200)
	w.session, w.sessionID = opened.text("session_token"), opened.text("session_id")
}

func (w *world) fillBody(changes object) object {
	return with(changes, object{
		"session_id": w.sessionID, "binding_id": w.binding, "frame_id": "top", "generation": 0, "current_generation": 0,
		"tab_origin": "https://forge.invalid", "frame_origin": "https://id.forge.invalid", "form_action_origin": "https://idp.invalid",
		"form_path": "/login", "field_names": []string{"user", "pass"}, "redirect_chain": []string{"forge.invalid", "idp.invalid"},
	})
}

func (w *world) fill(changes object) answer {
	return w.send(w.route("fills"), w.agent, w.fillBody(changes))
}

func (w *world) grant() string { return w.fill(nil).want(200).text("grant_id") }

func (w *world) consume(bearer, grant string, generation int) answer {
	return w.send(w.route("fills/consume"), bearer, object{"session_id": w.sessionID, "grant_id": grant, "generation": generation})
}

// with changes an object. Nil removes a key.
func with(changes, base object) object {
	maps.Copy(base, changes)
	maps.DeleteFunc(base, func(_ string, value any) bool { return value == nil })
	return base
}

// send takes further headers as pairs of name and value.
func (w *world) send(route, bearer string, body object, headers ...string) answer {
	text, _ := json.Marshal(body)
	method, path, _ := strings.Cut(route, " ")
	r := httptest.NewRequest(method, path, bytes.NewReader(text))
	headers = append([]string{"Authorization", "Bearer " + bearer, "x-1claw-bridge-version", "0.1.0",
		"x-1claw-bridge-credential", w.device, "x-1claw-bridge-session", w.session}, headers...)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	a := answer{httptest.NewRecorder(), w.T}
	w.mux.ServeHTTP(a, r)
	return a
}

type answer struct {
	*httptest.ResponseRecorder
	t *testing.T
}

func (a answer) object() (o object) {
	_ = json.Unmarshal(a.Body.Bytes(), &o)
	return o
}

func (a answer) text(key string) string {
	text, _ := a.object()[key].(string)
	return text
}

// want checks the status, the envelope of an error, and that the body holds some texts.
func (a answer) want(status int, texts ...string) answer {
	a.t.Helper()
	if a.Code != status {
		a.t.Fatalf("%d %s, want %d", a.Code, a.Body, status)
	}
	if status >= 400 && (a.Header().Get("Content-Type") != "application/problem+json" || a.object()["status"] != float64(status) ||
		a.text("type") == "" || a.text("title") == "" || a.text("detail") == "") {
		a.t.Errorf("not a problem document: %s", a.Body)
	}
	for _, text := range texts {
		if !strings.Contains(a.Body.String(), text) {
			a.t.Errorf("%s lacks %q", a.Body, text)
		}
	}
	return a
}
