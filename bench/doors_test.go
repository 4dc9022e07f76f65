//go:build bench

package bench

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"usher/test/harness"
	"usher/test/wire"
)

// A door calls a tool, and returns its answer as text.
type door func(tool string, args harness.Args) string

type bearer string

func (token bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(r)
}

// doors are REST, MCP over HTTP, MCP on stdio and Usher.call.
func doors(t *testing.T, u *harness.Usher, bot *harness.Agent) []door {
	session, err := mcp.NewClient(&mcp.Implementation{Name: "bench"}, nil).Connect(t.Context(),
		&mcp.StreamableClientTransport{Endpoint: bot.MCPURL, HTTPClient: &http.Client{Transport: bearer(bot.Token)}}, nil)
	check(t, err)
	t.Cleanup(func() { session.Close() })
	overHTTP, onStdio := toolServer{t: t, name: "MCP over HTTP", session: session}, *usherTools(t, u, bot)
	onStdio.prefix = ""
	socket := wire.Dial(t, bot.CDPURL)
	return []door{
		func(tool string, args harness.Args) string {
			body, err := json.Marshal(args)
			check(t, err)
			_, answer, err := bot.Do(http.MethodPost, "/v1/tools/"+tool, body)
			check(t, err)
			return string(answer)
		},
		overHTTP.call,
		onStdio.call,
		func(tool string, args harness.Args) string {
			var answer json.RawMessage
			check(t, socket.Call(t.Context(), "Usher.call", harness.Args{"tool": tool, "args": args}, &answer))
			return string(answer)
		},
	}
}

// TestDoors makes the same calls through each door. The figures include the client's own decoding.
func TestDoors(t *testing.T) {
	u, s, bot := servePlain(t)
	through := func(name string, all []door, tool string, args harness.Args, want string) {
		figures := make([]string, len(all))
		for i, call := range all {
			var times samples
			for _, counts := range schedule(0) {
				var answer string
				if took := timed(func() { answer = call(tool, args) }); counts {
					times = append(times, took)
				}
				if !strings.Contains(answer, want) {
					t.Fatalf("%s, door %d: no %q in %.500s", name, i, want, answer)
				}
			}
			figures[i] = millis(times.median())
		}
		doorTable = append(doorTable, "| "+name+" | "+strings.Join(figures, " | ")+" |")
	}
	all := doors(t, u, bot)
	through("`list_sites`, one site", all, "list_sites", harness.Args{}, "app")
	through("`request_fill`, a live session", all, "request_fill", harness.Args{"binding_id": "app"}, "filled")
	through("`http_request`, a small answer", all, "http_request", harness.Args{"site_id": "app", "url": "/api/me"}, "200")
	through("`http_request`, 1 MB of bytes", all, "http_request", harness.Args{"site_id": "app", "url": "/api/bytes?n=1000000"}, "200")
	through("`browser_navigate`, a small page", all, "browser_navigate", harness.Args{"url": s.HomeURL}, "Signed in as")
	through("`browser_snapshot`, a small page", all, "browser_snapshot", harness.Args{}, "Signed in as")
	through("`browser_take_screenshot`", all, "browser_take_screenshot", harness.Args{}, "")

	ids := applyManySites(u)
	wide := u.AddAgent("wide", "app").Direct()
	u.Run(append([]string{"agent", "grant", "wide"}, ids...)...)
	all = doors(t, u, wide)
	through("`list_sites`, 10,000 granted", all, "list_sites", harness.Args{}, ids[len(ids)-1])
	through("`request_fill`, a live session, 10,000 granted", all, "request_fill", harness.Args{"binding_id": "app"}, "filled")
	through("`browser_navigate`, 10,000 granted", all, "browser_navigate", harness.Args{"url": s.HomeURL}, "Signed in as")
}

// TestManyAgents times 50 agents who all ask at once, until the last has its answer.
func TestManyAgents(t *testing.T) {
	const agents = 50
	u, s, _ := servePlain(t)
	var signIn, again, visit samples
	for round, counts := range schedule(3) {
		bots := make([]*harness.Agent, agents)
		for i := range bots {
			bots[i] = u.AddAgent(fmt.Sprintf("bot%d-%d", round, i), "app").Direct()
		}
		together := func(want, tool string, args harness.Args) side {
			return func() time.Duration {
				time.Sleep(settle)
				return timed(func() {
					answers := make(chan error)
					for _, bot := range bots {
						go func() {
							got, err := bot.Try(tool, args)
							if err == nil && got.String() != want {
								err = fmt.Errorf("%s: %s", tool, got.Raw)
							}
							answers <- err
						}()
					}
					for range bots {
						check(t, <-answers)
					}
				})
			}
		}
		fill := together("filled", "request_fill", harness.Args{"binding_id": "app"})
		a, b, c := typing(t, s, 1, fill)(), fill(), together("ok", "browser_navigate", harness.Args{"url": s.HomeURL})()
		if counts {
			signIn, again, visit = append(signIn, a), append(again, b), append(visit, c)
		}
		for _, bot := range bots {
			u.Run("agent", "rm", bot.Name)
		}
		u.Run("site", "logout", "app")
	}
	reportTimes("50 agents at once: first sign-in, one password typed", signIn, 0)
	reportTimes("50 agents at once: `request_fill` again", again, 0)
	reportTimes("50 agents at once: each opens its first tab", visit, 0)
}
