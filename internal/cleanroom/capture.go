package cleanroom

import (
	"cmp"
	"context"
	"net/http"
	"regexp"
	"slices"
	"time"

	"usher/internal/outcome"
	"usher/internal/probe"
	"usher/internal/secret"
	"usher/internal/site"
	"usher/internal/view"
)

// longestKey is far above any API key or private key, and below a whole page read by mistake.
const longestKey = 16 << 10

// Capture signs in, runs a capture's steps, and passes the value to store as soon
// as it is read. The report's Session is from before the steps, so it holds no trace of the key.
func (room *Room) Capture(ctx context.Context, job Job, capture site.Capture, store func(secret.Value) error) (Report, error) {
	return room.do(ctx, job, func(ctx context.Context, r *run) error {
		if err := r.signIn(ctx); err != nil {
			return err
		}
		r.dismissPerson() // their live view would show the key
		r.signing = newSignInState()
		if at := r.cell.main.Main().State(); at.URL != capture.URL || at.Navigating {
			if err := r.open(ctx, capture.URL); err != nil {
				return err
			}
		}
		// What the element holds before the key is asked for is a placeholder, or an older key.
		last := len(capture.Steps)
		for i, step := range capture.Steps {
			if step.Click != "" || step.Press != "" {
				last = i
			}
		}
		var before string
		err := r.runSteps(ctx, capture.Steps[:last], 0)
		if err == nil {
			err = r.watch(ctx, func(ctx context.Context, tab *view.Tab) (err error) {
				if !tab.Top().State.Parsed {
					return nil
				}
				before, err = r.valueOn(ctx, tab, capture.Value)
				return cmp.Or(err, errDone)
			})
		}
		asked := &submission{at: time.Now()}
		if err == nil {
			err = r.runSteps(ctx, capture.Steps[last:], last)
		}
		defer func() {
			r.report.Wrote = slices.ContainsFunc(r.carried(asked), func(x exchange) bool { return x.status < http.StatusBadRequest })
		}()
		if outcome.Is(err, outcome.Timeout) {
			return stop(outcome.NoValueFound, "%v", err)
		}
		if err != nil {
			return err
		}
		return r.watch(ctx, func(ctx context.Context, tab *view.Tab) error {
			key, err := r.read(ctx, tab, capture.Value, asked, before)
			if err != nil || key.IsZero() {
				return err
			}
			r.typed.add(key)
			r.note("read the value")
			return cmp.Or(store(key), errDone)
		})
	})
}

// hidden matches a key that is shown only in part.
var hidden = regexp.MustCompile(`[•*·●]{3}|^[•*·●….\s_-]*$`)

// read returns the value, or zero if the page may yet show it.
func (r *run) read(ctx context.Context, tab *view.Tab, where site.Value, asked *submission, before string) (secret.Value, error) {
	if err := r.onCourse(tab); err != nil || !r.quiet(tab, 0) || r.awaitsWrite(asked.at) {
		return secret.Value{}, err
	}
	writes := r.carried(asked)
	if len(writes) > 0 && (writes[0].failed || writes[0].status >= http.StatusBadRequest) {
		return secret.Value{}, stop(outcome.NoValueFound, "the site refused to make the key (status %d)", writes[0].status)
	}
	text, err := r.valueOn(ctx, tab, where)
	switch {
	case err != nil:
		return secret.Value{}, err
	case len(text) > longestKey:
		return secret.Value{}, stop(outcome.NoValueFound, "the value is longer than %d bytes: narrow its selector", longestKey)
	// With nothing asked of the site, an unchanged value may be a key that was there all along.
	case !hidden.MatchString(text) && (text != before || len(writes) == 0 && r.quiet(tab, probe.Grace)):
		return secret.New([]byte(text)), nil
	case r.quiet(tab, slowPage):
		return secret.Value{}, stop(outcome.NoValueFound, "no new value to read at %s", where.Selector)
	}
	return secret.Value{}, nil
}

// valueOn reads the first of the site's own frames that has the value.
func (r *run) valueOn(ctx context.Context, tab *view.Tab, where site.Value) (text string, err error) {
	for _, frame := range tab.Frames {
		if text == "" && err == nil && matchOrigin(r.traffic.hosts, frame.Origin) {
			err = frame.Document.Call(ctx, "(...args) => usherDeliver.read(...args)", &text, where.Selector, where.Attr)
		}
	}
	return text, err
}
