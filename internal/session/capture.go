package session

import (
	"context"
	"time"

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
				report, err := room.Capture(ctx, job, *p.Capture, k.run.StoreKey)
				if err != nil && report.Wrote {
					m.lostKeys.Store(lostKeyOf(p), time.Now().Add(time.Duration(p.Site.Attempts.Cooldown)))
				}
				return report, err
			},
			needless: func(p *access.Permit, _ *record) (bool, error) {
				if until, ok := m.lostKeys.Load(lostKeyOf(p)); ok && time.Now().Before(until.(time.Time)) {
					return false, outcome.RetryAfter(outcome.Cooldown, time.Until(until.(time.Time)))
				}
				return p.Captured()
			},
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

// lostKey names a capture whose key was made and not read. It is not tried again
// during the cooldown, or an agent could have the site make keys without end.
type lostKey struct{ person, site, capture string }

func lostKeyOf(p *access.Permit) lostKey { return lostKey{p.Agent.Person, p.Site.ID, p.Capture.ID} }
