package page

import (
	"context"
	"encoding/json/jsontext"

	"usher/internal/cdp"
)

// dragData is what a page has put in a drag. It leaves out Chromium's list of
// files, so no drop can hand a page one.
type dragData struct {
	Items      jsontext.Value `json:"items"`
	Operations int            `json:"dragOperationsMask"`
}

// Drag presses at from, begins to move, and drops at the point that destination
// then returns. Asking late lets the page scroll, or show where things can be
// dropped. destination also says whether the page has begun a native drag, as
// against following the mouse itself. If it fails, nothing is dropped.
func (p *Page) Drag(ctx context.Context, from Point, destination func() (to Point, native bool, err error)) (err error) {
	// Left to itself, Chromium may drop before the page has said that it accepts.
	began := make(chan dragData, 1)
	defer p.Session.Listen(func(m cdp.Message) {
		var e struct {
			Data dragData `json:"data"`
		}
		if m.Method == "Input.dragIntercepted" && m.Decode(&e) == nil && len(began) == 0 {
			began <- e.Data
		}
	})()
	p.Session.Start("Input.setInterceptDrags", cdp.Params{"enabled": true})
	defer p.Session.Start("Input.setInterceptDrags", cdp.Params{"enabled": false})

	p.mouse("mouseMoved", from, "none", 0, 0, 0)
	p.mouse("mousePressed", from, "left", 1, 1, 0)
	// A drag begins only once the pointer has travelled a few pixels.
	err = p.moveHeld(ctx, Point{from.X + 3, from.Y + 3}, Point{from.X + 7, from.Y + 7})
	to, native := from, false
	if err == nil {
		to, native, err = destination()
	}
	switch {
	case err != nil:
		p.Session.Start("Input.cancelDragging", nil)
		p.mouse("mouseReleased", from, "left", 0, 1, 0)
		return err
	case native:
		return p.drop(ctx, began, to)
	}
	// A drop zone may accept only on the move after the one that enters it.
	err = p.moveHeld(ctx, Point{(from.X + to.X) / 2, (from.Y + to.Y) / 2}, Point{to.X - 1, to.Y}, to)
	if released := p.mouse("mouseReleased", to, "left", 0, 1, 0); err == nil {
		err = asGone(released.Wait(ctx, nil))
	}
	return err
}

func (p *Page) moveHeld(ctx context.Context, points ...Point) error {
	for _, at := range points {
		if err := p.mouse("mouseMoved", at, "left", 1, 0, 0).Wait(ctx, nil); err != nil {
			return asGone(err)
		}
	}
	return nil
}

func (p *Page) drop(ctx context.Context, began <-chan dragData, at Point) error {
	var data dragData
	select {
	case data = <-began:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	for _, kind := range []string{"dragEnter", "dragOver", "drop"} {
		if err := p.Session.Call(ctx, "Input.dispatchDragEvent", cdp.Params{"type": kind, "x": at.X, "y": at.Y, "data": data}, nil); err != nil {
			return asGone(err)
		}
	}
	return nil
}
