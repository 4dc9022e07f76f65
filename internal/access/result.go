package access

import (
	"context"
	"errors"
	"slices"
	"time"

	"usher/internal/outcome"
	"usher/internal/secret"
	"usher/internal/store"
	"usher/internal/vault"
)

// Result is how a run ended. The zero Result says that it did nothing, and leaves no trace.
type Result struct {
	Outcome outcome.Outcome
	Step    string // where it stopped, for the owner
	Why     string // for the owner; never a secret
}

// Last is a site's last run.
type Last struct {
	Site        string         `json:"site"`
	At          time.Time      `json:"time"`
	Status      outcome.Status `json:"status"`
	Reason      outcome.Reason `json:"reason,omitempty"`
	Reconnected bool           `json:"reconnected,omitzero"` // it had signed in before
	Step        string         `json:"step,omitempty"`
	Why         string         `json:"why,omitempty"`
	SignedIn    time.Time      `json:"signed_in,omitzero"` // the last success
}

// End settles the attempt, stores the result and the blobs, and frees the
// account, in one commit. If the permit no longer holds, it still settles and
// frees, but stores nothing and returns why.
func (r *Run) End(result Result, blobs ...Blob) error {
	r.cancel(nil)
	r.renewer.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	var stale error
	err := r.access.Audited(context.WithoutCancel(r.ctx), func(tx *store.Tx) error {
		if !r.spent.IsZero() {
			if err := r.access.editBudget(tx, r.holder, func(b *budget) error { return r.settle(b, result.Outcome.Reason) }); err != nil {
				return err
			}
		}
		if stale = tx.Release(r.lease); stale == nil {
			stale = r.recheck(r.access.within(tx))
		}
		if stale != nil {
			return nil
		}
		return errors.Join(r.save(tx, blobs), r.saveLast(tx, result))
	})
	r.spent, r.values = time.Time{}, map[string]secret.Value{}
	return asOutcome(errors.Join(err, stale))
}

func (r *Run) settle(b *budget, reason outcome.Reason) error {
	if !r.submitted {
		b.Spent = slices.DeleteFunc(b.Spent, r.spent.Equal)
	}
	switch {
	case !r.ever:
	case reason == "":
		// What worked once is no reason to forget what did not: another entry may still hold it.
	case reason == outcome.AccountLocked:
		b.Locked = true
	case reason == outcome.WrongCredentials && len(r.given) > 0:
		// This takes the cooldown's place, so that a corrected password works at once.
		refused := rejection{Hashes: map[string]string{}}
		for slot, value := range r.given {
			hash, err := r.access.hash(r.Holder, value)
			if err != nil {
				return err
			}
			refused.Hashes[slot] = hash
		}
		b.Rejected = append(b.Rejected[max(0, len(b.Rejected)+1-maxRejections):], refused)
	default:
		b.cool(r.Holder.Attempts)
	}
	return nil
}

func (r *Run) saveLast(tx *store.Tx, result Result) error {
	o := result.Outcome
	if o.Status == "" {
		return nil
	}
	row := r.row(vault.Status, false)
	last := Last{Site: r.Site.ID, At: time.Now(), Status: o.Status, Reason: o.Reason, Step: result.Step, Why: result.Why}
	if before, _ := vault.Load[Last](r.access.Vault, tx, row); before != nil { // a damaged one is replaced
		last.SignedIn = before.SignedIn
	}
	if o.Reason == "" {
		last.Reconnected, last.SignedIn = !last.SignedIn.IsZero(), last.At
	}
	return r.access.Vault.Save(tx, row, last)
}
