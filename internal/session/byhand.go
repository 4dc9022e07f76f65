package session

import (
	"cmp"
	"context"

	"usher/internal/access"
	"usher/internal/cleanroom"
	"usher/internal/outcome"
)

// Reconnect is Test for an owner who is there to help. If the run needs them, paused is given their hold on it, and must not wait.
func (m *Manager) Reconnect(ctx context.Context, person, siteID string, paused func(*cleanroom.Takeover)) (cleanroom.Report, error) {
	return m.forOwner(ctx, person, siteID, func(ctx context.Context, room *cleanroom.Room, job cleanroom.Job, _ *keys) (cleanroom.Report, error) {
		job.Pause = handTo(paused)
		return room.SignIn(ctx, job)
	})
}

// ByHand stores the session that the owner makes by signing in themselves, through
// the hold that paused is given. It uses no stored secret, so it spends no attempt
// and works during a cooldown.
func (m *Manager) ByHand(ctx context.Context, person, siteID string, paused func(*cleanroom.Takeover)) (cleanroom.Report, error) {
	p, err := m.Access.Authorize(ctx, access.Request{Person: person, Action: access.SignIn, ID: siteID})
	if err != nil {
		return cleanroom.Report{}, err
	}
	_, report, err := m.run(ctx, p, plan{
		action: access.SignIn, explain: true, secretless: true, pause: handTo(paused),
		seed: func(*record) seeding { return deviceOnly },
		work: func(ctx context.Context, room *cleanroom.Room, job cleanroom.Job, _ *keys) (cleanroom.Report, error) {
			return room.ByHand(ctx, job)
		},
	})
	return report, cmp.Or(err, p.Done(context.WithoutCancel(ctx), err))
}

func handTo(paused func(*cleanroom.Takeover)) func(outcome.Reason, *cleanroom.Takeover) error {
	return func(_ outcome.Reason, t *cleanroom.Takeover) error {
		paused(t)
		return nil
	}
}
