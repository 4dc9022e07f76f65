//go:build bench

// Package bench measures usher beside its peers and prints a Markdown table.
//
//	make bench ARGS="-run SignIn -rounds 5"
//
// A case is a test in a file of its own that sets its sides up and calls compare.
// Each side checks its own result, so that a fast wrong answer fails. A missed
// target is shown in the table and does not fail the run.
package bench

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	rounds  = flag.Int("rounds", 15, "timed rounds of each case")
	warmups = flag.Int("warmups", 2, "rounds that are run first and dropped")
)

// table has a row for each figure, and doorTable one for each call that is timed through every door.
var table, doorTable []string

func TestMain(m *testing.M) {
	code := m.Run()
	fmt.Printf("\nMedians of up to %d interleaved rounds, with the least and the most, on %d cores (%s/%s).\n\n", *rounds, runtime.NumCPU(), runtime.GOOS, runtime.GOARCH)
	fmt.Println("| Case | usher | Peer | Peer's figure | usher ÷ peer | Target | Met |\n|---|--:|---|--:|--:|---|---|")
	fmt.Println(strings.Join(table, "\n"))
	if len(doorTable) > 0 {
		fmt.Println("\n| Call (ms) | REST | MCP over HTTP | MCP on stdio | `Usher.call` |\n|---|--:|--:|--:|--:|")
		fmt.Println(strings.Join(doorTable, "\n"))
	}
	os.Exit(code)
}

// A side does the work once, and returns how long the part that counts took.
type side func() time.Duration

type peer struct {
	name string
	run  side
	// usher's target is at most ratio times the peer's time, or the peer's time and plus.
	ratio float64
	plus  time.Duration
}

type comparison struct {
	name  string
	usher side
	peers []peer
	// limit is a target that needs no peer.
	limit time.Duration
	// maxRounds caps the rounds of a slow case, which then warms up only once.
	maxRounds int
	// repeat runs each side that many times a round, for work too short to time once.
	repeat int
	// rest comes before each side, so that none pays for another's clearing up.
	rest time.Duration
}

// compare runs the sides in a new order each round, and adds a row for each peer.
func compare(t *testing.T, c comparison) {
	t.Helper()
	sides := []side{c.usher}
	for _, p := range c.peers {
		sides = append(sides, p.run)
	}
	times := make([]samples, len(sides))
	order := rand.New(rand.NewPCG(1, 2))
	for _, timed := range schedule(c.maxRounds) {
		for _, i := range order.Perm(len(sides)) {
			time.Sleep(c.rest)
			for range max(1, c.repeat) {
				if took := sides[i](); timed {
					times[i] = append(times[i], took)
				}
			}
		}
	}
	if c.limit > 0 || len(c.peers) == 0 {
		reportTimes(c.name, times[0], c.limit)
	}
	own := times[0].median()
	for i, p := range c.peers {
		theirs := times[i+1].median()
		target, met := "", false
		switch {
		case p.ratio > 0:
			target, met = fmt.Sprintf("≤ %g × peer", p.ratio), float64(own) <= p.ratio*float64(theirs)
		case p.plus > 0:
			target, met = "≤ peer + "+millis(p.plus)+" ms", own <= theirs+p.plus
		}
		addRow(c.name, times[0].String(), p.name, times[i+1].String(), fmt.Sprintf("%.2f", float64(own)/float64(theirs)), target, met)
	}
}

// schedule says for each round whether it is timed. maxRounds is as in comparison.
func schedule(maxRounds int) []bool {
	warm, timed := *warmups, *rounds
	if maxRounds > 0 {
		warm, timed = min(warm, 1), min(timed, maxRounds)
	}
	return append(make([]bool, warm), slices.Repeat([]bool{true}, timed)...)
}

// reportTimes adds a row for times that a case took itself. A limit of 0 is no target.
func reportTimes(name string, times samples, limit time.Duration) {
	target := ""
	if limit > 0 {
		target = "≤ " + millis(limit) + " ms"
	}
	report(name, times.String(), target, times.median() <= limit)
}

// report adds a row for a figure of any kind, such as bytes. The target may be "".
func report(name, figure, target string, met bool) { addRow(name, figure, "", "", "", target, met) }

func addRow(name, figure, peerName, peerFigure, ratio, target string, met bool) {
	verdict := "**no**"
	if target == "" {
		verdict = ""
	} else if met {
		verdict = "yes"
	}
	table = append(table, "| "+strings.Join([]string{name, figure, peerName, peerFigure, ratio, target, verdict}, " | ")+" |")
}

func timed(f func()) time.Duration {
	start := time.Now()
	f()
	return time.Since(start)
}

type samples []time.Duration

func (s samples) median() time.Duration {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

func (s samples) String() string {
	return fmt.Sprintf("%s ms (%s–%s)", millis(s.median()), millis(slices.Min(s)), millis(slices.Max(s)))
}

func millis(d time.Duration) string {
	ms := float64(d) / float64(time.Millisecond)
	if ms >= 100 {
		return fmt.Sprintf("%.0f", ms)
	}
	return fmt.Sprintf("%.3g", ms)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
