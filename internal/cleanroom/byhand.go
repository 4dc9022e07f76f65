package cleanroom

import (
	"context"

	"usher/internal/outcome"
	"usher/internal/probe"
	"usher/internal/secret"
	"usher/internal/view"
)

// ByHand opens the login page, pauses at once, and only watches for evidence while
// a person signs in. It types nothing and presses nothing, and so needs Pause but no Keys.
func (room *Room) ByHand(ctx context.Context, job Job) (Report, error) {
	handOver := job.Pause
	job.Keys, job.Pause = noKeys{}, func(reason outcome.Reason, t *Takeover) error {
		t.byHand = true
		return handOver(reason, t)
	}
	return room.do(ctx, job, func(ctx context.Context, r *run) error {
		if err := r.open(ctx, r.job.Site.LoginURL); err != nil {
			return err
		}
		if err := r.pause(outcome.UnrecognisedPage, "the sign-in is by hand"); err != nil {
			return err
		}
		return r.watch(ctx, r.observe)
	})
}

// noKeys has no passkey, which is all that a run asks for before it types.
type noKeys struct{ Keys }

func (noKeys) Passkey(context.Context) (secret.Value, error) { return secret.Value{}, nil }

func (r *run) observe(ctx context.Context, tab *view.Tab) error {
	if tab.Page != r.cell.main && r.quiet(tab, probe.Grace) {
		if main, err := view.Of(ctx, r.cell.main, r.hints); err == nil && main.SignOut() {
			tab = main
		}
	}
	top := tab.Top().State
	// On the way, a person collects cookies that change pages without signing anyone in.
	likely := r.takeover.waved(tab) || tab.SignOut() || len(r.typed.list()) > 0
	if !likely || !top.Parsed || top.Failed || tab.Asks() || tab.Challenge() != "" && !tab.SignOut() || !r.quiet(tab, 0) {
		return nil
	}
	return r.conclude(ctx, tab)
}
