package owner

import (
	"fmt"
	"reflect"

	"usher/internal/site"
	"usher/internal/vault"
)

// retire removes what was true only under a site's old policy.
func (e *Edit) retire(old, now *vault.Entry) error {
	var gone []string
	for _, c := range old.Site.Captures {
		if _, kept := now.Site.Capture(c.ID); !kept {
			gone = append(gone, c.ID)
		}
	}
	if err := e.withdrawAll(gone); err != nil {
		return err
	}
	switch {
	case !vault.SameIdentity(old.Site, now.Site):
		return e.signOut(old, now, vault.OnNewIdentity)
	case old.Site.ExportSession && !now.Site.ExportSession:
		// Agents could read the stored session's cookies, so the next one must be new.
		return e.signOut(old, now, vault.OnLogout)
	}
	if err := e.endApprovals(now); err != nil {
		return err
	}
	if old.Site.LoginURL != now.Site.LoginURL || !reflect.DeepEqual(old.Site.Session, now.Site.Session) {
		return e.owner.Vault.Drop(e.Tx, now, vault.OnNewLogin)
	}
	return nil
}

// endApprovals takes sessions back from agents that now need a yes to the new policy.
func (e *Edit) endApprovals(now *vault.Entry) error {
	affected, err := e.dependantsOf(now.Site.ID)
	if err != nil {
		return err
	}
	for _, entry := range append(affected, now) {
		provider, err := e.Find(entry.Site.Via)
		if err != nil {
			return err
		}
		if entry.Site.Approval != site.ApprovalNever || provider != nil && provider.Site.Approval != site.ApprovalNever {
			if err := e.takeBack(entry); err != nil {
				return err
			}
		}
	}
	return nil
}

// takeBack has every agent that may use a site forget it.
func (e *Edit) takeBack(entry *vault.Entry) error {
	agents, err := e.owner.Access.Agents(e.Tx, e.owner.Person)
	if err != nil {
		return err
	}
	for _, agent := range agents {
		if agent.Granted(entry.Site.ID) {
			if err := e.owner.Access.TakeBack(e.Tx, agent, entry); err != nil {
				return err
			}
		}
	}
	return nil
}

// signOut drops a site's sessions, and those of the sites that sign in through it.
// Agents' browsers forget the hosts that the site had before the change.
func (e *Edit) signOut(before, now *vault.Entry, why vault.Occasion) error {
	if err := e.takeBack(before); err != nil {
		return err
	}
	if err := e.owner.Vault.Drop(e.Tx, now, why); err != nil || before.Site.Via != "" {
		return err
	}
	dependants, err := e.dependantsOf(now.Site.ID)
	if err != nil {
		return err
	}
	for _, d := range dependants {
		e.linked = append(e.linked, d.Site.ID)
		if err := e.signOut(d, d, why); err != nil {
			return err
		}
	}
	return nil
}

func (e *Edit) dependantsOf(provider string) (found []*vault.Entry, err error) {
	if e.dependants == nil {
		if e.dependants, err = e.owner.Vault.Dependants(e.Tx, e.owner.Person); err != nil {
			return nil, err
		}
	}
	for _, id := range e.dependants[provider] {
		d, err := e.Find(id)
		if err != nil {
			return nil, err
		}
		if d != nil && d.Site.Via == provider {
			found = append(found, d)
		}
	}
	return found, nil
}

// checkLinks runs last, so that a file may list a provider after the sites that use it.
func (e *Edit) checkLinks() error {
	for _, id := range e.linked {
		entry, err := e.Site(id)
		if err != nil {
			return err
		}
		if entry.Site.Via == "" {
			continue
		}
		provider, err := e.owner.Vault.Site(e.Tx, e.owner.Person, entry.Site.Via)
		switch {
		case err != nil:
			return err
		case provider == nil:
			return fmt.Errorf("site %s: via names %s, which is not a site; add that first, or in the same file", id, entry.Site.Via)
		case provider.Site.Via != "":
			return fmt.Errorf("site %s: via names %s, which has a via itself; name the site that holds the password", id, entry.Site.Via)
		}
	}
	return nil
}
