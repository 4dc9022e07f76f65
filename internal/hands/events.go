package hands

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"usher/internal/page"
	"usher/internal/scope"
)

// downloadPatience is how long an action waits for a download that it began.
// One that takes longer is reported by a later call.
const downloadPatience = 10 * time.Second

// caused is what the call in progress has set off beyond its own tab. A page says
// that it wants a tab or a download some time before the browser has one.
type caused struct {
	wantsTabs     int
	wantsPage     bool // a wanted tab has somewhere to go
	tabs          []*tab
	wantsDownload bool
	began         int
	saved         int
}

func (d *Driver) onEvent(e scope.Event) {
	if e.Download.Context != d.context && (e.Target == nil || e.Target.Context != d.context || !e.Target.IsTab()) {
		return
	}
	switch e.Kind {
	case scope.Opened:
		d.onOpened(e.Target)
	case scope.Closed:
		d.update(func() { delete(d.tabs, e.Target) })
	case scope.Crashed:
		d.update(func() {
			if d.tabs[e.Target] != nil {
				d.notes = append(d.notes, "A tab crashed and was closed.")
				go e.Target.Close(e.Target.Life())
			}
		})
	case scope.DownloadBegan:
		d.update(func() { d.running++; d.caused.began++; d.begun = true })
	case scope.DownloadEnded:
		if e.Download.Err != nil {
			d.note(fmt.Sprintf("The download of %q failed: %v", clip(e.Download.Name, 200), e.Download.Err))
		} else {
			d.note("Downloaded " + e.Download.Path)
		}
		d.update(func() {
			if d.running = max(0, d.running-1); e.Download.Err == nil {
				d.caused.saved++
			}
		})
	}
}

// onOpened follows a popup from before its first script, which may open a dialog.
// Tabs that the agent opens over CDP are left alone until a tool is used in them.
func (d *Driver) onOpened(target *scope.Target) {
	opener := target.Opener()
	d.update(func() {
		ours := d.caused.wantsTabs > len(d.caused.tabs)
		for known := range d.tabs {
			ours = ours || known.ID == opener
		}
		if ours {
			d.caused.tabs = append(d.caused.tabs, d.attach(target, target.Hold()))
		}
	})
}

// awaitPopups tells of the tabs that the call has opened, once they know where they are.
func (d *Driver) awaitPopups(ctx context.Context) {
	var c caused
	d.wait(ctx, requestLimit, func() bool { c = d.caused; return len(c.tabs) >= c.wantsTabs })
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	for _, t := range c.tabs {
		err := t.attached(ctx)
		if err == nil && c.wantsPage {
			err = t.Wait(ctx, func() bool { return !slices.Contains([]string{"", ":", "about:blank"}, t.Main().State().URL) })
		}
		closed := errors.Is(err, page.ErrGone)
		if i := slices.Index(d.context.Tabs(), t.target); i >= 0 && !closed {
			d.note(fmt.Sprintf("Tab %d has opened: %s. Select it with browser_tabs.", i, clip(t.url(), 200)))
		} else {
			d.update(func() { d.caused.wantsDownload = true }) // a tab that is opened for a download closes by itself
		}
	}
}

// awaitDownloads waits for those that the call has asked for.
func (d *Driver) awaitDownloads(ctx context.Context) {
	d.wait(ctx, requestLimit, func() bool { return !d.caused.wantsDownload || d.caused.began > 0 })
	if !d.wait(ctx, downloadPatience, func() bool { return d.caused.began == 0 || d.running == 0 }) {
		d.note("A download is in progress; a later call will say when it has ended.")
	}
}
