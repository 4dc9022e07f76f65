package page

import (
	"context"
	"errors"

	"usher/internal/cdp"
)

// ErrNoBox means that an element takes up no room on the page.
var ErrNoBox = errors.New("the element is not displayed")

// Point is a place in the tab's viewport, in CSS pixels.
type Point struct{ X, Y float64 }

// Centre scrolls an element into view and returns its middle.
func (d *Document) Centre(ctx context.Context, element Object) (Point, error) {
	d.Session.Start("DOM.scrollIntoViewIfNeeded", cdp.Params{"objectId": element})
	var content struct {
		Quads [][8]float64 `json:"quads"`
	}
	if err := d.Session.Call(ctx, "DOM.getContentQuads", cdp.Params{"objectId": element}, &content); err != nil {
		return Point{}, asGone(err)
	}
	if len(content.Quads) == 0 {
		return Point{}, ErrNoBox
	}
	q := content.Quads[0]
	at := Point{(q[0] + q[4]) / 2, (q[1] + q[5]) / 2}

	// A process measures from its own topmost frame, so add where each such frame lies.
	session := d.Session
	for f := d.Frame; f.Parent() != nil; f = f.Parent() {
		outer := f.Parent().Current()
		if outer == nil {
			return Point{}, ErrGone
		}
		if outer.Session == session {
			continue
		}
		session = outer.Session
		corner, err := f.corner(ctx, session)
		if err != nil {
			return Point{}, asGone(err)
		}
		at.X, at.Y = at.X+corner.X, at.Y+corner.Y
	}
	return at, nil
}

// Owner returns the backend id of the frame's element in the parent, whose session is outer.
func (f *Frame) Owner(ctx context.Context, outer *cdp.Session) (int64, error) {
	var owner struct {
		ID int64 `json:"backendNodeId"`
	}
	err := outer.Call(ctx, "DOM.getFrameOwner", cdp.Params{"frameId": f.ID}, &owner)
	return owner.ID, asGone(err)
}

func (f *Frame) corner(ctx context.Context, outer *cdp.Session) (Point, error) {
	owner, err := f.Owner(ctx, outer)
	if err != nil {
		return Point{}, err
	}
	var box struct {
		Model struct {
			Content [8]float64 `json:"content"`
		} `json:"model"`
	}
	err = outer.Call(ctx, "DOM.getBoxModel", cdp.Params{"backendNodeId": owner}, &box)
	return Point{box.Model.Content[0], box.Model.Content[1]}, err
}
