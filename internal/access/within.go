package access

import (
	"usher/internal/outcome"
	"usher/internal/store"
)

// AuthorizeWrite is [Access.Authorize] for an action that is itself the write
// tx, so that the decision, its audit row and the action share one commit. It is
// for actions that name no site, and so need no approval and no permit.
func (a *Access) AuthorizeWrite(tx *store.Tx, req Request) error {
	p, err := a.within(tx).decide(req)
	if err == nil && p.entry != nil {
		err = errDenied
	}
	if err != nil {
		err = asOutcome(err)
		a.Note(req.event(outcome.Of(err, outcome.BackendUnavailable)))
		return err
	}
	return a.Backend.Audit(tx, req.event(outcome.Outcome{Status: "allowed"}))
}
