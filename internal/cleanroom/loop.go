package cleanroom

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"usher/internal/outcome"
	"usher/internal/page"
	"usher/internal/probe"
	"usher/internal/view"
)

// errAgain asks the loop to look again at once.
var errAgain = errors.New("the page has changed")

// errDone ends a loop that has what it came for.
var errDone = errors.New("done")

// mostActs ends a run that goes round in circles.
const mostActs = 60

// acted notes an action, which restarts the wait for the page.
func (r *run) acted(format string, args ...any) error {
	r.note(format, args...)
	r.actedAt, r.movedAt = time.Now(), time.Now()
	r.takeover.setReason("")
	if r.acts++; r.acts > mostActs {
		return stop(outcome.Timeout, "the site kept asking for more after %d steps", mostActs)
	}
	return nil
}

// passed reports whether d had gone by since then when the present view was
// taken. If not, it has the loop look again at that moment.
func (r *run) passed(then time.Time, d time.Duration) bool {
	due := then.Add(d)
	if r.lookedAt.Before(due) && due.Before(r.lookAt) {
		r.lookAt = due
	}
	return !r.lookedAt.Before(due)
}

// quiet reports whether the tab has had all its answers, and d to act on the last.
// A page that polls is never quiet, so only answers soon after an action count.
func (r *run) quiet(tab *view.Tab, d time.Duration) bool {
	if tab.Top().State.Parsed && !tab.Page.Main().State().Navigating && r.stuck() {
		return true
	}
	patience := probe.LongPoll
	if d >= slowPage { // what follows is a verdict from silence, so a slow request gets longer
		patience = stallLimit
	}
	if tab.Waiting(patience) || r.signing.last != nil && r.unanswered(r.signing.last.at) {
		r.signing.waitedAt = time.Now()
		return false
	}
	return r.passed(latest(r.actedAt, r.signing.waitedAt, r.traffic.last().answered), d)
}

// stuck reports whether the page has had all the time that it gets.
func (r *run) stuck() bool { return r.passed(r.movedAt, stallLimit) }

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// watch is the loop. It shows decide the front tab after each change, until
// decide returns errDone, which is success, or an error that is not errAgain.
func (r *run) watch(ctx context.Context, decide func(context.Context, *view.Tab) error) error {
	loader := ""
	for idle := 0; ; idle++ {
		select {
		case <-r.cell.changed:
		default:
		}
		acts := r.acts
		r.lookedAt = time.Now()
		r.lookAt = r.lookedAt.Add(probe.LookAgain)
		tab, err := r.look(ctx)
		if violation := cmp.Or(r.traffic.violated(), r.cell.failure()); violation != nil {
			return violation
		}
		if err == nil {
			if top := tab.Top().State; top.Loader != loader || !top.Parsed || r.signing.last != nil && r.unanswered(r.signing.last.at) {
				loader, r.movedAt = top.Loader, r.lookedAt
			}
			err = decide(ctx, tab)
		}
		switch {
		case errors.Is(err, errDone):
			return nil
		case errors.Is(err, errAgain):
			if err := r.acted("the page changed; looking again"); err != nil {
				return err
			}
		case r.cell.main.Closed() && (err == nil || errors.Is(err, page.ErrGone)):
			return stop(outcome.BrowserError, "the browser closed or crashed")
		case err != nil && !errors.Is(err, page.ErrGone):
			return err
		}
		if r.acts != acts {
			idle = 0
			continue
		}
		if err := r.awaitChange(ctx, idle); err != nil {
			return err
		}
	}
}

// leaveTime is how long after the press a page may take to say that it is leaving. A look in between would be wasted.
const leaveTime = 3 * time.Millisecond

// look returns page.ErrGone, and does not wait, while the answer to a form is on its way.
func (r *run) look(ctx context.Context) (*view.Tab, error) {
	front := r.cell.front()
	switch state, sent := front.Main().State(), r.signing.secret; {
	case sent == nil:
	case state.Navigating:
		r.movedAt = time.Now()
		return nil, page.ErrGone
	case state.Loader == sent.loader && !r.passed(r.actedAt, leaveTime):
		return nil, page.ErrGone
	}
	return view.Of(ctx, front, r.hints)
}

// awaitChange spaces out its answers once a page has changed many times to no purpose, as an animation does.
func (r *run) awaitChange(ctx context.Context, idle int) error {
	changed := r.cell.changed
	if idle > 100 {
		changed = nil
		r.passed(r.lookedAt, min(time.Duration(idle)*time.Millisecond/4, probe.LookAgain))
	}
	select {
	case <-changed:
	case <-time.After(time.Until(r.lookAt)):
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	return nil
}
