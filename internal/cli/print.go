package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf16"

	"usher/internal/owner"
)

// say talks to the person on stderr. Line ends in format are kept, and control
// characters in args are escaped.
func say(format string, args ...any) { fmt.Fprintln(os.Stderr, plainf(format, args...)) }

// printf writes a line of a result to stdout, escaping as [say] does.
func printf(format string, args ...any) { fmt.Println(plainf(format, args...)) }

func plainf(format string, args ...any) string {
	safe := make([]any, len(args))
	for i, arg := range args {
		safe[i] = arg
		if text := fmt.Sprint(arg); strings.ContainsFunc(text, owner.Steers) {
			safe[i] = owner.Plain(text)
		}
	}
	return fmt.Sprintf(format, safe...)
}

// show prints a result: v as a line of JSON under --json, or else whatever text prints.
func show(v any, text func()) error {
	if !asJSON {
		text()
		return nil
	}
	line, err := jsonLine(v)
	if err != nil {
		return err
	}
	_, err = os.Stdout.Write(line)
	return err
}

// jsonLine encodes v, also escaping the control characters that JSON allows raw.
func jsonLine(v any) ([]byte, error) {
	var raw bytes.Buffer
	enc := json.NewEncoder(&raw)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		return nil, err
	}
	line := make([]byte, 0, raw.Len())
	for _, r := range raw.String() {
		switch {
		case r < unicode.MaxASCII:
			line = append(line, byte(r))
		case owner.Steers(r) && utf16.RuneLen(r) == 1:
			line = fmt.Appendf(line, `\u%04x`, r)
		default:
			line = append(line, string(r)...)
		}
	}
	return line, nil
}

// table prints rows in aligned columns on stdout. The first row is the heading.
func table(rows [][]string) {
	out := bufio.NewWriter(os.Stdout)
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			if cells[i] = owner.Plain(cell); cell == "" {
				cells[i] = "-"
			}
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	_ = w.Flush()
	_ = out.Flush()
}

// indent spreads what jsonLine made over several lines.
func indent(line []byte) []byte {
	var out bytes.Buffer
	_ = json.Indent(&out, line, "", "  ") // it is valid JSON
	return out.Bytes()
}
