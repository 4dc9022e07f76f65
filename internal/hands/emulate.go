package hands

import (
	"context"
	"maps"

	"usher/internal/cdp"
)

// Resize sets the size of the current tab's viewport.
func (d *Driver) Resize(ctx context.Context, width, height int) (string, error) {
	if min(width, height) < 1 || max(width, height) > maxShot {
		return "", fail(BadArgument, "width and height are from 1 to %d", maxShot)
	}
	return d.act(ctx, func(t *tab) (string, error) {
		return "Resized.", t.emulate(ctx, "setDeviceMetricsOverride", cdp.Params{"width": width, "height": height, "deviceScaleFactor": 0, "mobile": false})
	})
}

// MediaType stands among the names of CSS media features for "screen" or "print".
const MediaType = "media"

// EmulateMedia changes some of the current tab's CSS media features. An empty value restores one.
func (d *Driver) EmulateMedia(ctx context.Context, changes map[string]string) (string, error) {
	return d.act(ctx, func(t *tab) (string, error) {
		if t.media == nil {
			t.media = map[string]string{}
		}
		maps.Copy(t.media, changes)
		features := []cdp.Params{}
		for name, value := range t.media {
			if name != MediaType {
				features = append(features, cdp.Params{"name": name, "value": value})
			}
		}
		return "Media set.", t.emulate(ctx, "setEmulatedMedia", cdp.Params{"media": t.media[MediaType], "features": features})
	})
}

func (t *tab) emulate(ctx context.Context, method string, params cdp.Params) error {
	if err := t.Session.Call(ctx, "Emulation."+method, params, nil); err != nil {
		return err
	}
	return t.drain(ctx, true)
}
