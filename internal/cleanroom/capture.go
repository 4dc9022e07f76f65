package cleanroom

import (
	"cmp"
	"context"
	"strings"

	"usher/internal/outcome"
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
		r.signing = newSignInState()
		if err := r.open(ctx, capture.URL); err != nil {
			return err
		}
		err := r.runSteps(ctx, capture.Steps)
		if outcome.Is(err, outcome.Timeout) {
			return stop(outcome.NoValueFound, "%v", err)
		}
		if err != nil {
			return err
		}
		return r.watch(ctx, func(ctx context.Context, tab *view.Tab) error {
			key, err := r.read(ctx, tab, capture)
			if err != nil || key.IsZero() {
				return err
			}
			r.typed.add(key)
			r.note("read the value")
			return cmp.Or(store(key), errDone)
		})
	})
}

// read returns the value, or zero if the page may yet show it.
func (r *run) read(ctx context.Context, tab *view.Tab, capture site.Capture) (secret.Value, error) {
	// Until the page has answered the last step, the element may hold a placeholder or an older key.
	if err := r.onCourse(tab); err != nil || !r.quiet(tab, 0) || r.awaitsWrite(r.actedAt) {
		return secret.Value{}, err
	}
	for _, frame := range tab.Frames {
		if !matchOrigin(r.traffic.hosts, frame.Origin) {
			continue
		}
		var text string
		err := frame.Document.Call(ctx, "(...args) => usherDeliver.read(...args)", &text, capture.Value.Selector, capture.Value.Attr)
		if err != nil {
			return secret.Value{}, err
		}
		if len(text) > longestKey {
			return secret.Value{}, stop(outcome.NoValueFound, "the value is longer than %d bytes: narrow its selector", longestKey)
		}
		if strings.Trim(text, "•*·●….-_ ") != "" {
			return secret.New([]byte(text)), nil
		}
	}
	if r.quiet(tab, slowPage) {
		return secret.Value{}, stop(outcome.NoValueFound, "nothing to read at %s", capture.Value.Selector)
	}
	return secret.Value{}, nil
}
