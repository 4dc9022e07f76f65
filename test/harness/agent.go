package harness

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

// Args are a tool's arguments.
type Args = map[string]any

// Agent is an agent's view of the server. What it receives is recorded.
type Agent struct {
	Name     string `json:"name"`
	Token    string `json:"token"`
	FilesDir string `json:"files_dir"`
	// URL, CDPURL and MCPURL lead through the recording relay; see Direct.
	URL    string `json:"-"`
	CDPURL string `json:"-"`
	MCPURL string `json:"-"`

	u *Usher
}

// AddAgent runs "usher agent add", granting the sites.
func (u *Usher) AddAgent(name string, sites ...string) *Agent {
	u.t.Helper()
	if len(sites) == 0 {
		return u.AddAgentWith(name)
	}
	return u.AddAgentWith(name, "--sites", strings.Join(sites, ","))
}

// AddAgentWith runs "usher agent add" with flags.
func (u *Usher) AddAgentWith(name string, flags ...string) *Agent {
	u.t.Helper()
	a := Agent{u: u}
	u.JSON(&a, append([]string{"agent", "add", name}, flags...)...)
	return a.at(u.URL)
}

func (a Agent) at(url string) *Agent {
	a.URL, a.MCPURL = url, url+"/mcp"
	a.CDPURL = "ws" + strings.TrimPrefix(url, "http") + "/cdp/" + a.Token
	return &a
}

// Direct returns the same agent, connected straight to the running server, for timing.
func (a *Agent) Direct() *Agent { return a.at("http://" + a.u.Addr()) }

// With returns the same agent, reporting to a subtest.
func (a Agent) With(t testing.TB) *Agent {
	a.u = a.u.With(t)
	return &a
}

// Result holds the fields of any tool's answer.
type Result struct {
	Status       string `json:"status"`
	Reason       string `json:"reason"`
	BindingID    string `json:"bindingId"`
	EntryID      string `json:"entryId"`
	Username     string `json:"username"`
	URL          string `json:"url"`
	ApprovalID   string `json:"approvalId"`
	RetryAfterMs int64  `json:"retryAfterMs"`
	HTTPStatus   int    `json:"http_status"`
	Body         string `json:"body"`
	Text         string `json:"text"`
	// Raw is the whole answer.
	Raw json.RawMessage `json:"-"`
}

// String returns "filled", or "rejected/wrong_credentials", and so on.
func (r Result) String() string {
	if r.Reason == "" {
		return r.Status
	}
	return r.Status + "/" + r.Reason
}

// The limit outlasts usher's own longest, which is on http_request.
var client = &http.Client{Timeout: 2 * Patience, Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

// Do sends a request with the agent's token, and returns the status and the body.
func (a *Agent) Do(method, path string, body []byte) (int, []byte, error) {
	req, err := http.NewRequest(method, a.URL+path, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	req.Header.Set("Authorization", "Bearer "+a.Token)
	req.Header.Set("Content-Type", "application/json")
	resp, err := client.Do(req)
	if err != nil {
		return 0, nil, err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	return resp.StatusCode, answer, err
}

// Try calls a tool by REST. It does not fail the test, so any goroutine may use it.
func (a *Agent) Try(tool string, args Args) (Result, error) {
	if args == nil {
		args = Args{}
	}
	body, err := json.Marshal(args)
	if err != nil {
		return Result{}, err
	}
	status, answer, err := a.Do(http.MethodPost, "/v1/tools/"+tool, body)
	if err != nil {
		return Result{}, err
	}
	if status != http.StatusOK {
		return Result{}, fmt.Errorf("%s: HTTP %d: %s", tool, status, answer)
	}
	result := Result{Raw: answer}
	return result, json.Unmarshal(answer, &result)
}

// Call calls a tool by REST; the answer must be HTTP 200.
func (a *Agent) Call(tool string, args Args) Result {
	a.u.t.Helper()
	result, err := a.Try(tool, args)
	check(a.u.t, err)
	return result
}

// Want calls a tool, and stops the test unless the result prints as want.
func (a *Agent) Want(want, tool string, args Args) Result {
	a.u.t.Helper()
	result := a.Call(tool, args)
	if result.String() != want {
		a.u.t.Fatalf("%s %v = %.2000s, want %s", tool, args, result.Raw, want)
	}
	return result
}

// Fill calls request_fill.
func (a *Agent) Fill(site string) Result {
	a.u.t.Helper()
	return a.Call("request_fill", Args{"binding_id": site})
}

// Get calls http_request with a GET.
func (a *Agent) Get(site, url string) Result {
	a.u.t.Helper()
	return a.Call("http_request", Args{"site_id": site, "url": url})
}

// Env is what a client needs to reach usher as this agent.
func (a *Agent) Env() []string {
	return []string{"USHER_URL=" + a.URL, "USHER_TOKEN=" + a.Token, "CDP_URL=" + a.CDPURL, "MCP_URL=" + a.MCPURL, "FILES_DIR=" + a.FilesDir}
}

// Node runs a script as this agent; see the function of that name.
func (a *Agent) Node(script string, input, output any) {
	a.u.t.Helper()
	Node(a.u.t, script, input, output, a.Env()...)
}

// Visit is what stock Playwright saw on a page.
type Visit struct {
	Fill   Result // of request_fill, when a site was named
	Status int
	URL    string
	Text   string
}

// Visit has stock Playwright connect, open a page, call request_fill for site unless
// that is "", go to url, wait for the selector unless that is "", and read the page.
func (a *Agent) Visit(site, url, selector string) Visit {
	a.u.t.Helper()
	var visit Visit
	a.Node("test/node/visit.mjs", Args{"site": site, "url": url, "selector": selector}, &visit)
	return visit
}
