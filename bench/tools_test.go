//go:build bench

package bench

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"usher/test/harness"
)

// countControls counts what a person could operate, without usher's page script.
const countControls = `[...document.querySelectorAll('a[href],button,input,select,textarea,summary')]
	.filter(el => el.checkVisibility({visibilityProperty: true}) && el.getClientRects().length).length`

// compareSnapshots adds rows for the time and the size of a snapshot, which must hold marker.
func compareSnapshots(t *testing.T, sides []*toolServer, name, address, marker string) {
	texts := make([]string, len(sides))
	run := func(i int) side {
		sides[i].call(sides[i].open, harness.Args{"url": address})
		return func() time.Duration {
			took := timed(func() { texts[i] = sides[i].wholeSnapshot() })
			if !strings.Contains(texts[i], marker) {
				t.Fatalf("%s: no %q in\n%.2000s", sides[i].name, marker, texts[i])
			}
			return took
		}
	}
	compare(t, comparison{name: "Snapshot, " + name, usher: run(0), rest: 50 * time.Millisecond,
		peers: []peer{{name: sides[1].name, run: run(1), ratio: 0.5}, {name: sides[2].name, run: run(2), ratio: 0.5}}})

	var controls int
	check(t, json.Unmarshal([]byte(sides[0].call("evaluate", harness.Args{"function": countControls})), &controls))
	if refs := len(regexp.MustCompile(`\[e\d+\]`).FindAllString(texts[0], -1)); refs < controls {
		t.Errorf("%s: the snapshot has %d refs for %d controls", name, refs, controls)
	}
	for i, s := range sides[1:] {
		ratio := float64(len(texts[0])) / float64(len(texts[i+1]))
		addRow("Snapshot size, "+name, fmt.Sprint(len(texts[0]), " B"), s.name, fmt.Sprint(len(texts[i+1]), " B"), fmt.Sprintf("%.2f", ratio), "≤ 0.6 × peer", ratio <= 0.6)
	}
}

// serveTable serves a table of eight elements a row, three of them controls.
func serveTable(t *testing.T, rows int) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<!doctype html><title>Orders</title><h1>Orders</h1><button id="count" onclick="this.textContent = 'Clicked ' + ++this.value">Count</button><table>`)
		for i := range rows {
			fmt.Fprintf(w, `<tr><td>Order %d<td><a href="/order/%[1]d">Open order %[1]d</a><td><input aria-label="Quantity %[1]d" value="1"><td><button>Cancel</button>`, i)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestToolsOnALargePage(t *testing.T) { compareOnTable(t, "2,000 elements", 250) }

func TestToolsOnAHugePage(t *testing.T) { compareOnTable(t, "20,000 elements", 2500) }

func compareOnTable(t *testing.T, size string, rows int) {
	address := serveTable(t, rows)
	sides := toolSides(t, address)
	compareSnapshots(t, sides, size, address, fmt.Sprint("Open order ", rows-1))

	clicks := 0
	click := func(s *toolServer) side {
		return func() time.Duration { return timed(func() { s.call("click", harness.Args{s.target: "#count"}) }) }
	}
	compare(t, comparison{
		name: "Click, " + size + " (usher also says what changed)", rest: 50 * time.Millisecond,
		usher: func() time.Duration { clicks++; return click(sides[0])() },
		peers: []peer{{name: sides[1].name, run: click(sides[1]), ratio: 1}, {name: sides[2].name, run: click(sides[2])}},
	})
	for _, s := range sides {
		if want := fmt.Sprintf(`"Clicked %d"`, clicks); !strings.Contains(s.wholeSnapshot(), want) {
			t.Errorf("%s: the page does not show %s", s.name, want)
		}
	}
}

func TestToolsList(t *testing.T) {
	_, _, bot := servePlain(t)
	_, list, err := bot.Do(http.MethodGet, "/v1/tools", nil)
	check(t, err)
	report("`tools/list`, an agent with a site", fmt.Sprint(len(list), " B"), "< 10,000 B", len(list) < 10_000)
}

func TestToolsColdStart(t *testing.T) {
	address := serveTable(t, 1)
	u, ab := harness.New(t), startAgentBrowser(t)
	bot := u.AddAgent("bot")
	compare(t, comparison{
		name: "First page: `usher mcp` and Chromium start, the server is up", maxRounds: 7, rest: settle,
		usher: func() time.Duration {
			u.Serve("--allow-loopback", portOf(t, address))
			defer u.Stop()
			var s *toolServer
			defer func() { s.session.Close() }()
			return timed(func() {
				if s = usherTools(t, u, bot); !strings.Contains(s.call("navigate", harness.Args{"url": address}), "Open order 0") {
					t.Fatal("the page is not in the answer")
				}
			})
		},
		peers: []peer{{name: "agent-browser `open`", ratio: 1, run: func() time.Duration {
			defer ab.run("close")
			return timed(func() { ab.run("open", address) })
		}}},
	})
}
