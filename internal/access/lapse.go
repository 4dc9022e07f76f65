package access

import (
	"time"

	"usher/internal/outcome"
	"usher/internal/store"
	"usher/internal/vault"
)

// lapse takes the session back from each agent whose yes has run out, and
// returns when to look again. A yes that is given later cannot end before then.
func (a *Access) lapse() (next time.Time, err error) {
	next = time.Now().Add(ApprovalTime - time.Minute)
	err = a.write(a.life, func(tx *store.Tx) error {
		people, err := PersonIDs(tx)
		if err != nil {
			return err
		}
		var all []*Approval
		for _, person := range people {
			theirs, err := vault.LoadAll[Approval](a.Vault, tx, person, ApprovalChanged, "")
			if err != nil {
				return err
			}
			all = append(all, theirs...)
		}
		for _, ap := range all {
			switch {
			case ap.State != Approved || ap.Expires.IsZero():
			case ap.expired():
				if err := a.lapseOne(tx, ap); err != nil {
					return err
				}
			case ap.Expires.Before(next):
				next = ap.Expires
			}
		}
		return nil
	})
	return next, err
}

func (a *Access) lapseOne(tx *store.Tx, ap *Approval) error {
	// The person may have said yes again while no server was running.
	if _, err := a.within(tx).decide(ap.request()); err != nil {
		if err := a.endUse(tx, ap); err != nil {
			return err
		}
	}
	ap.State = Lapsed
	return a.putApproval(tx, ap)
}

// endUse takes back the session that a yes let an agent have.
func (a *Access) endUse(tx *store.Tx, ap *Approval) error {
	e, err := a.Vault.Site(tx, ap.Person, ap.Site)
	if e == nil || ap.Reason != outcome.Policy {
		return err
	}
	return a.TakeBack(tx, &Agent{ID: ap.AgentID, Person: ap.Person}, e)
}
