package access

import (
	"usher/internal/site"
	"usher/internal/vault"
)

// Grant is a site, or one of its captures, that an agent may use.
type Grant struct {
	ID      string
	Site    *site.Site // must not be changed
	Capture bool       // ID names a capture, and the grant does not include its site

	entry *vault.Entry
}

// Grants returns what an agent's list names now, in the order of the ids. It is empty while the vault is locked.
func (a *Access) Grants(agentID string) (grants []Grant, err error) {
	err = a.cached(func(s source) error {
		agent, err := s.agent(agentID)
		if err != nil {
			return err
		}
		grants = make([]Grant, 0, len(agent.Sites))
		for _, id := range agent.Sites {
			e, err := s.entry(agent.Person, id)
			if err != nil {
				return err
			}
			if e != nil {
				grants = append(grants, Grant{ID: id, Site: &e.Site, Capture: e.Site.ID != id, entry: e})
			}
		}
		return nil
	})
	return grants, err
}

// Offers says which actions an agent could ever be allowed, so that other tools can be left out.
type Offers struct {
	SignIn, SignUp, Capture, HTTPRequest, Fleet bool
	// NeverWaits is set if no call can wait for a person, because the backend has no approvals.
	NeverWaits bool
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
	o := Offers{HTTPRequest: len(grants) > 0, Fleet: agent.Fleet, NeverWaits: !can.Approvals}
	for _, g := range grants {
		o.SignIn = o.SignIn || !g.Capture
		o.SignUp = o.SignUp || can.Signup && !g.Capture && g.Site.Signup != nil
		o.Capture = o.Capture || can.Capture && len(g.Site.Captures) > 0
	}
	return o, err
}
