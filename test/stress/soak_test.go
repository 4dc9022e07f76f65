//go:build stress && linux

package stress

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"usher/test/fixture"
	"usher/test/harness"
)

// TestSoak has every agent sign in to an account of its own, all at once, again and
// again. Each sign-in types the password, and the agent then reads its page.
func TestSoak(t *testing.T) {
	u := harness.New(t)
	sites, bots := make([]*fixture.Site, *agents), make([]*harness.Agent, *agents)
	for i := range sites {
		id := fmt.Sprint("app", i)
		sites[i] = start(t, "named-host")
		sites[i].Policy += "timeout: 3m\n" // they queue for the processors
		sites[i].AddTo(u, id)
		bots[i] = u.AddAgent(id, id)
	}
	u.Serve()
	run := func(rounds int) {
		var all sync.WaitGroup
		for i, s := range sites {
			all.Go(func() {
				bot := bots[i].Direct()
				for round := 0; round < rounds && !t.Failed(); round++ {
					s.KillSessions()
					if got, err := bot.Try("request_fill", harness.Args{"binding_id": bot.Name}); got.Status != "filled" {
						t.Errorf("%s: request_fill: %s, %v", bot.Name, got, err)
					}
					tool, args := "http_request", harness.Args{"site_id": bot.Name, "url": "/home"}
					if round%10 == 0 {
						tool, args = "browser_navigate", harness.Args{"url": s.HomeURL}
					}
					if got, err := bot.Try(tool, args); !strings.Contains(string(got.Raw), fixture.User) {
						t.Errorf("%s: %s: %s, %v", bot.Name, tool, got.Raw, err)
					}
				}
			})
		}
		if all.Wait(); t.Failed() {
			t.FailNow()
		}
	}
	// At rest there is a tab for each agent, and the clean room has only its spare.
	atRest := func() (now usage) {
		same := 0
		harness.Eventually(t, "the browsers to rest", func() bool {
			last := now
			if now, same = measure(t, u), same+1; now.Processes != last.Processes || now.Goroutines != last.Goroutines {
				same = 0
			}
			return same == 30
		})
		return now
	}

	const warmUp, parts = 2, 4
	rounds := (*signIns + *agents*parts - 1) / (*agents * parts)
	run(warmUp)
	first := atRest()
	t.Logf("start: %+v", first)
	var last usage
	for part := 1; part <= parts; part++ {
		run(rounds)
		last = atRest()
		t.Logf("%5d: %+v", part*rounds**agents, last)
	}
	for _, s := range sites {
		if want := warmUp + parts*rounds; s.Submissions() != want {
			t.Errorf("%s got %d passwords in %d sign-ins", s.URL, s.Submissions(), want)
		}
	}
	for name, figure := range map[string]struct{ first, last, percent int }{
		"goroutines": {first.Goroutines, last.Goroutines, 15}, "descriptors": {first.Descriptors, last.Descriptors, 15},
		"heap": {first.Heap, last.Heap, 50}, "memory": {first.Memory, last.Memory, 50}, "processes": {first.Processes, last.Processes, 10},
		"the browsers' descriptors": {first.BrowserDescriptors, last.BrowserDescriptors, 15}, "the browsers' memory": {first.BrowserMemory, last.BrowserMemory, 25},
	} {
		if figure.last > figure.first*(100+figure.percent)/100+2 {
			t.Errorf("%s went from %d to %d", name, figure.first, figure.last)
		}
	}
}
