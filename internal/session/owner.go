package session

import (
	"cmp"
	"context"

	"usher/internal/access"
	"usher/internal/cleanroom"
)

// Test signs in afresh for the site's owner, and reports each step. It spends an
// attempt like any other sign-in, stores the session, and pins the forms that it met.
func (m *Manager) Test(ctx context.Context, person, siteID string) (cleanroom.Report, error) {
	return m.forOwner(ctx, person, siteID, signIn)
}

// Enrol signs in for the site's owner and adds a passkey to the account. address may name the page that does so.
func (m *Manager) Enrol(ctx context.Context, person, siteID, address string) (cleanroom.Report, error) {
	return m.forOwner(ctx, person, siteID, func(ctx context.Context, room *cleanroom.Room, job cleanroom.Job, _ *keys) (cleanroom.Report, error) {
		if address != "" {
			u, err := job.Site.Resolve(address)
			if err != nil {
				return cleanroom.Report{}, err
			}
			address = u.String()
		}
		return room.Enrol(ctx, job, address)
	})
}

func (m *Manager) forOwner(ctx context.Context, person, siteID string, do work) (cleanroom.Report, error) {
	p, err := m.Access.Authorize(ctx, access.Request{Person: person, Action: access.SignIn, ID: siteID})
	if err != nil {
		return cleanroom.Report{}, err
	}
	_, report, err := m.run(ctx, p, plan{action: access.SignIn, work: do, explain: true, seed: func(*record) seeding { return deviceOnly }})
	return report, cmp.Or(err, p.Done(ctx, err))
}
