package hands

import (
	"context"
	"fmt"
	"strings"

	"usher/internal/page"
)

// Source names a long text: the tool that gives it, and which part of the tab it covers.
type Source struct {
	Tool string
	View View
}

// wholeSnapshot is what an action's answer begins when the page is new.
var wholeSnapshot = Source{Tool: "browser_snapshot"}

// bookmark is how far an agent has read.
type bookmark struct {
	source   Source
	document *page.Document
	pages    []string
	next     int
}

// Page returns page n, counted from 1, of the text that take gives. An agent that
// reads straight on gets the rest of the same text, so no line is lost or repeated
// between two pages when the tab changes meanwhile.
func (d *Driver) Page(ctx context.Context, source Source, n int, take func() (string, error)) (string, error) {
	t, err := d.tab(ctx)
	if err != nil {
		return "", err
	}
	if b := d.lastBookmark; b.source == source && b.next == n && b.document == t.Main().Current() {
		return t.pageOf(source, b.pages, n)
	}
	text, err := take()
	if err != nil {
		return "", err
	}
	return t.pageOf(source, pages(text), max(n, 1))
}

func (t *tab) pageOf(source Source, all []string, n int) (string, error) {
	switch {
	case n > len(all):
		return "", fail(NoMatch, "there is no page %d; the last is %d", n, len(all))
	case n < len(all):
		t.driver.bookmark = bookmark{source, t.Main().Current(), all, n + 1}
		return fmt.Sprintf("%s\n[Page %d of %d. For more, call %s with page: %d]", strings.TrimSuffix(all[n-1], "\n"), n, len(all), source.Tool, n+1), nil
	}
	return all[n-1], nil
}
