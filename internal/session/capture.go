package session

import (
	"context"

	"usher/internal/access"
	"usher/internal/cleanroom"
	"usher/internal/outcome"
)

// Capture has a key made and sealed, unless it has been already. The agent gets no session by it.
func (m *Manager) Capture(ctx context.Context, agent *access.Agent, captureID string) outcome.Outcome {
	return m.call(ctx, access.Request{Agent: agent, Action: access.Capture, ID: captureID}, func(p *access.Permit) (outcome.Outcome, error) {
		_, err := m.fly(ctx, p, plan{
			action: access.Capture,
			work: func(ctx context.Context, room *cleanroom.Room, job cleanroom.Job, k *keys) (cleanroom.Report, error) {
				if job.Start != "" {
					job.Start = p.Capture.URL
				}
				return room.Capture(ctx, job, *p.Capture, k.run.StoreKey)
			},
			needless: func(p *access.Permit, _ *record) (bool, error) { return p.Captured() },
			seed: func(stored *record) seeding {
				if stored.exclusive() {
					return deviceOnly
				}
				return unproved
			},
		})
		return outcome.Outcome{Status: outcome.Captured, EntryID: p.Capture.ID}, err
	})
}
