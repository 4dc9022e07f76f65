package hands

import (
	"context"
	"strconv"

	"usher/internal/scope"
)

// Target returns the tab with a target id or an index, or nil if there is none.
// An empty id means the current tab, which is opened if need be.
func (d *Driver) Target(ctx context.Context, id string) (*scope.Target, error) {
	if id == "" {
		t, err := d.tab(ctx)
		if err != nil {
			return nil, err
		}
		return t.target, nil
	}
	for i, target := range d.context.Tabs() {
		if id == target.ID || id == strconv.Itoa(i) {
			return target, nil
		}
	}
	return nil, nil
}

// Reload selects a tab and loads its page again.
func (d *Driver) Reload(ctx context.Context, target *scope.Target) (string, error) {
	d.current = target
	return d.leave(ctx, func(t *tab) (string, error) {
		if err := t.Wait(ctx, func() bool { return t.Main().State().Loader != "" }); err != nil {
			return "", err
		}
		before := t.Main().State().Loader
		if err := t.Session.Call(ctx, "Page.reload", nil, nil); err != nil {
			return "", err
		}
		return "Reloaded.", t.Wait(ctx, func() bool { return t.Main().State().Loader != before })
	})
}
