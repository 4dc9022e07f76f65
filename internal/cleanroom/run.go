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
	"usher/internal/site"
	"usher/internal/view"
)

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
	defer room.warm(handOverTime)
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
