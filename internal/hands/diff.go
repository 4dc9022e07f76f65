package hands

import (
	"fmt"
	"regexp"
	"strings"
)

const (
	// maxRemoved is how many lines that have gone are quoted; the rest are counted.
	maxRemoved = 12
	// maxAlignment bounds the table that tells moved lines from still ones.
	maxAlignment = 1 << 20
)

var refInLine = regexp.MustCompile(`\[(?:f\d+)?e\d+\]`)

// diff says how to get from one outline to the next: "+" for a line that is new,
// changed or moved, "-" for one that has gone, and the line before each run of them.
func diff(before, after []string) string {
	keptBefore, keptAfter := common(before, after)
	renewed := map[string]bool{}
	for j, line := range after {
		if !keptAfter[j] {
			renewed[refInLine.FindString(line)] = true
		}
	}
	delete(renewed, "")

	var out strings.Builder
	removed, context := 0, ""
	write := func(mark, line string) {
		if context != "" {
			fmt.Fprintf(&out, "  %s\n", clip(bare(context), 80))
		}
		context = ""
		fmt.Fprintf(&out, "%s %s\n", mark, bare(line))
	}
	for i, j := 0, 0; i < len(before) || j < len(after); {
		switch {
		case i < len(before) && !keptBefore[i]:
			if !renewed[refInLine.FindString(before[i])] {
				if removed++; removed <= maxRemoved {
					write("-", clip(before[i], 120))
				}
			}
			i++
		case !keptAfter[j]:
			write("+", after[j])
			j++
		default:
			context = after[j]
			i, j = i+1, j+1
		}
	}
	if removed > maxRemoved {
		fmt.Fprintf(&out, "- and %d more lines\n", removed-maxRemoved)
	}
	return strings.TrimSuffix(out.String(), "\n")
}

// bare drops a line's indent and bullet, which mean nothing out of their place.
func bare(line string) string { return strings.TrimPrefix(strings.TrimLeft(line, " "), "* ") }

// common marks the lines of a longest subsequence that a and b share.
func common(a, b []string) (inA, inB []bool) {
	inA, inB = make([]bool, len(a)), make([]bool, len(b))
	// Without the lines that one side lacks, the two mostly agree from both ends.
	as, bs := alsoIn(a, b), alsoIn(b, a)
	keep := func(i, j int) { inA[as[i]], inB[bs[j]] = true, true }
	same := func(i, j int) bool { return a[as[i]] == b[bs[j]] }
	for len(as) > 0 && len(bs) > 0 && same(0, 0) {
		keep(0, 0)
		as, bs = as[1:], bs[1:]
	}
	n, m := len(as), len(bs)
	for ; n > 0 && m > 0 && same(n-1, m-1); n, m = n-1, m-1 {
		keep(n-1, m-1)
	}
	if n*m > maxAlignment {
		return inA, inB
	}
	longest := make([]int32, (n+1)*(m+1))
	at := func(i, j int) *int32 { return &longest[i*(m+1)+j] }
	for i := n - 1; i >= 0; i-- {
		for j := m - 1; j >= 0; j-- {
			if *at(i, j) = max(*at(i+1, j), *at(i, j+1)); same(i, j) {
				*at(i, j) = *at(i+1, j+1) + 1
			}
		}
	}
	for i, j := 0, 0; i < n && j < m; {
		switch {
		case same(i, j):
			keep(i, j)
			i, j = i+1, j+1
		case *at(i+1, j) >= *at(i, j+1):
			i++
		default:
			j++
		}
	}
	return inA, inB
}

// alsoIn returns the indexes of the lines that other has too.
func alsoIn(lines, other []string) []int {
	has := make(map[string]bool, len(other))
	for _, line := range other {
		has[line] = true
	}
	indexes := make([]int, 0, len(lines))
	for i, line := range lines {
		if has[line] {
			indexes = append(indexes, i)
		}
	}
	return indexes
}
