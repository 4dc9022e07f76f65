package portal

import (
	"errors"
	"slices"
	"strings"

	"usher/internal/access"
	"usher/internal/cleanroom"
	"usher/internal/outcome"
	"usher/internal/secret"
)

func (c *call) approvalsPage() error {
	queue, err := c.Approvals()
	if err != nil {
		return err
	}
	return c.show("approvals", data{"Queue": queue})
}

// code is a one-time code, less the spaces with which messages group its digits.
func (c *call) code() secret.Value {
	return secret.New([]byte(strings.Join(strings.Fields(c.r.PostFormValue("code")), "")))
}

func (c *call) answer() error {
	yes := c.text("answer") == "approve"
	ap, err := c.Answer(c.ctx, c.id(), yes, c.code())
	switch {
	case err != nil:
		return err
	case !yes:
		return c.done(nil, "", "Denied "+ap.Site+" to "+ap.Agent+".")
	case ap.Reason != outcome.Policy:
		return c.done(nil, "", "The sign-in goes on.")
	}
	return c.done(nil, "", "Approved "+ap.Site+" for "+ap.Agent+".")
}

// takeover is the hold on the site's paused run, be it an agent's or the person's own, or nil.
func (c *call) takeover() *cleanroom.Takeover {
	if t := c.trials.of(c.Person, c.id()); t != nil && t.Takeover != nil {
		return t.Takeover
	}
	if t := c.Sessions.Takeover(c.Person, c.id()); t != nil && !t.Over() {
		return t
	}
	return nil
}

// waiting lists the approvals that wait on the site's paused run.
func (c *call) waiting() ([]*access.Approval, error) {
	queue, err := c.Approvals()
	return slices.DeleteFunc(queue, func(ap *access.Approval) bool { return ap.Site != c.id() || ap.Reason == outcome.Policy }), err
}

func (c *call) takeoverPage() error {
	entry, err := c.Vault.Find(c.Vault.DB, c.Person, c.id())
	if err != nil {
		return err
	}
	if entry == nil {
		return errors.New("there is no such site")
	}
	info, _, err := c.Site(c.ctx, entry.Site.ID)
	if err != nil {
		return err
	}
	t := c.trials.of(c.Person, c.id())
	running := t != nil && t.Running
	agents, err := c.Agents()
	if err != nil {
		return err
	}
	return c.show("takeover", data{
		"ID": c.id(), "Site": info, "Takeover": c.takeover(), "Running": running, "ByHand": running && t.How == byHand, "First": len(agents) == 0,
	})
}

var errNotPaused = errors.New("that sign-in is no longer waiting")

func (c *call) resume() error {
	takeover := c.takeover()
	if takeover == nil {
		return errNotPaused
	}
	if err := c.Record(c.ctx, "take_over", c.id(), "continue"); err != nil {
		return err
	}
	if code := c.code(); !code.IsZero() {
		takeover.GiveCode(code)
	} else {
		takeover.Resume()
	}
	return c.done(nil, "", "usher is looking at the page again.")
}

// cancelRun ends the person's own run, and denies the agents that wait on theirs.
func (c *call) cancelRun() error {
	c.trials.forget(c.Person, c.id())
	waiting, err := c.waiting()
	page := "/sites/" + c.id()
	for _, ap := range waiting {
		_, denyErr := c.Answer(c.ctx, ap.ID, false, secret.Value{})
		page, err = "/approvals", errors.Join(err, denyErr)
	}
	return c.done(err, page, "The sign-in is cancelled.")
}
