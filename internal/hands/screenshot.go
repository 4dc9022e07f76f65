package hands

import (
	"context"
	"errors"

	"usher/internal/cdp"
	"usher/internal/page"
)

// maxShot is the tallest and widest picture, in pixels: Chromium's own limit.
const maxShot = 16384

// Shot says what to take a picture of. The zero value is the viewport, as a PNG.
type Shot struct {
	Target                string
	Format                string // png, jpeg or webp
	FullPage, Transparent bool
}

type area struct {
	X      float64 `json:"x"`
	Y      float64 `json:"y"`
	Width  float64 `json:"width"`
	Height float64 `json:"height"`
	Scale  float64 `json:"scale"`
}

// Screenshot returns a picture of the current tab.
func (d *Driver) Screenshot(ctx context.Context, s Shot) ([]byte, error) {
	t, err := d.tab(ctx)
	if err != nil {
		return nil, err
	}
	params := cdp.Params{"format": s.Format}
	if s.Target != "" || s.FullPage {
		clip, beyond, err := t.area(ctx, s.Target)
		if err != nil {
			return nil, err
		}
		if clip.Height > maxShot || clip.Width > maxShot {
			clip.Scale = maxShot / max(clip.Height, clip.Width)
		}
		params["clip"], params["captureBeyondViewport"] = clip, beyond
	}
	if s.Transparent {
		t.Session.Start("Emulation.setDefaultBackgroundColorOverride", cdp.Params{"color": cdp.Params{"r": 0, "g": 0, "b": 0, "a": 0}})
		defer t.Session.Start("Emulation.setDefaultBackgroundColorOverride", nil)
	}
	var shot struct {
		Data []byte `json:"data"`
	}
	err = t.Session.Call(ctx, "Page.captureScreenshot", params, &shot)
	return shot.Data, err
}

// area returns where the target, or the whole page, lies on the page, and whether
// that reaches beyond the viewport.
func (t *tab) area(ctx context.Context, target string) (a area, beyond bool, err error) {
	var centre page.Point
	if target != "" {
		doc, element, err := t.element(ctx, target)
		if err == nil {
			err = doc.Call(ctx, "el => usherDom.box(el).toJSON()", &a, element)
		}
		if err == nil {
			centre, err = doc.Centre(ctx, element)
		}
		if errors.Is(err, page.ErrNoBox) || err == nil && a.Width*a.Height == 0 {
			err = fail(NotVisible, "%s is not visible", target)
		}
		if err != nil {
			return a, false, err
		}
	}
	var layout struct {
		Content  area `json:"cssContentSize"`
		Viewport struct {
			X      float64 `json:"pageX"`
			Y      float64 `json:"pageY"`
			Width  float64 `json:"clientWidth"`
			Height float64 `json:"clientHeight"`
		} `json:"cssLayoutViewport"`
	}
	err = t.Session.Call(ctx, "Page.getLayoutMetrics", nil, &layout)
	if target == "" {
		a = layout.Content
	} else {
		a.X, a.Y = layout.Viewport.X+centre.X-a.Width/2, layout.Viewport.Y+centre.Y-a.Height/2
	}
	a.Scale = 1
	return a, a.Width > layout.Viewport.Width || a.Height > layout.Viewport.Height, err
}
