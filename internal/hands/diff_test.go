package hands

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestDiff(t *testing.T) {
	for _, c := range []struct{ name, before, after, want string }{
		{"nothing", "a;b", "a;b", ""},
		{"added, with the line before", "a;b", "a;* new;b", "  a;+ new"},
		{"removed", "a; b;c", "a;c", "  a;- b"},
		{"a control that changed is given once", `x;checkbox "A" [e1]`, `x;checkbox "A" [e1] checked`, `  x;+ checkbox "A" [e1] checked`},
		{"moved", "a [e1];b [e2];c [e3]", "b [e2];c [e3];a [e1]", "  c [e3];+ a [e1]"},
		{"a repeated line", "x;y", "x;y;x", "  y;+ x"},
		{"many removed", strings.Repeat("r;", 15) + "k", "k", strings.Repeat("- r;", 12) + "- and 3 more lines"},
	} {
		got := strings.ReplaceAll(diff(strings.Split(c.before, ";"), strings.Split(c.after, ";")), "\n", ";")
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestUnmarkedLinesAreTheSameOnBothSides(t *testing.T) {
	lines := rapid.SliceOf(rapid.SampledFrom(strings.Split("abcdefg", "")))
	kept := func(lines []string, marks []bool) (out []string) {
		for i, line := range lines {
			if marks[i] {
				out = append(out, line)
			}
		}
		return out
	}
	rapid.Check(t, func(t *rapid.T) {
		a, b := lines.Draw(t, "a"), lines.Draw(t, "b")
		inA, inB := common(a, b)
		if !slices.Equal(kept(a, inA), kept(b, inB)) {
			t.Fatalf("kept %q and %q", kept(a, inA), kept(b, inB))
		}
	})
}

func TestPagesLoseNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Repeat(rapid.StringMatching(`[aé€\n]{1,8}`).Draw(t, "unit"), rapid.IntRange(0, 4).Draw(t, "size")*9001)
		all := pages(text)
		if strings.Join(all, "") != text {
			t.Fatal("the pages do not add up to the text")
		}
		for _, page := range all {
			if len(page) > PageSize || !utf8.ValidString(page) {
				t.Fatalf("a page of %d bytes is too long or splits a character", len(page))
			}
		}
	})
}
