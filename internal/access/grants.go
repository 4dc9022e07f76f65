package access

import (
	"context"
	"errors"

	"usher/internal/outcome"
	"usher/internal/site"
	"usher/internal/store"
	"usher/internal/vault"
)

// Grant is a site, or one of its captures, that an agent may use.
type Grant struct {
	ID      string
	Site    site.Site
	Capture bool // ID names a capture, and the grant does not include its site

	entry *vault.Entry
}

// Grants returns what an agent's list names now, in the order of the ids. It is empty while the vault is locked.
func (a *Access) Grants(agentID string) (grants []Grant, err error) {
	err = a.cached(func(s source) error {
		agent, err := s.agent(agentID)
		if err != nil {
			return err
		}
		for _, id := range agent.Sites {
			e, err := s.entry(agent.Person, id)
			if err != nil {
				return err
			}
			if e != nil {
				grants = append(grants, Grant{ID: id, Site: e.Site, Capture: e.Site.ID != id, entry: e})
			}
		}
		return nil
	})
	return grants, err
}

// Offers says which actions an agent could ever be allowed, so that other tools can be left out.
type Offers struct {
	SignIn, SignUp, Capture, HTTPRequest, Fleet bool
}

// Offers is generous while the vault is locked, since a client may list tools only once.
func (a *Access) Offers(agentID string) (Offers, error) {
	agent, err := a.Agent(agentID)
	if err != nil {
		return Offers{}, err
	}
	can := a.Backend.Capabilities()
	if agent.Unverified {
		return Offers{SignIn: true, SignUp: can.Signup, Capture: can.Capture, HTTPRequest: true, Fleet: agent.fleetHint}, nil
	}
	grants, err := a.Grants(agentID)
	o := Offers{HTTPRequest: len(grants) > 0, Fleet: agent.Fleet}
	for _, g := range grants {
		o.SignIn = o.SignIn || !g.Capture
		o.SignUp = o.SignUp || can.Signup && !g.Capture && g.Site.Signup != nil
		o.Capture = o.Capture || can.Capture && len(g.Site.Captures) > 0
	}
	return o, err
}

// The states of a site or a capture. The last three say what stops a new sign-in.
const (
	StateSignedIn  = "signed_in" // a session is stored; the site may have ended it since
	StateSignedOut = "signed_out"
	StateCaptured  = "captured"
	StateNoKey     = "not_captured"
	StateNoAccount = "not_registered"
	StateNoSecret  = "no_password"
	StateCooldown  = "cooldown"
	StateRejected  = "rejected"
)

// StateOf sums a grant up in a word that is fit for its agent.
func (a *Access) StateOf(ctx context.Context, g Grant) (string, error) {
	if g.Capture {
		if has, err := a.has(a.Vault.DB, g.entry, vault.CaptureSlot(g.ID)); has || err != nil {
			return StateCaptured, err
		}
		return StateNoKey, nil
	}
	return a.SiteState(ctx, g.entry)
}

// SiteState sums a site up in a word. It contacts no site and runs no password manager.
func (a *Access) SiteState(ctx context.Context, e *vault.Entry) (string, error) {
	db, holder := a.Vault.DB, e
	if stored, err := hasRecord(db, e, vault.Session); stored || err != nil {
		return StateSignedIn, err
	}
	if e.Site.Via != "" {
		var err error
		if holder, err = a.Vault.Site(db, e.Person, e.Site.Via); holder == nil {
			return StateNoSecret, err
		}
	}
	b, err := a.Budget(db, holder)
	if err != nil {
		return "", err
	}
	rejected, err := a.rejects(b, holder.Site, a.storedOnly(ctx, holder))
	if errors.Is(err, errUnread) {
		last, _ := vault.Load[Last](a.Vault, db, vault.BlobRow(e, vault.Status, ""))
		rejected, err = last != nil && last.Reason == outcome.WrongCredentials, nil
	}
	if rejected || b.Locked || err != nil {
		return StateRejected, err
	}
	if b.Refusal(holder.Site.Attempts) != nil {
		return StateCooldown, nil
	}
	slots, err := a.Backend.Slots(db, holder)
	switch {
	case len(slots) > 1 || len(slots) == 1 && slots[0] != vault.SlotPending:
		return StateSignedOut, err
	case e.Site.Signup != nil:
		return StateNoAccount, err
	}
	return StateNoSecret, err
}

func hasRecord(r store.Reader, e *vault.Entry, kind vault.BlobKind) (bool, error) {
	return r.Row(`SELECT 1 FROM records WHERE person = $1 AND kind = $2 AND name = $3 LIMIT 1`, e.Person, string(kind), e.Site.ID).Scan(new(int))
}
