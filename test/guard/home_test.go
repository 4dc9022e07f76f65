package guard

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"usher/test/fixture"
	"usher/test/harness"
)

// netLog is what Chromium itself records of its network stack.
type netLog struct {
	Constants struct {
		Types map[string]int `json:"logEventTypes"`
	} `json:"constants"`
	Events []struct {
		Type   int `json:"type"`
		Params struct {
			Address string `json:"address"`
			Line    string `json:"line"`
		} `json:"params"`
	} `json:"events"`
}

func TestNeitherBrowserCallsHome(t *testing.T) {
	u, s, logs := harness.New(t), fixture.Start(t, "plain"), t.TempDir()
	useChrome(t, u, "--log-net-log="+logs+"/$$.json")
	s.AddTo(u, "app")
	bot := u.AddAgent("bot", "app")
	u.Serve()
	bot.Want("ok", "browser_navigate", harness.Args{"url": s.LoginURL})
	bot.Want("filled", "request_fill", harness.Args{"binding_id": "app"})
	bot.Want("ok", "browser_navigate", harness.Args{"url": s.LoginURL})
	u.Stop()

	files, _ := filepath.Glob(logs + "/*.json")
	if len(files) != 2 {
		t.Fatalf("want a log from each browser, got %q", files)
	}
	host := strings.Split(s.LoginURL, "/")[2]
	for _, file := range files {
		data, err := os.ReadFile(file)
		must(t, err)
		var log netLog
		must(t, json.Unmarshal(data, &log))
		is := func(kind int, name string) bool {
			known, ok := log.Constants.Types[name]
			if !ok {
				t.Fatalf("Chromium no longer logs %s", name)
			}
			return kind == known
		}
		requests := 0
		for _, e := range log.Events {
			switch {
			case e.Params.Line != "" && strings.Contains(e.Params.Line, host):
				requests++
			case e.Params.Line != "":
				t.Errorf("a request for another site: %s", e.Params.Line)
			case is(e.Type, "TCP_CONNECT_ATTEMPT") && e.Params.Address != "" && !strings.HasPrefix(e.Params.Address, "127.0.0.1:"):
				t.Errorf("a connection to %s", e.Params.Address)
			case is(e.Type, "UDP_BYTES_SENT"), is(e.Type, "HOST_RESOLVER_SYSTEM_TASK"), is(e.Type, "DNS_TRANSACTION"):
				t.Errorf("a packet or a DNS query (event %d)", e.Type)
			}
		}
		if requests == 0 {
			t.Error("control: the log lacks the site's own requests")
		}
	}
}
