package hosted

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"usher/test/fixture"
	"usher/test/harness"
)

const bindingID = "0b1f6f0e-3c53-4d0c-9d55-5d3f2a7c9e11"

// published is a server with only the routes that 1Claw publishes. It trusts nothing of usher's to spell them.
type published struct {
	mu       sync.Mutex
	bodies   map[string]map[string]any // the last, by route
	refusal  string
	sessions int
}

func (p *published) start(t *testing.T, s *fixture.Site) string {
	login, _ := url.Parse(s.LoginURL)
	mux := http.NewServeMux()
	handle := func(route, bearer string, answer func(http.ResponseWriter)) {
		mux.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
			p.mu.Lock()
			defer p.mu.Unlock()
			want := map[string]string{"Authorization": "Bearer " + bearer}
			if r.Method == http.MethodPost {
				want["x-1claw-bridge-credential"], want["x-1claw-bridge-version"] = "bb_device", "0.1.0"
			}
			if strings.Contains(route, "fills") {
				want["x-1claw-bridge-session"] = fmt.Sprint("bs_", p.sessions)
			}
			for name, value := range want {
				if r.Header.Get(name) != value {
					t.Errorf("%s: %s is %q", route, name, r.Header.Get(name))
				}
			}
			var body map[string]any
			_ = json.NewDecoder(r.Body).Decode(&body)
			p.bodies[route[strings.LastIndex(route, "/")+1:]] = body
			answer(w)
		})
	}
	handle("GET /v1/browser/credentials", "1ck_person", func(w http.ResponseWriter) {
		fmt.Fprintf(w, `{"credentials":[{"id":%q,"name":"App","login_url":%q,"allowed_hosts":[%q]},{"id":"broken","login_url":"ftp://x"}]}`, bindingID, s.LoginURL, login.Hostname())
	})
	handle("POST /v1/agents/a1/browser/sessions", "1ck_person", func(w http.ResponseWriter) {
		p.sessions++
		fmt.Fprintf(w, `{"session_id":"s%d","session_token":"bs_%[1]d","expires_at":%q}`, p.sessions, time.Now().Add(8*time.Hour).Format(time.RFC3339))
	})
	handle("POST /v1/agents/a1/browser/fills", "agent.j.wt", func(w http.ResponseWriter) {
		if p.refusal != "" {
			w.WriteHeader(http.StatusForbidden)
			fmt.Fprintf(w, `{"type":"about:blank","title":"Forbidden","status":403,"detail":"Fill denied: %s"}`, p.refusal)
			p.refusal = ""
			return
		}
		_, _ = io.WriteString(w, `{"kind":"grant","grant_id":"g1"}`)
	})
	handle("POST /v1/agents/a1/browser/fills/consume", "1ck_person", func(w http.ResponseWriter) {
		w.Header().Set("Content-Type", "application/octet-stream")
		_, _ = io.WriteString(w, fixture.Password)
	})
	mux.HandleFunc("/", func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s %s is not published", r.Method, r.URL) })
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}

func (p *published) refuseOnce(reason string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refusal = reason
}

func TestAgainstThePublishedRoutes(t *testing.T) {
	s, vault := fixture.Start(t, "plain"), &published{bodies: map[string]map[string]any{}}
	address, near := vault.start(t, s), harness.Bare(t)
	near.Env = append(near.Env, "USHER_DEVICE_CREDENTIAL=bb_device", "USHER_PERSON_TOKEN=1ck_person", "USHER_AGENT_TOKEN=agent.j.wt", "USHER_AGENT_ID=a1")
	near.Serve("--vault", address, "--vault-sites", near.File("sites.yaml", s.YAML("App")+"signup: {url: "+s.URL+"/signup}\n"))
	bot, args := near.AgentWithToken("agent.j.wt"), harness.Args{"binding_id": bindingID}

	names := bot.MCP().Names()
	for tool, want := range map[string]bool{"request_fill": true, "begin_credential_registration": false, "begin_credential_capture": false, "get_approval_status": false} {
		if slices.Contains(names, tool) != want {
			t.Errorf("%s is listed: %v", tool, !want)
		}
	}
	vault.refuseOnce("velocity_exceeded")
	bot.Want("denied/velocity_exceeded", "request_fill", args)
	vault.refuseOnce("session_expired")
	bot.Want("filled", "request_fill", args)
	near.AssertHidden(fixture.Password)

	vault.mu.Lock()
	defer vault.mu.Unlock()
	login, _ := url.Parse(s.LoginURL)
	fill := vault.bodies["fills"]
	want := map[string]any{
		"session_id": "s2", "binding_id": bindingID, "tab_origin": s.URL, "frame_origin": s.URL, "form_action_origin": s.URL,
		"form_path": login.Path, "field_names": []string{"username", "password"}, "redirect_chain": []string{login.Hostname()},
		"generation": 1, "current_generation": 1, "frame_id": fill["frame_id"],
	}
	if fmt.Sprint(fill) != fmt.Sprint(want) || fill["frame_id"] == "" {
		t.Errorf("the fill was\n%v, want\n%v", fill, want)
	}
	if got := fmt.Sprint(vault.bodies["consume"]); got != "map[generation:1 grant_id:g1 session_id:s2]" || s.Submissions() != 1 {
		t.Errorf("consumed with %s, and submitted %d times", got, s.Submissions())
	}
}
