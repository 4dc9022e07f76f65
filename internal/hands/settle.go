package hands

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"usher/internal/page"
)

const (
	// navigationLimit is how long a new page may take to arrive and be parsed.
	navigationLimit = 30 * time.Second
	// requestLimit is how long the requests that an action caused are waited for.
	// Some never end, so passing it is no failure.
	requestLimit = 3 * time.Second
)

// act runs an action in the current tab, waits for the page's answer, and returns
// what was done and what has changed.
func (d *Driver) act(ctx context.Context, action func(*tab) (string, error)) (string, error) {
	t, err := d.tab(ctx)
	if err != nil {
		return "", err
	}
	start, before := time.Now(), t.Main().State().Loader
	var chooser *chooser
	t.locked(func() { chooser = t.chooser })
	did, err := action(t)
	if err != nil {
		return "", err
	}
	d.did = cmp.Or(did, d.did)
	arrived := t.settle(ctx, start, before)
	d.awaitPopups(ctx)
	d.awaitDownloads(ctx)
	if t.Closed() {
		return did + "\nThe tab has closed.", nil
	}
	if !arrived {
		return did + "\nThe next page is still loading; use browser_wait_for.", context.Cause(ctx)
	}
	if t.Main().State().Loader != before {
		if err := t.arrival(); err != nil {
			return "", err
		}
		if !t.Main().State().Parsed {
			did += "\nThe page is still loading; this is what it has so far."
		}
	}
	t.locked(func() {
		if t.chooser != nil && t.chooser != chooser {
			did += "\nA file chooser is open. Answer it with browser_file_upload."
		}
	})
	changes, err := t.changes(ctx)
	return strings.TrimPrefix(did+"\n"+changes, "\n"), err
}

// settle waits for what an action set going: queued tasks, a navigation, and the
// requests made since start, with those that they lead to. It waits for no timer
// of the page's and has none of its own but the limits. It reports whether the tab
// has a page to look at.
func (t *tab) settle(ctx context.Context, start time.Time, loader string) bool {
	ctx, cancel := context.WithTimeout(ctx, navigationLimit)
	defer cancel()
	parsed := func() bool {
		s := t.Main().State()
		return !s.Navigating && (s.Parsed || s.Loader == loader)
	}
	var patience time.Time
	for waited := false; ; waited = true {
		if t.await(ctx, parsed) != nil {
			return !t.Main().State().Navigating && t.Main().State().Loader != loader
		}
		if patience.IsZero() || t.Main().State().Loader != loader {
			patience, loader = time.Now().Add(requestLimit), t.Main().State().Loader
		}
		err := t.drain(ctx, waited)
		if ctx.Err() != nil || t.Closed() {
			return parsed()
		}
		if errors.Is(err, page.ErrGone) || !parsed() {
			continue
		}
		if t.busyWith(start) == "" {
			return true
		}
		within, cancel := context.WithDeadline(ctx, patience)
		err = t.Wait(within, func() bool { return t.busyWith(start) == "" || !parsed() })
		cancel()
		if busy := t.busyWith(start); (err != nil || time.Now().After(patience)) && parsed() {
			if busy != "" {
				t.driver.note("Still waiting for " + busy)
			}
			return true
		}
	}
}

// await is Wait for a condition that can also come true with no event, as when a
// navigation that was asked for never starts.
func (t *tab) await(ctx context.Context, ready func() bool) error {
	for {
		lap, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
		err := t.Wait(lap, ready)
		cancel()
		if ctx.Err() != nil || !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
	}
}

// drain lets the tasks that are queued in the page run. What came from the network
// is often drawn in the next frame, so after it that frame is waited for too.
func (t *tab) drain(ctx context.Context, frame bool) error {
	doc, err := t.Main().Document(ctx)
	if err != nil {
		return err
	}
	var download bool
	err = doc.Call(ctx, "frame => usherAct.settle(frame).then(usherAct.downloading)", &download, frame)
	d := t.driver
	d.update(func() { d.caused.wantsDownload, d.begun = d.caused.wantsDownload || download && !d.begun, false })
	return err
}

// busyWith names something that began after start and has not ended.
func (t *tab) busyWith(start time.Time) string {
	for _, r := range t.InFlight() {
		if r.Started.After(start) {
			return r.Method + " " + clip(r.URL, 200)
		}
	}
	return ""
}
