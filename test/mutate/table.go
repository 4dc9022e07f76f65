package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// mutation is one entry of a table. In a file, entries look like this:
//
//	= the title: what is broken
//	file internal/gate/owned.go
//	test ./test/gate TestHostileAgent/memory/foreign_targets
//	- text that occurs once in the file
//	+ what takes its place
//
// Further "-" and "+" lines continue the texts; with no "+" line the text is
// removed. Blank lines and those that begin with "#" are ignored.
type mutation struct {
	title, file, pkg, test string
	before, after          []string
}

// readTables reads test/mutate/*.txt under root.
func readTables(root string) (all []*mutation, err error) {
	tables, err := filepath.Glob(filepath.Join(root, "test", "mutate", "*.txt"))
	if err != nil {
		return nil, err
	}
	for _, table := range tables {
		text, err := os.ReadFile(table)
		if err != nil {
			return nil, err
		}
		var m *mutation
		for i, line := range strings.Split(strings.ReplaceAll(string(text), "\r\n", "\n"), "\n") {
			switch key, value, _ := strings.Cut(line, " "); {
			case line == "" || line[0] == '#':
			case key == "=":
				m = &mutation{title: strings.TrimSuffix(filepath.Base(table), ".txt") + ": " + value}
				all = append(all, m)
			case m != nil && key == "file":
				m.file = value
			case m != nil && key == "test":
				m.pkg, m.test, _ = strings.Cut(value, " ")
			case m != nil && key == "-":
				m.before = append(m.before, value)
			case m != nil && key == "+":
				m.after = append(m.after, value)
			default:
				return nil, fmt.Errorf(`%s:%d: an entry is "= title", then lines that begin with file, test, - or +`, table, i+1)
			}
		}
	}
	return all, nil
}

// edit returns the file under root as it is, and as the mutation leaves it.
func (m *mutation) edit(root string) (original, mutated []byte, err error) {
	if m.test == "" || m.before == nil {
		return nil, nil, fmt.Errorf(`%s: it needs a "test PACKAGE NAME" line and a "-" line`, m.title)
	}
	if original, err = os.ReadFile(filepath.Join(root, m.file)); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", m.title, err)
	}
	before := strings.Join(m.before, "\n")
	if n := strings.Count(string(original), before); n != 1 {
		return nil, nil, fmt.Errorf("%s: %s has %q %d times, not once; update the table", m.title, m.file, before, n)
	}
	return original, []byte(strings.Replace(string(original), before, strings.Join(m.after, "\n"), 1)), nil
}
