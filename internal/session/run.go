package session

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"time"

	"usher/internal/access"
	"usher/internal/cleanroom"
	"usher/internal/outcome"
	"usher/internal/page"
	"usher/internal/probe"
	"usher/internal/site"
	"usher/internal/vault"
)

// plan is what a run in the clean room is to do.
type plan struct {
	action access.Action
	work   work
	// needless, if it is set, is asked once the account is held, since another run may have done the work.
	needless func(p *access.Permit, stored *record) (bool, error)
	// seed says how much of the stored session the clean room starts with.
	seed func(stored *record) seeding
	// secretless is for a run that is given no secret.
	secretless bool
	// explain is for the owner, who is also the one to accept a changed form.
	explain bool
	pause   func(outcome.Reason, *cleanroom.Takeover) error
}

type work func(context.Context, *cleanroom.Room, cleanroom.Job, *keys) (cleanroom.Report, error)

func signIn(ctx context.Context, room *cleanroom.Room, job cleanroom.Job, _ *keys) (cleanroom.Report, error) {
	return room.SignIn(ctx, job)
}

type seeding int

const (
	deviceOnly seeding = iota // what marks the browser as known, and no session
	lapsed                    // a dead session, which the site may still renew
	unproved                  // a session that may be alive
)

// signInPlan replaces a stored session that the caller could not use.
func signInPlan(seen *record, mine bool, verdict probe.Verdict) plan {
	return plan{
		action: access.SignIn,
		work:   signIn,
		needless: func(_ *access.Permit, stored *record) (bool, error) {
			return stored != nil && stored.Version != seen.version() && !stored.Taken, nil
		},
		seed: func(stored *record) seeding {
			switch {
			case !mine || stored.Version != seen.Version:
				return deviceOnly
			case verdict == probe.Dead && !stored.exclusive():
				return lapsed
			}
			return unproved
		},
	}
}

// run holds the account, does a plan, and stores what came of it. The record is nil if there is no new session.
func (m *Manager) run(ctx context.Context, p *access.Permit, plan plan) (*record, cleanroom.Report, error) {
	var report cleanroom.Report
	job, stored, skip, err := prepare(p, plan)
	if err != nil || skip {
		return nil, report, err
	}
	begin := p.Begin
	if plan.secretless || job.Start != "" || remembersProvider(job) { // it may need no password, and so no attempt
		begin = p.Hold
	}
	// The account may be held by a run that is waiting for a person.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	impatient := time.AfterFunc(2*time.Duration(p.Site.Timeout)+longestLease, func() { cancel(context.DeadlineExceeded) })
	run, err := begin(ctx)
	if impatient.Stop(); err != nil {
		return nil, report, cmp.Or(context.Cause(ctx), err)
	}
	if run.Waited {
		if job, stored, skip, err = prepare(p, plan); err != nil || skip {
			return nil, report, cmp.Or(err, run.End(access.Result{}))
		}
	}
	keys := &keys{run: run, guard: m.Guard}
	job.Keys = keys
	report, err = plan.work(run.Context(), m.room, job, keys)
	if report.Session != nil {
		err = cmp.Or(keys.promote(), err)
	}

	result := access.Result{Outcome: outcome.Outcome{Status: successes[plan.action]}}
	if err != nil {
		result = access.Result{Outcome: outcome.Of(err, outcome.BrowserError), Why: err.Error()}
	}
	if context.Cause(ctx) == errSuperseded { //nolint:errorlint // It is set as it is.
		result = access.Result{}
	}
	made, blobs := toStore(job, report, stored, plan.explain)
	if endErr := run.End(result, blobs...); endErr != nil {
		return nil, report, errors.Join(err, endErr)
	}
	return made, report, err
}

// longestLease outlasts the hold of a process that was killed.
const longestLease = 10 * time.Second

var successes = map[access.Action]outcome.Status{access.SignIn: outcome.Filled, access.SignUp: outcome.Registered, access.Capture: outcome.Captured}

// prepare reads what earlier runs left.
func prepare(p *access.Permit, plan plan) (job cleanroom.Job, stored *record, skip bool, err error) {
	job = cleanroom.Job{Site: &p.Site, Account: &p.Holder, Explain: plan.explain, Pause: plan.pause}
	if stored, err = load[record](p, vault.Session, false); err == nil && plan.needless != nil {
		skip, err = plan.needless(p, stored)
	}
	if err != nil || skip {
		return job, stored, skip, err
	}
	provider, providerErr := load[page.State](p, vault.Provider, false)
	pinned, pinErr := load[cleanroom.Fingerprints](p, vault.Form, false)
	job.TOTP, err = p.Has(site.SlotTOTP)
	if err = cmp.Or(providerErr, pinErr, err); err != nil {
		return job, stored, false, err
	}
	if pinned != nil && pins(job) && !plan.explain {
		job.Pinned = *pinned
	}
	var own page.State
	if stored != nil {
		switch own = stored.State; plan.seed(stored) {
		case deviceOnly:
			own = deviceState(own)
		case unproved:
			job.Start = cmp.Or(stored.Probe.Page.URL, frontPage(&p.Site, p.Site.Apps()))
		case lapsed:
		}
	}
	job.Remembered = *cmp.Or(provider, &page.State{})
	job.Remembered.Cookies = append(job.Remembered.Cookies, own.Cookies...)
	job.Remembered.Origins = append(job.Remembered.Origins, own.Origins...)
	return job, stored, false, nil
}

// pins reports whether a job's forms are pinned. A provider's pin guards its password through every site that names it.
func pins(job cleanroom.Job) bool { return job.Site.PinForm || job.Account.PinForm }

// frontPage is that of the login URL if it is on the hosts, or else of the first of them.
func frontPage(s *site.Site, hosts site.Hosts) string {
	login := s.URL()
	if !hosts.Match(login) {
		host := hosts[0]
		host.Scheme, host.Subdomains = cmp.Or(host.Scheme, login.Scheme), false
		return host.String() + "/"
	}
	return site.Origin(login) + "/"
}

func remembersProvider(job cleanroom.Job) bool {
	return (len(job.Site.SSOHosts) > 0 || job.Site.Via != "") && len(job.Remembered.Cookies)+len(job.Remembered.Origins) > 0
}

// toStore returns the new session, if there is one, and all that the run leaves for the next.
func toStore(job cleanroom.Job, report cleanroom.Report, old *record, explained bool) (made *record, blobs []access.Blob) {
	if len(report.Provider.Cookies)+len(report.Provider.Origins) > 0 {
		blobs = append(blobs, blob(vault.Provider, false, report.Provider))
	}
	if report.Session == nil {
		return nil, blobs
	}
	made = &record{Session: *report.Session, Version: rand.Text()}
	made.Rotates = made.Rotates || old != nil && old.Rotates
	blobs = append(blobs, blob(vault.Session, false, made))
	unpinned := func(stage string) bool { _, ok := job.Pinned[stage]; return !ok }
	if pins(job) && (explained || slices.ContainsFunc(slices.Collect(maps.Keys(report.Forms)), unpinned)) {
		forms := cleanroom.Fingerprints{}
		maps.Copy(forms, job.Pinned)
		maps.Copy(forms, report.Forms)
		blobs = append(blobs, blob(vault.Form, false, forms))
	}
	return made, blobs
}
