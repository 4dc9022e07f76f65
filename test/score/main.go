// Command score measures `usher detect` on a folder of labelled pages, in the
// format of DuckDuckGo's autofill test forms. docs/detection.md has the method.
//
//	go run ./test/score [-misses] [-held-out] USHER FOLDER
package main

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"usher/internal/detect"
)

func main() {
	misses := flag.Bool("misses", false, "list the misses on the tuning pages")
	withHeldOut := flag.Bool("held-out", false, "also score the held-out third, whose misses are never listed")
	flag.Parse()
	if flag.NArg() != 2 {
		fmt.Fprintln(os.Stderr, "usage: score [-misses] [-held-out] USHER FOLDER")
		os.Exit(2)
	}
	tuning, held, err := score(flag.Arg(0), flag.Arg(1), *withHeldOut)
	if err != nil {
		fmt.Fprintln(os.Stderr, "score:", err)
		os.Exit(1)
	}
	if *misses {
		slices.Sort(tuning.misses)
		fmt.Println(strings.Join(tuning.misses, "\n"))
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\tTuning\tHeld out")
	for _, figure := range figures {
		fmt.Fprintf(table, "%s\t%s\t%s\n", figure, tuning.cell(figure), held.cell(figure))
	}
	_ = table.Flush()
}

func score(usher, folder string, withHeldOut bool) (tuning, held *tally, err error) {
	stripped, err := os.MkdirTemp("", "usher-score-")
	if err != nil {
		return nil, nil, err
	}
	defer os.RemoveAll(stripped)
	samples, files, err := prepare(folder, stripped, withHeldOut)
	if err != nil {
		return nil, nil, err
	}
	run := exec.Command(usher, append([]string{"detect", "--json"}, files...)...)
	run.Stderr = os.Stderr
	output, err := run.Output()
	if err != nil {
		return nil, nil, fmt.Errorf("usher detect: %w", err)
	}
	tuning, held = newTally(), newTally()
	lines := json.NewDecoder(bytes.NewReader(output))
	for _, s := range samples {
		var line struct{ Forms []detect.Form }
		if err := lines.Decode(&line); err != nil {
			return nil, nil, err
		}
		if heldOut(s.name) {
			held.add(s, line.Forms)
		} else {
			tuning.add(s, line.Forms)
		}
	}
	return tuning, held, nil
}

// prepare reads the labels, and writes each page without them under a name that tells nothing.
func prepare(folder, stripped string, withHeldOut bool) (samples []sample, files []string, err error) {
	entries, _ := os.ReadDir(folder) // a missing folder gets the advice below
	for i, entry := range entries {
		name, isPage := strings.CutSuffix(entry.Name(), ".html")
		if !isPage || heldOut(name) && !withHeldOut {
			continue
		}
		page, err := os.ReadFile(filepath.Join(folder, entry.Name()))
		if err != nil {
			return nil, nil, err
		}
		s, err := readLabels(name, page)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", entry.Name(), err)
		}
		file := filepath.Join(stripped, fmt.Sprintf("%d.html", i))
		if err := os.WriteFile(file, stripLabels(page), 0o600); err != nil {
			return nil, nil, err
		}
		samples, files = append(samples, s), append(files, file)
	}
	if len(samples) == 0 {
		return nil, nil, fmt.Errorf("no pages in %s: set FORMS to the test-forms folder of github.com/duckduckgo/duckduckgo-autofill", folder)
	}
	return samples, files, nil
}
