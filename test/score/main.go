// Command score measures `usher detect` on a folder of labelled pages, in the
// format of DuckDuckGo's autofill test forms. docs/detection.md has the method.
//
//	go run ./test/score [-misses] USHER FOLDER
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
	misses := flag.Bool("misses", false, "list the misses")
	flag.Parse()
	if flag.NArg() != 2 {
		fmt.Fprintln(os.Stderr, "usage: score [-misses] USHER FOLDER")
		os.Exit(2)
	}
	result, err := score(flag.Arg(0), flag.Arg(1))
	if err != nil {
		fmt.Fprintln(os.Stderr, "score:", err)
		os.Exit(1)
	}
	if *misses {
		fmt.Println(strings.Join(slices.Sorted(slices.Values(result.misses)), "\n"))
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, figure := range figures {
		fmt.Fprintf(table, "%s\t%s\n", figure, result.cell(figure))
	}
	_ = table.Flush()
}

func score(usher, folder string) (*tally, error) {
	stripped, err := os.MkdirTemp("", "usher-score-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(stripped)
	samples, files, err := prepare(folder, stripped)
	if err != nil {
		return nil, err
	}
	run := exec.Command(usher, append([]string{"detect", "--json"}, files...)...)
	run.Stderr = os.Stderr
	output, err := run.Output()
	if err != nil {
		return nil, fmt.Errorf("usher detect: %w", err)
	}
	result := newTally()
	lines := json.NewDecoder(bytes.NewReader(output))
	for _, s := range samples {
		var line struct{ Forms []detect.Form }
		if err := lines.Decode(&line); err != nil {
			return nil, err
		}
		result.add(s, line.Forms)
	}
	return result, nil
}

// prepare reads the labels, and writes each page without them under a name that tells nothing.
func prepare(folder, stripped string) (samples []sample, files []string, err error) {
	entries, _ := os.ReadDir(folder) // a missing folder gets the advice below
	for i, entry := range entries {
		name, isPage := strings.CutSuffix(entry.Name(), ".html")
		if !isPage {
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
