package portal

import (
	"context"
	"errors"
	"sync"

	"usher/internal/cleanroom"
	"usher/internal/outcome"
)

// The ways in which a person starts a sign-in.
const (
	test      = "test"      // stops where a person would be needed
	reconnect = "reconnect" // pauses there
	byHand    = "hand"
)

// trial is a sign-in that a person started. It outlasts the request, and its page shows how it stands.
type trial struct {
	How      string
	Running  bool
	Takeover *cleanroom.Takeover
	Report   cleanroom.Report
	Err      error

	cancel context.CancelFunc
}

// Remedy is what to do about the trial's failure, if that is known.
func (t *trial) Remedy() string { return remedies[outcome.Of(t.Err, outcome.BrowserError).Reason] }

type trialKey struct{ person, site string }

// trials holds each site's latest.
type trials struct {
	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup

	mu     sync.Mutex
	latest map[trialKey]*trial
}

func newTrials() *trials {
	ts := &trials{latest: map[trialKey]*trial{}}
	ts.life, ts.end = context.WithCancel(context.Background())
	return ts
}

// of returns a copy of a site's latest trial, or nil.
func (ts *trials) of(person, site string) *trial {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if t := ts.latest[trialKey{person, site}]; t != nil {
		return new(*t)
	}
	return nil
}

// forget ends a site's trial and drops its report.
func (ts *trials) forget(person, site string) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if t := ts.latest[trialKey{person, site}]; t != nil {
		t.cancel()
	}
	delete(ts.latest, trialKey{person, site})
}

// start does nothing while the site has a trial running, so that a double click costs one attempt.
func (ts *trials) start(key trialKey, how string, run func(context.Context, func(*cleanroom.Takeover)) (cleanroom.Report, error)) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if old := ts.latest[key]; old != nil && old.Running || ts.life.Err() != nil {
		return
	}
	ctx, cancel := context.WithCancel(ts.life)
	t := &trial{How: how, Running: true, cancel: cancel}
	ts.latest[key] = t
	ts.running.Go(func() {
		defer cancel()
		report, err := run(ctx, func(takeover *cleanroom.Takeover) {
			ts.mu.Lock()
			defer ts.mu.Unlock()
			t.Takeover = takeover
		})
		ts.mu.Lock()
		defer ts.mu.Unlock()
		t.Running, t.Takeover, t.Report, t.Err = false, nil, report, err
	})
}

func (ts *trials) close() {
	ts.mu.Lock()
	ts.end()
	ts.mu.Unlock()
	ts.running.Wait()
}

func (c *call) startTrial(id, how string) {
	sessions, person := c.Sessions, c.Person
	c.trials.start(trialKey{person, id}, how, func(ctx context.Context, paused func(*cleanroom.Takeover)) (cleanroom.Report, error) {
		switch how {
		case byHand:
			return sessions.ByHand(ctx, person, id, paused)
		case reconnect:
			return sessions.Reconnect(ctx, person, id, paused)
		}
		return sessions.Test(ctx, person, id)
	})
}

func (c *call) signIn() error {
	how, page := c.text("how"), ""
	if how != test && how != reconnect && how != byHand {
		return errors.New("choose test, reconnect or hand")
	}
	if err := c.confirmIfPinned(); err != nil {
		return err
	}
	// An agent's run holds the account until it has been helped.
	if c.Sessions.Takeover(c.Person, c.id()) != nil {
		return c.done(nil, "/takeover/"+c.id(), "An agent's sign-in is waiting for you already.")
	}
	if c.startTrial(c.id(), how); how == byHand {
		page = "/takeover/" + c.id()
	}
	return c.done(nil, page, "")
}
