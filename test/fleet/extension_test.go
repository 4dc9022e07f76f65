package fleet

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"usher/test/harness"
)

func TestScripts(t *testing.T) {
	t.Parallel()
	// All run at once, whatever -parallel is: they spend much of their time waiting.
	var running sync.WaitGroup
	defer running.Wait()
	for _, script := range []string{"rejoin", "markers", "phoenix"} {
		run := func(t *testing.T) {
			b := Start(t)
			harness.Node(t, "test/fleet/"+script+".mjs", Object{
				"extension": b.Extension(t, nil), "url": "http://" + b.addr, "masterToken": b.Master.Token, "nodeToken": b.NodeToken,
			}, nil)
			b.AssertHidden("tr0ub4dor-in-the-field", b.NodeToken)
		}
		running.Go(func() { t.Run(script, run) })
	}
}

// The site counts what the real extension runs.
func TestKillDuringAThousandTasks(t *testing.T) {
	t.Parallel()
	const tasks, masters, kills = 1000, 25, 3
	b := Start(t)
	var mu sync.Mutex
	runs, total, killNow := map[string]int{}, 0, make(chan bool, kills)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		runs[r.URL.Path]++
		if total++; total%(tasks/(kills+1)) == 0 && total < tasks {
			killNow <- true
		}
		fmt.Fprint(w, r.URL.Path)
	}))
	defer site.Close()
	b.Lend(t, "")

	var mastering sync.WaitGroup
	deadline := time.Now().Add(2 * harness.Patience)
	for m := range masters {
		mastering.Go(func() {
			for i := m; i < tasks; i += masters {
				id := fmt.Sprint("t", i)
				var result Object
				// A task that the bus has confirmed is never given again.
				for confirmed := false; result["output"] == nil && time.Now().Before(deadline); {
					status, err := 0, error(nil)
					if confirmed {
						status, result, err = b.Request(b.Master.Token, http.MethodGet, "task-result/"+id+"?wait=30", nil)
					} else {
						status, _, err = b.Request(b.Master.Token, http.MethodPost, "task", Object{"task_id": id, "to": "laptop", "instructions": "[FETCH] " + site.URL + "/" + id})
						confirmed = status == http.StatusCreated
					}
					if err != nil {
						time.Sleep(20 * time.Millisecond) // the bus is down
					} else if status >= 400 {
						break
					}
				}
				if result["output"] != "/"+id {
					t.Errorf("%s ended as %v", id, result)
					return
				}
			}
		})
	}
	for range kills {
		select {
		case <-killNow:
			b.Crash()
		case <-time.After(time.Until(deadline)):
			t.Error("the tasks stalled")
		}
	}
	mastering.Wait()
	mu.Lock()
	defer mu.Unlock()
	if len(runs) != tasks || total != tasks {
		t.Errorf("%d tasks ran, %d times in all; want %d, once each", len(runs), total, tasks)
	}
}

func TestExtensionFolder(t *testing.T) {
	t.Parallel()
	u, dir := harness.Bare(t), filepath.Join(t.TempDir(), "new folder")
	write := func(name, content string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	read := func(name string) string {
		content, _ := os.ReadFile(filepath.Join(dir, name))
		return string(content)
	}
	u.Run("extension", dir)
	shared, err := os.ReadFile(filepath.Join(harness.Root(t), "web", "page", "act.js"))
	if err != nil || read("page/act.js") != string(shared) {
		t.Fatalf("the extension lacks the shared page script (%v)", err)
	}

	write("config.local.json", "mine")
	write("page/act.js", "old")
	u.Run("extension", dir)
	if read("config.local.json") != "mine" || read("page/act.js") != string(shared) {
		t.Error("writing again must renew the extension and keep the config")
	}

	write("manifest.json", `{"name": "webclaw"}`)
	if out := u.Try("", "extension", dir); out.Code != 1 || !strings.Contains(out.Stderr, "new folder") || !strings.Contains(read("manifest.json"), "webclaw") {
		t.Errorf("another extension's folder must be left alone: %+v", out)
	}
}

func TestExtensionWithoutABrowser(t *testing.T) {
	harness.Node(t, "test/fleet/settings.mjs", nil, nil)
	harness.Node(t, "test/fleet/parsing.mjs", nil, nil)
}
