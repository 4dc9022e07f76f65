package hands

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"usher/internal/page"
)

// frameLimit is how long an iframe may keep the rest of the page waiting.
const frameLimit = 3 * time.Second

// loading stands for a frame that has no document yet.
const loading = "(loading)"

// View narrows a snapshot. The zero value is the whole page.
type View struct {
	Target string `json:"target,omitzero"`
	Depth  int    `json:"depth,omitzero"`
	Boxes  bool   `json:"boxes,omitzero"`
}

// sight is an outline of a document and its frames.
type sight struct {
	document   *page.Document
	url, title string
	lines      []string
}

func (s sight) heading() string {
	return strings.TrimSpace(fmt.Sprintf("Page: %s %q", clip(s.url, 500), clip(s.title, 200)))
}

func (s sight) String() string { return s.heading() + "\n" + strings.Join(s.lines, "\n") }

func (s sight) unfinished() bool {
	return slices.ContainsFunc(s.lines, func(line string) bool { return bare(line) == loading })
}

// subframe numbers the refs of an iframe. No number is used twice, so a ref from
// an earlier document is stale and cannot name some other element.
type subframe struct {
	prefix string
	next   int
	owner  string // the ref of its element in the parent
}

// Snapshot outlines the current tab, or a part of it.
func (d *Driver) Snapshot(ctx context.Context, v View) (string, error) {
	t, err := d.tab(ctx)
	if err != nil {
		return "", err
	}
	s, err := t.look(ctx, v)
	if err != nil {
		return "", err
	}
	if v == (View{}) {
		t.seen = s
	}
	return s.String(), nil
}

// changes says what differs from the outline that the agent last had.
func (t *tab) changes(ctx context.Context) (string, error) {
	now, err := t.look(ctx, View{})
	if err != nil {
		return "", err
	}
	before := t.seen
	// A frame that moves to a process of its own arrives just after its page and its request.
	for end := time.Now().Add(time.Second); now.document != before.document && now.unfinished() && time.Now().Before(end); {
		_ = now.document.Call(ctx, "() => usherAct.stir(20)", nil) // the next look tells if the page has gone
		if now, err = t.look(ctx, View{}); err != nil {
			return "", err
		}
	}
	// Before saying that nothing happened, give a page that draws its answer a frame to do so.
	var late bool
	if slices.Equal(now.lines, before.lines) && now.document.Call(ctx, "usherAct.changedLate", &late) == nil && late {
		if now, err = t.look(ctx, View{}); err != nil {
			return "", err
		}
	}
	t.seen = now
	if now.document == before.document {
		changed := diff(before.lines, now.lines)
		if now.heading() != before.heading() {
			changed = strings.TrimSpace(now.heading() + "\n" + changed)
		}
		if changed == "" {
			return "Nothing on the page has changed.", nil
		}
		if len(changed) < 2000 || len(changed) < min(PageSize, len(now.String())*3/4) {
			return changed, nil
		}
	}
	return t.pageOf(wholeSnapshot, pages(now.String()), 1)
}

func (t *tab) look(ctx context.Context, v View) (s sight, err error) {
	err = t.retry(ctx, func() error {
		t.trackFrames()
		var doc *page.Document
		if v.Target == "" {
			doc, err = t.Main().Document(ctx)
		} else {
			doc, err = t.find(ctx, v.Target, present, nil)
		}
		if err == nil {
			s, err = t.outline(ctx, doc, v)
		}
		return err
	})
	return s, err
}

// trackFrames gives each new iframe its prefix, and forgets those that have gone.
func (t *tab) trackFrames() {
	known := t.frames
	t.frames = map[*page.Frame]*subframe{}
	for _, f := range t.Frames()[1:] {
		if t.frames[f] = known[f]; known[f] == nil {
			t.driver.framesSeen++
			t.frames[f] = &subframe{prefix: fmt.Sprintf("f%d", t.driver.framesSeen)}
		}
	}
	t.frames[t.Main()] = &t.driver.topRefs
}

// outline makes one call to the document, and one to each of its frames.
func (t *tab) outline(ctx context.Context, doc *page.Document, v View) (sight, error) {
	refs := t.frames[doc.Frame]
	if refs == nil {
		return sight{}, page.ErrGone
	}
	var taken struct {
		Failure
		URL    string `json:"url"`
		Title  string `json:"title"`
		Next   int    `json:"next"`
		Opaque bool   `json:"opaque"`
		Frames []struct {
			Line int    `json:"line"`
			Ref  string `json:"ref"`
			Lazy bool   `json:"lazy"`
		} `json:"frames"`
	}
	for again := true; again; {
		err := doc.Call(ctx, "(view, prefix, first) => usherSnapshot.take({ ...view, prefix, first })", &taken, v, refs.prefix, refs.next)
		if err != nil {
			return sight{}, err
		}
		if taken.Reason != "" {
			return sight{}, &taken.Failure
		}
		refs.next, again = taken.Next, false
		if taken.Opaque {
			adopted, _ := doc.AdoptClosedRoots(ctx) // without them the rest is still worth having
			again = adopted > 0
		}
	}
	s := sight{document: doc, url: taken.URL, title: taken.Title}
	if state := doc.Frame.State(); state.Failed {
		s.url, s.title, s.lines = state.URL, "", []string{"The page did not load."}
		return s, nil
	}
	if taken.Text != "" {
		s.lines = strings.Split(taken.Text, "\n")
	}
	if len(taken.Frames) == 0 {
		return s, nil
	}

	children := t.children(ctx, doc)
	inner := make([][]string, len(taken.Frames))
	var reading sync.WaitGroup
	for i, f := range taken.Frames {
		reading.Go(func() { inner[i] = t.frameLines(ctx, children[f.Ref], View{Depth: v.Depth, Boxes: v.Boxes}) })
	}
	reading.Wait()
	for i, f := range slices.Backward(taken.Frames) {
		line := s.lines[f.Line]
		indent := line[:len(line)-len(strings.TrimLeft(line, " "))] + " "
		if f.Lazy && slices.Equal(inner[i], []string{loading}) {
			inner[i][0] = "(loads when it is in view; browser_hover scrolls to it)"
		}
		for j := range inner[i] {
			inner[i][j] = indent + inner[i][j]
		}
		s.lines = slices.Insert(s.lines, f.Line+1, inner[i]...)
	}
	return s, nil
}

// children returns a document's frames by the refs of their elements.
func (t *tab) children(ctx context.Context, doc *page.Document) map[string]*page.Frame {
	children := map[string]*page.Frame{}
	for f, sub := range t.frames {
		if f.Parent() != doc.Frame {
			continue
		}
		if sub.owner == "" {
			if element, err := ownerOf(ctx, f, doc); err == nil {
				_ = doc.Call(ctx, "usherRefs.refOf", &sub.owner, element) // a frame that has just gone is left out
			}
		}
		children[sub.owner] = f
	}
	return children
}

func ownerOf(ctx context.Context, f *page.Frame, parent *page.Document) (page.Object, error) {
	node, err := f.Owner(ctx, parent.Session)
	if err != nil {
		return "", err
	}
	return parent.Resolve(ctx, node)
}

func (t *tab) frameLines(ctx context.Context, f *page.Frame, v View) []string {
	var doc *page.Document
	if f != nil {
		doc = f.Current()
	}
	if doc == nil {
		return []string{loading}
	}
	ctx, cancel := context.WithTimeout(ctx, frameLimit)
	defer cancel()
	s, err := t.outline(ctx, doc, v)
	switch {
	case errors.Is(err, page.ErrGone):
		return []string{loading}
	case err != nil:
		return []string{"(not answering)"}
	}
	return s.lines
}
