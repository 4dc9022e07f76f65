package hands

import (
	"context"
	"maps"
	"slices"

	"usher/internal/cdp"
	"usher/internal/scope"
)

// Drop drops files from the agent's folder, and text by its MIME type, on the
// target, as if they were dragged from another program.
func (d *Driver) Drop(ctx context.Context, target string, paths []string, data map[string]string) (string, error) {
	const (
		anyOperation = 1 | 2 | 16 // copy, link and move
		watch        = "() => addEventListener('dragover', globalThis.usherSeeDrag ??= (e) => (globalThis.usherDrag = e), true)"
		accepted     = `() => { const e = globalThis.usherDrag, el = e?.target; globalThis.usherDrag = null;
			return Boolean(e?.defaultPrevented || el?.matches?.(':read-write,input[type=file]:enabled')) }`
	)
	items := []cdp.Params{}
	for _, kind := range slices.Sorted(maps.Keys(data)) {
		if err := scope.CheckDragged(kind, data[kind]); err != nil {
			return "", fail(Blocked, "%v", err)
		}
		items = append(items, cdp.Params{"mimeType": kind, "data": data[kind]})
	}
	staged, err := d.context.Stage(paths)
	if err != nil {
		return "", d.fileFailure(err)
	}
	return d.act(ctx, func(t *tab) (string, error) {
		s, err := t.reach(ctx, target)
		if err == nil {
			err = s.doc.Call(ctx, watch, nil)
		}
		send := func(kind string) {
			if err == nil {
				err = t.Session.Call(ctx, "Input.dispatchDragEvent", cdp.Params{"type": kind, "x": s.point().X, "y": s.point().Y,
					"data": cdp.Params{"items": items, "files": staged, "dragOperationsMask": anyOperation}}, nil)
			}
			if err == nil {
				err = unlessGone(t.drain(ctx, true)) // it reaches the page after Chromium's reply
			}
		}
		send("dragEnter")
		send("dragOver")
		var takes bool
		if err == nil {
			err = s.doc.Call(ctx, accepted, &takes)
		}
		if err == nil && !takes { // the browser would open what is dropped
			send("dragCancel")
			return "", fail(NotEditable, "%s does not accept this drop", s.What)
		}
		d.did = "Dropped on " + s.What + "."
		send("drop")
		return d.did, err
	})
}
