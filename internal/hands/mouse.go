package hands

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"usher/internal/page"
)

// Click clicks the target once it is visible, enabled, still and uncovered.
func (d *Driver) Click(ctx context.Context, target string, g page.Gesture) (string, error) {
	return d.act(ctx, func(t *tab) (string, error) {
		what, err := t.click(ctx, target, g, func(what string) { d.did = "Clicked " + what + "." })
		return "Clicked " + what + ".", err
	})
}

// click calls pressing just before the press, which a dialog may keep from returning.
func (t *tab) click(ctx context.Context, target string, g page.Gesture, pressing func(what string)) (what string, err error) {
	err = t.retry(ctx, func() error {
		s, err := t.aim(ctx, target, true)
		if err != nil {
			return err
		}
		if what = s.What; pressing != nil {
			pressing(what)
		}
		// From here a page that has gone has taken the click, which must not be repeated.
		if err := t.ClickWith(ctx, s.point(), g); err != nil {
			return unlessGone(err)
		}
		if s.doc.Frame.State().Navigating {
			return nil
		}
		var fate string
		within, cancel := context.WithTimeout(ctx, frameLimit)
		defer cancel()
		_ = s.doc.Call(within, "() => usherAct.drain().then(usherAct.fate)", &fate) // a page that is leaving does not answer
		switch fate {
		case "lost":
			return fail(NotDelivered, "the page did not get the press on %s; a prompt of the browser's may hold the tab, and navigating ends it", what)
		case "missed":
			return fail(Moving, "%s moves away from the pointer, or is covered when the pointer comes", what)
		}
		if strings.HasSuffix(fate, ":") {
			return fail(Blocked, "%s leads to a %.40s address, which this browser does not open; the page stays", what, fate)
		}
		return nil
	})
	return what, err
}

func unlessGone(err error) error {
	if errors.Is(err, page.ErrGone) {
		return nil
	}
	return err
}

func (t *tab) reach(ctx context.Context, target string) (s spot, err error) {
	err = t.retry(ctx, func() error {
		s, err = t.aim(ctx, target, false)
		return err
	})
	return s, err
}

// hover follows a target that shifts because the pointer has left something else.
func (t *tab) hover(ctx context.Context, target string) (spot, error) {
	s, err := t.reach(ctx, target)
	if err == nil {
		err = unlessGone(t.Hover(ctx, s.point()))
	}
	if err != nil {
		return s, err
	}
	if now, err := t.aim(ctx, target, false); err == nil && now.point() != s.point() {
		return now, unlessGone(t.Hover(ctx, now.point()))
	}
	return s, nil
}

// Hover moves the pointer onto the target.
func (d *Driver) Hover(ctx context.Context, target string) (string, error) {
	return d.act(ctx, func(t *tab) (string, error) {
		s, err := t.hover(ctx, target)
		return "Hovered over " + s.What + ".", err
	})
}

// Drag drags one element onto another.
func (d *Driver) Drag(ctx context.Context, from, to string) (string, error) {
	return d.act(ctx, func(t *tab) (string, error) {
		if _, _, err := t.element(ctx, to); err != nil {
			return "", err
		}
		source, err := t.hover(ctx, from)
		if err != nil {
			return "", err
		}
		err = t.Drag(ctx, source.point(), func() (_ page.Point, native bool, err error) {
			if err := source.doc.Call(ctx, "usherAct.dragging", &native); err != nil {
				return page.Point{}, false, err
			}
			s, err := t.reach(ctx, to)
			d.did = fmt.Sprintf("Dragged %s to %s.", source.What, s.What)
			return s.point(), native, err
		})
		if err == nil {
			err = unlessGone(t.drain(ctx, true)) // the drop reaches the page after Chromium's reply
		}
		return d.did, err
	})
}
