package hands

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"usher/internal/cdp"
	"usher/internal/page"
)

// elementLimit is how long an action waits for its element to be there and ready.
const elementLimit = 5 * time.Second

var refTarget = regexp.MustCompile(`^[\[@]?(?:ref=)?(f\d+)?e\d+\]?$`)

// retry repeats attempt after each change of the page, while waiting can help.
func (t *tab) retry(ctx context.Context, attempt func() error) error {
	return t.retryFor(ctx, elementLimit, attempt)
}

func (t *tab) retryFor(ctx context.Context, limit time.Duration, attempt func() error) error {
	end := time.Now().Add(limit)
	for round := 0; ; round++ {
		err := attempt()
		failure, failed := errors.AsType[*Failure](err)
		mayPass := failed && failure.passing() || errors.Is(err, page.ErrGone) && !t.Closed()
		if !mayPass || time.Now().After(end) {
			return err
		}
		doc, err := t.Main().Document(ctx)
		if err != nil {
			return err
		}
		if failed && failure.Reason == NoMatch && round%10 == 1 {
			_, _ = doc.AdoptClosedRoots(ctx) // the next attempt tells whether it helped
		}
		var still bool
		if err := doc.Call(ctx, "() => usherAct.stir(100).then(() => usherAct.scriptless)", &still); err != nil && !errors.Is(err, page.ErrGone) {
			return err
		}
		if still {
			time.Sleep(100 * time.Millisecond) // such a page has no clock to wait on
		}
	}
}

// find calls function(target, args...) in the frame that a ref belongs to, or for
// a selector in each frame until one succeeds. It returns that frame's document.
func (t *tab) find(ctx context.Context, target, function string, result any, args ...any) (*page.Document, error) {
	frames := t.Frames()
	if ref := refTarget.FindStringSubmatch(strings.TrimSpace(target)); ref != nil {
		frames = slices.DeleteFunc(frames, func(f *page.Frame) bool {
			if f == t.Main() {
				return ref[1] != ""
			}
			return t.frames[f] == nil || t.frames[f].prefix != ref[1]
		})
		if len(frames) == 0 {
			return nil, fail(StaleRef, "the frame of %s is not on the page any more; take a new snapshot", target)
		}
	}
	var best *Failure
	for _, f := range frames {
		doc := f.Current()
		if doc == nil {
			continue
		}
		err := call(ctx, doc, function, result, append([]any{target}, args...)...)
		switch failure, failed := errors.AsType[*Failure](err); {
		case failed && failure.passing():
			if best == nil || best.Reason == NoMatch && failure.Reason != NoMatch {
				best = failure
			}
		case err == nil, failed && failure.Reason != Timeout, f == t.Main(), len(frames) == 1:
			return doc, err
		}
	}
	if best == nil {
		return nil, page.ErrGone
	}
	return nil, best
}

// call runs a function of the page script, which may answer with a failure.
func call(ctx context.Context, doc *page.Document, function string, result any, args ...any) error {
	if doc.Frame.Parent() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, frameLimit, fail(Timeout, "a frame is not answering"))
		defer cancel()
	}
	var raw jsontext.Value
	if err := doc.Call(ctx, function, &raw, args...); err != nil {
		return err
	}
	var failure Failure
	if err := (cdp.Message{Body: raw}).Decode(&failure); err != nil {
		return err
	}
	if failure.Reason != "" {
		return &failure
	}
	return cdp.Message{Body: raw}.Decode(result)
}

// element waits for the target and returns a handle on it.
func (t *tab) element(ctx context.Context, target string) (doc *page.Document, element page.Object, err error) {
	err = t.retry(ctx, func() error {
		if doc, err = t.find(ctx, target, present, nil); err == nil {
			element, err = doc.Handle(ctx, "target => usherRefs.find(target)", target)
		}
		return err
	})
	return doc, element, err
}

const present = "target => { const el = usherRefs.find(target); return el instanceof Element ? {} : el }"

// spot is where the pointer reaches an element.
type spot struct {
	X        float64 `json:"x"`
	Y        float64 `json:"y"`
	What     string  `json:"what"`
	Scrolled bool    `json:"scrolled"`
	doc      *page.Document
}

func (s spot) point() page.Point { return page.Point{X: s.X, Y: s.Y} }

// aim makes one try at bringing the target under the pointer, through every frame above it.
func (t *tab) aim(ctx context.Context, target string, press bool) (spot, error) {
	s, err := t.aimNow(ctx, target, press)
	apart := slices.ContainsFunc(t.Frames(), func(f *page.Frame) bool {
		doc := f.Current()
		return doc != nil && doc.Session != t.Session
	})
	if top := t.Main().Current(); err == nil && apart && top != nil && (s.Scrolled || s.doc != top) {
		// Chromium picks the process that gets a press from the last frame it drew.
		if err = top.Call(ctx, "() => usherAct.painted(3)", nil); err == nil {
			s, err = t.aimNow(ctx, target, press)
		}
	}
	return s, err
}

func (t *tab) aimNow(ctx context.Context, target string, press bool) (s spot, err error) {
	if s.doc, err = t.find(ctx, target, "(target, press) => usherAct.aim(target, { press, webOnly: true })", &s, press); err != nil {
		return s, err
	}
	for f := s.doc.Frame; f.Parent() != nil; f = f.Parent() {
		parent := f.Parent().Current()
		if parent == nil {
			return s, page.ErrGone
		}
		element, err := ownerOf(ctx, f, parent)
		if err == nil {
			err = call(ctx, parent, "(frame, x, y) => usherAct.through(frame, { x, y })", &s, element, s.X, s.Y)
		}
		if err != nil {
			return s, err
		}
	}
	return s, nil
}

// nodeOf returns an element's id, which is the same in every world.
func nodeOf(ctx context.Context, doc *page.Document, element page.Object) (int64, error) {
	var described struct {
		Node struct {
			ID int64 `json:"backendNodeId"`
		} `json:"node"`
	}
	err := doc.Session.Call(ctx, "DOM.describeNode", cdp.Params{"objectId": element}, &described)
	return described.Node.ID, err
}
