//go:build stress && linux

package stress

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"usher/test/harness"
)

// usage is what a server and its browsers hold. Memory is in MiB.
type usage struct {
	Goroutines, Descriptors, Heap, Memory        int
	Processes, BrowserDescriptors, BrowserMemory int
}

func measure(t testing.TB, u *harness.Usher) (now usage) {
	t.Helper()
	response, err := http.Get("http://" + u.Addr() + "/metrics")
	check(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	check(t, err)
	metric := func(name string) int {
		var value float64
		_, rest, _ := strings.Cut(string(text), "\n"+name+" ")
		_, err := fmt.Sscan(rest, &value)
		check(t, err)
		return int(value)
	}
	// The collector's goal follows the live heap, and unlike the heap in use does not swing.
	now = usage{Goroutines: metric("go_goroutines"), Descriptors: metric("process_open_fds"), Heap: metric("go_memstats_next_gc_bytes") >> 20}
	family := u.Processes()
	now.Memory, now.Processes = int(family[0].Memory()>>20), len(family)
	var memory int64
	for _, p := range family[1:] {
		open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", p.PID)) // a sandboxed process shows none
		now.BrowserDescriptors += len(open)
		memory += p.Memory()
	}
	now.BrowserMemory = int(memory >> 20)
	return now
}

// settle waits until the usage is as wanted, and returns it.
func settle(t testing.TB, u *harness.Usher, wanted func(usage) bool) (now usage) {
	t.Helper()
	defer func() { t.Logf("end:   %+v", now) }()
	harness.Eventually(t, "usher to let go", func() bool {
		now = measure(t, u)
		return wanted(now)
	})
	return now
}
