package cleanroom

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"usher/internal/cdp"
	"usher/internal/outcome"
	"usher/internal/page"
	"usher/internal/probe"
	"usher/internal/site"
	"usher/internal/view"
)

// errAgain asks the loop to look again at once.
var errAgain = errors.New("the page has changed")

// errDone ends a loop that has what it came for.
var errDone = errors.New("done")

// run is one job in one cell. Only its own goroutine uses it, except where a field says otherwise.
type run struct {
	room    *Room
	cell    *cell
	job     Job
	hints   view.Hints
	report  Report
	began   time.Time
	traffic *traffic
	typed   typedSecrets

	// deadline is in Unix milliseconds, and moves while a person is awaited.
	deadline atomic.Int64
	alarm    *time.Timer

	lookedAt time.Time // when the view that is being decided on was taken
	lookAt   time.Time // when to look again if nothing happens
	actedAt  time.Time
	movedAt  time.Time // when the run last acted, got a new document, or was owed an answer
	acts     int

	guarded  bool
	carriers map[string]bool // paused requests that took a body to a host where secrets may go
	secretAt time.Time       // when a secret first went into a page

	signing  signInState
	takeover *Takeover
}

// do gives work a fresh context, and destroys it whatever happens.
func (room *Room) do(ctx context.Context, job Job, work func(context.Context, *run) error) (Report, error) {
	r := &run{room: room, job: job, began: time.Now(), actedAt: time.Now(), carriers: map[string]bool{}}
	limited, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	r.alarm = time.AfterFunc(time.Hour, func() { cancel(context.DeadlineExceeded) })
	defer r.alarm.Stop()

	var err error
	if r.cell, err = room.open(limited, job.Site, job.Account); err != nil {
		return r.report, r.explain(err)
	}
	defer room.Warm()
	defer room.discard(r.cell)
	r.allow(time.Duration(job.Site.Timeout)) // a browser's start is not the site's time
	if err = r.prepare(limited); err == nil {
		err = work(limited, r)
	}
	r.finish(ctx)
	if err != nil {
		err = r.explain(err)
		r.note("stopped: %v", err)
	}
	return r.report, err
}

// allow moves the deadline to d from now.
func (r *run) allow(d time.Duration) {
	r.deadline.Store(time.Now().Add(d).UnixMilli())
	r.alarm.Reset(d)
}

func (r *run) prepare(ctx context.Context) error {
	s := r.job.Site
	r.hints = view.Hints{Username: r.job.Account.Username, TOTP: r.job.TOTP}
	for _, host := range r.providers() {
		r.hints.Providers = append(r.hints.Providers, site.Host{Name: host.Name, Port: host.Port}.String())
	}
	for _, field := range r.fields() {
		r.hints.Selectors = append(r.hints.Selectors, field.Selector)
	}
	r.signing = newSignInState()
	r.traffic = &traffic{hosts: s.AllHosts().With(r.job.Account.AllHosts()...), isTab: r.cell.isTab, byID: map[string]*exchange{}}
	r.cell.listen(func(s *cdp.Session, m cdp.Message) {
		if m.Method == "Fetch.requestPaused" {
			r.onPaused(s, m)
			return
		}
		r.traffic.onEvent(s, m)
		r.cell.onPasskeyEvent(m)
	}, r.traffic.noteStored)
	if err := r.offerPasskey(ctx); err != nil {
		return err
	}
	return r.cell.restore(ctx, r.job.Remembered)
}

// providers are the hosts whose session stays behind.
func (r *run) providers() site.Hosts {
	if r.via() {
		return r.job.Site.SSOHosts.With(r.job.Account.AllHosts()...)
	}
	return r.job.Site.SSOHosts
}

func (r *run) via() bool { return r.job.Account.ID != r.job.Site.ID }

func (r *run) fields() site.Fields {
	if r.via() {
		return slices.Concat(r.job.Site.Fields, r.job.Account.Fields)
	}
	return r.job.Site.Fields
}

// finish completes the report. It runs on every path, after a timeout too.
func (r *run) finish(ctx context.Context) {
	r.takeover.end()
	if !r.secretAt.IsZero() && r.traffic.last().sent.After(r.secretAt) {
		r.job.Keys.Submitted()
	}
	_ = r.traffic.strayed(func(s stray) bool {
		if origin := site.Origin(s.url); s.top && !slices.Contains(r.report.Met, origin) {
			r.report.Met = append(r.report.Met, origin)
		}
		return false
	})
	if r.job.Explain {
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		r.report.Screenshot, _ = r.maskedScreenshot(ctx) // the trace stands without one
	}
}

// explain turns any error into a Stop whose text holds nothing from a page.
func (r *run) explain(err error) error {
	if s, ok := errors.AsType[*Stop](err); ok {
		return s
	}
	if r.traffic != nil {
		if violation := r.traffic.violated(); violation != nil {
			return violation
		}
	}
	if _, ok := errors.AsType[outcome.Outcome](err); ok {
		return err
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return r.timedOut()
	}
	if r.typed.heldBy(err.Error()) {
		return stop(outcome.BrowserError, "the browser failed")
	}
	return stop(outcome.BrowserError, "the browser failed: %.200q", err)
}

func (r *run) timedOut() error {
	switch {
	case r.takeover != nil && r.takeover.Reason() != "":
		return stop(outcome.Timeout, "nobody dealt with the page (%s) in time", r.takeover.Reason())
	case r.traffic != nil && r.traffic.last().answered.IsZero():
		return stop(outcome.SiteUnreachable, "the site did not answer within %v", r.job.Site.Timeout)
	}
	return stop(outcome.Timeout, "the run took more than %v", r.job.Site.Timeout)
}

// note adds a line to the trace.
func (r *run) note(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if r.job.Explain && r.typed.heldBy(text) {
		text = "(a step whose description holds a secret)"
	}
	if r.job.Explain {
		r.report.Trace = append(r.report.Trace, Step{time.Since(r.began).Milliseconds(), text})
	}
}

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
		tab, err := view.Of(ctx, r.cell.front(), r.hints)
		if violation := r.traffic.violated(); violation != nil {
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
