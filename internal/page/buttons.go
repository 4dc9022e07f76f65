package page

import (
	"context"

	"usher/internal/cdp"
)

// Gesture says how to click. The zero value is one click of the left button.
type Gesture struct {
	Button    string   // left, right or middle
	Modifiers []string // keys held meanwhile, such as Shift
	Double    bool
}

var buttonBits = map[string]int{"left": 1, "right": 2, "middle": 4}

func (p *Page) mouse(kind string, at Point, button string, held, count, modifiers int) *cdp.Pending {
	return p.Session.Start("Input.dispatchMouseEvent", cdp.Params{
		"type": kind, "x": at.X, "y": at.Y, "button": button, "buttons": held, "clickCount": count, "modifiers": modifiers,
	})
}

// Click moves to a point and presses and releases the left button there.
func (p *Page) Click(ctx context.Context, at Point) error { return p.ClickWith(ctx, at, Gesture{}) }

// ClickWith moves to a point and clicks there.
func (p *Page) ClickWith(ctx context.Context, at Point, g Gesture) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if g.Button == "" {
		g.Button = "left"
	}
	modifiers := 0
	for _, name := range g.Modifiers {
		k, _ := findKey(name)
		modifiers |= k.modifier
	}
	// Sent together, since a move on its own waits for the next frame.
	sent := []*cdp.Pending{p.mouse("mouseMoved", at, "none", 0, 0, modifiers)}
	for count := 1; count == 1 || count == 2 && g.Double; count++ {
		sent = append(sent,
			p.mouse("mousePressed", at, g.Button, buttonBits[g.Button], count, modifiers),
			p.mouse("mouseReleased", at, g.Button, 0, count, modifiers))
	}
	return asGone(cdp.WaitAll(ctx, sent...))
}

// Hover moves the pointer to a point.
func (p *Page) Hover(ctx context.Context, at Point) error {
	return asGone(p.mouse("mouseMoved", at, "none", 0, 0, 0).Wait(ctx, nil))
}
