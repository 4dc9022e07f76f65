package cleanroom

import (
	"cmp"
	"context"
	"slices"
	"time"

	"usher/internal/outcome"
	"usher/internal/probe"
	"usher/internal/view"
)

// mostPages is how many pages are searched for the one that adds a passkey.
const mostPages = 10

// Enrol signs in, has the site make a passkey, and stores it. It looks for the
// page that adds one, starting at address if that is not empty.
func (room *Room) Enrol(ctx context.Context, job Job, address string) (Report, error) {
	return room.do(ctx, job, func(ctx context.Context, r *run) error {
		if err := r.signIn(ctx); err != nil {
			return err
		}
		device := &passkeyDevice{made: make(chan credential, 1)}
		if err := r.cell.plugIn(ctx, device); err != nil {
			return err
		}
		if err := r.findAndPress(ctx, address); err != nil {
			return err
		}
		return r.awaitPasskey(ctx, device)
	})
}

type link struct {
	URL  string `json:"url"`
	Rank int    `json:"rank"`
}

func (r *run) findAndPress(ctx context.Context, address string) error {
	var queue []link
	seen := map[string]bool{}
	for range mostPages {
		if address != "" {
			if err := r.open(ctx, address); err != nil {
				return err
			}
		}
		pressed := false
		err := r.watch(ctx, func(ctx context.Context, tab *view.Tab) (err error) {
			if !r.quiet(tab, 0) {
				return nil
			}
			var more []link
			if pressed, err = r.pressEnrol(ctx, tab); err == nil && !pressed {
				err = tab.Top().Document.Call(ctx, "() => usherEnrol.links()", &more)
			}
			queue = append(queue, more...)
			return cmp.Or(err, errDone)
		})
		if err != nil || pressed {
			return err
		}
		seen[address] = true
		queue = slices.DeleteFunc(queue, func(l link) bool { return seen[l.URL] })
		if len(queue) == 0 {
			break
		}
		address = slices.MinFunc(queue, func(a, b link) int { return a.Rank - b.Rank }).URL
	}
	return stop(outcome.UnrecognisedPage, "found no page that adds a passkey: name it with --url")
}

func (r *run) pressEnrol(ctx context.Context, tab *view.Tab) (bool, error) {
	var found *struct {
		Button *view.Control `json:"button"`
		Name   *view.Control `json:"name"`
	}
	if err := tab.Top().Document.Call(ctx, "() => usherEnrol.button()", &found); err != nil || found == nil {
		return false, err
	}
	if found.Name != nil {
		name := "usher " + time.Now().Format(time.DateTime)
		if err := r.fill(ctx, tab, tab.Top(), view.Field{Ref: found.Name.Ref, Actions: []string{tab.Top().Origin}}, name); err != nil {
			return false, err
		}
	}
	return r.follow(ctx, tab.Top(), found.Button, "add a passkey")
}

// awaitPasskey stores the passkey as soon as it exists, and then waits for the site to take it.
func (r *run) awaitPasskey(ctx context.Context, device *passkeyDevice) error {
	var sent *submission
	return r.watch(ctx, func(ctx context.Context, tab *view.Tab) error {
		select {
		case made := <-device.made:
			sent = &submission{at: r.actedAt}
			return cmp.Or(r.storePasskey(made), r.acted("store the passkey"))
		default:
		}
		switch {
		case !r.quiet(tab, probe.Grace):
			return nil
		case sent == nil && r.passed(r.actedAt, stallLimit):
			return stop(outcome.UnrecognisedPage, "the site did not ask for a new passkey")
		case sent == nil: // a dialog may ask once more
			_, err := r.pressEnrol(ctx, tab)
			return err
		}
		answers := r.answers(sent)
		if len(answers) == 0 || answers[len(answers)-1].status >= 400 {
			return stop(outcome.NoSuccessSignal, "the site did not accept the passkey")
		}
		return errDone
	})
}
