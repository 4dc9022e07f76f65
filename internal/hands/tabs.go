package hands

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"usher/internal/cdp"
	"usher/internal/page"
	"usher/internal/scope"
)

// attach starts following a tab, and calls release, if there is one, when it
// does. It does not wait. The caller holds d.mu.
func (d *Driver) attach(target *scope.Target, release func()) *tab {
	t := &tab{driver: d, target: target, ready: make(chan struct{})}
	d.tabs[target] = t
	go func() {
		defer close(t.ready)
		if release != nil {
			defer release()
		}
		target.DismissDialog()
		if session, err := d.context.Browser.Root.Attach(target.Life(), target.ID); err == nil {
			t.Page = page.Adopt(session, target.ID, t.options())
		}
	}()
	return t
}

// attached waits until t.Page is set.
func (t *tab) attached(ctx context.Context) error {
	select {
	case <-t.ready:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if t.Page == nil {
		return page.ErrGone
	}
	return nil
}

// dialog returns a dialog that is open in any tab. Tabs may share a process, and then it stops them all.
func (d *Driver) dialog() (*tab, *dialog) {
	d.mu.Lock()
	tabs := slices.Collect(maps.Values(d.tabs))
	d.mu.Unlock()
	for _, t := range tabs {
		if open := t.openDialog(); open != nil {
			return t, open
		}
	}
	return nil, nil
}

// currentTarget is the selected tab; when that has closed, the newest.
func (d *Driver) currentTarget() *scope.Target {
	if tabs := d.context.Tabs(); !slices.Contains(tabs, d.current) {
		if d.current = nil; len(tabs) > 0 {
			d.current = tabs[len(tabs)-1]
		}
	}
	return d.current
}

// tab returns the current tab, opening one if there is none.
func (d *Driver) tab(ctx context.Context) (t *tab, err error) {
	if _, open := d.dialog(); open != nil {
		return nil, fail(DialogOpen, "%s", open)
	}
	if d.currentTarget() == nil {
		if err := d.open(ctx); err != nil {
			return nil, err
		}
	}
	d.update(func() {
		if t = d.tabs[d.current]; t == nil {
			t = d.attach(d.current, nil)
		}
	})
	return t, t.attached(ctx)
}

func (d *Driver) open(ctx context.Context) error {
	target, err := d.context.NewTab(ctx)
	if err != nil {
		return fail(Blocked, "%v", err)
	}
	d.current = target
	return nil
}

// giveUpOnTab stops the current tab's loading, which may be a flood that only fills the memory.
func (d *Driver) giveUpOnTab() {
	d.silent = d.current
	var t *tab
	if d.update(func() { t = d.tabs[d.current] }); t != nil && t.attached(t.target.Life()) == nil {
		t.Session.Start("Page.stopLoading", nil)
	}
}

// replaceSilentTab closes a tab that is still not answering, since its process would also hold up the next page.
func (d *Driver) replaceSilentTab(ctx context.Context, t *tab) error {
	if d.silent != t.target {
		return nil
	}
	d.silent = nil
	within, cancel := context.WithTimeout(ctx, frameLimit)
	defer cancel()
	if t.Session.Call(within, "Runtime.evaluate", cdp.Params{"expression": "0"}, nil) == nil {
		return nil
	}
	d.note("The tab was not answering, so a new one has taken its place.")
	if err := t.target.Close(ctx); err != nil {
		return err
	}
	return d.open(ctx)
}

// Tabs lists the open tabs.
func (d *Driver) Tabs(ctx context.Context) string {
	var lines []string
	for i, target := range d.context.Tabs() {
		var now struct {
			Info struct {
				Title string `json:"title"`
			} `json:"targetInfo"`
		}
		// Chromium sends no event for a new title. A tab that has just closed has none.
		_ = d.context.Browser.Root.Call(ctx, "Target.getTargetInfo", cdp.Params{"targetId": target.ID}, &now)
		line := fmt.Sprintf("%d: %s %q", i, clip(target.URL(), 200), clip(now.Info.Title, 100))
		if target == d.currentTarget() {
			line += " (current)"
		}
		lines = append(lines, line)
	}
	return cmp.Or(strings.Join(lines, "\n"), "No tab is open.")
}

// NewTab opens a tab, selects it, and goes to address unless that is empty.
func (d *Driver) NewTab(ctx context.Context, address string) (string, error) {
	if address != "" {
		if _, err := parseAddress(address); err != nil {
			return "", err
		}
	}
	if err := d.open(ctx); err != nil || address == "" {
		return d.Tabs(ctx), err
	}
	return d.Navigate(ctx, address)
}

func (d *Driver) tabAt(ctx context.Context, index int) (*scope.Target, error) {
	if tabs := d.context.Tabs(); index >= 0 && index < len(tabs) {
		return tabs[index], nil
	}
	return nil, fail(NoMatch, "there is no tab %d\n%s", index, d.Tabs(ctx))
}

// SelectTab makes a tab the current one, and outlines it.
func (d *Driver) SelectTab(ctx context.Context, index int) (string, error) {
	target, err := d.tabAt(ctx, index)
	if err != nil {
		return "", err
	}
	d.current = target
	return d.act(ctx, func(t *tab) (string, error) {
		t.seen = sight{}
		t.Session.Start("Page.bringToFront", nil)
		return fmt.Sprintf("Selected tab %d.", index), nil
	})
}

// CloseTab closes a tab, or the current one if index is nil, without asking its page.
func (d *Driver) CloseTab(ctx context.Context, index *int) (_ string, err error) {
	target := d.currentTarget()
	if index != nil {
		target, err = d.tabAt(ctx, *index)
	}
	if target != nil {
		err = target.Close(ctx)
	}
	return d.Tabs(ctx), err
}

// CloseTabs closes every tab. The context keeps its cookies and storage.
func (d *Driver) CloseTabs(ctx context.Context) (string, error) {
	for _, target := range d.context.Tabs() {
		if err := target.Close(ctx); err != nil {
			return "", err
		}
	}
	return d.Tabs(ctx), nil
}
