//go:build bench

package bench

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"usher/test/fleet"
)

func TestFleetRoundTrip(t *testing.T) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "<!doctype html><title>Orders</title><h1>Three orders</h1>")
	}))
	defer site.Close()
	bus := fleet.Start(t)
	bus.Lend(t, site.URL)
	read := func() {
		if result, err := bus.RunTask(fleet.Object{"to": "laptop", "instructions": "[DOM] h1"}); result["output"] != "Three orders" {
			t.Fatalf("%v (%v)", result, err)
		}
	}
	read()
	compare(t, comparison{
		name: "Fleet: a `[DOM]` task, submit to result", limit: 25 * time.Millisecond, repeat: 10,
		usher: func() time.Duration { return timed(read) },
	})
}

// The nodes are bare sockets, on one work key, that acknowledge and answer at once.
func TestFleetThroughput(t *testing.T) {
	const nodes, masters, tasks, target = 500, 100, 5000, 500
	bus := fleet.Start(t)
	for n := range nodes {
		s, err := bus.Dial(t.Context(), bus.NodeToken, "load", nil)
		if err == nil {
			err = s.Send(t.Context(), "phx_join", fleet.Object{"agent_name": fmt.Sprint("laptop-", n)})
		}
		if err != nil {
			t.Fatal(err)
		}
		go func() {
			for event, task := "", fleet.Object(nil); err == nil; event, task, err = s.Receive(t.Context()) {
				if event == "task.assign" && s.Send(t.Context(), "task.ack", fleet.Object{"task_id": task["task_id"]}) == nil {
					_ = s.Send(t.Context(), "task.result", fleet.Object{"task_id": task["task_id"], "status": "done", "output": task["instructions"]})
				}
			}
		}()
	}
	carry := func(tasks int) {
		var running sync.WaitGroup
		for m := range masters {
			running.Go(func() {
				for i := m; i < tasks && !t.Failed(); i += masters {
					text := fmt.Sprint("[DOM] #", i)
					if result, err := bus.RunTask(fleet.Object{"to": fmt.Sprint("laptop-", i%nodes), "instructions": text}); result["output"] != text {
						t.Errorf("%v (%v)", result, err)
					}
				}
			})
		}
		running.Wait()
	}
	carry(nodes) // every node has then joined, and read the others' arrivals
	rate := tasks / timed(func() { carry(tasks) }).Seconds()
	report(fmt.Sprintf("Fleet: tasks a second, %d connected nodes", nodes), fmt.Sprintf("%.0f", rate), fmt.Sprint("≥ ", target), rate >= target)
}
