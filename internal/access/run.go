package access

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"usher/internal/outcome"
	"usher/internal/secret"
	"usher/internal/site"
	"usher/internal/store"
	"usher/internal/vault"
)

// A killed process holds an account up for at most leaseTime.
const leaseTime = 5 * time.Second

// Run is the sole right, across processes, to act on an account in the clean
// room. It is the only way to a secret that may be typed. Always call End.
type Run struct {
	*Permit

	// Waited is set if another run had the account first. Its session may be
	// stored by now, so nothing has been spent yet.
	Waited bool

	ctx     context.Context
	cancel  context.CancelCauseFunc
	renewer sync.WaitGroup
	lease   store.Lease

	mu        sync.Mutex
	renewed   time.Time
	spent     time.Time // the attempt in hand, if any
	submitted bool      // under that attempt
	ever      bool      // under any
	values    map[string]secret.Value
	given     map[string]secret.Value
	pending   secret.Value // the last that was read or stored
}

// Begin waits for the account, and then audits and spends an attempt in one
// commit. It refuses with cooldown, velocity_exceeded, account_locked or, while
// the credentials are ones that the site refused, wrong_credentials.
func (p *Permit) Begin(ctx context.Context) (*Run, error) { return p.begin(ctx, true) }

// Hold is Begin for a run that may need no secret, such as one that has the
// identity provider's session. The first [Run.Secret] spends, or is refused.
func (p *Permit) Hold(ctx context.Context) (*Run, error) { return p.begin(ctx, false) }

func (p *Permit) begin(ctx context.Context, spend bool) (*Run, error) {
	if p.entry == nil || p.request.Action == HTTPRequest && p.Capture != nil {
		return nil, errDenied
	}
	a := p.access
	r := &Run{Permit: p, values: map[string]secret.Value{}, given: map[string]secret.Value{}}
	name, err := a.accountName(p.Holder)
	if err != nil {
		return nil, asOutcome(err)
	}
	err = a.until(ctx, waitPoll, func() (bool, error) {
		r.renewed = time.Now()
		err := p.commit(ctx, func(tx *store.Tx) (err error) {
			if r.lease, err = tx.Acquire(p.request.Person, name, leaseTime); err != nil || !spend || r.Waited {
				return err
			}
			// Checking a rejection may run a password manager, which cannot be done inside a write.
			if b, err := a.budget(tx, p.holder); err != nil || len(b.Rejected) > 0 {
				return err
			}
			return r.charge(tx)
		})
		if errors.Is(err, store.ErrHeld) {
			r.Waited = true
			return false, nil
		}
		return true, err
	})
	if err != nil {
		return nil, asOutcome(err)
	}
	r.ctx, r.cancel = context.WithCancelCause(ctx)
	r.renewer.Go(r.keepLease)
	if spend && !r.Waited {
		if err := r.Spend(); err != nil {
			return nil, errors.Join(err, r.End(Result{}))
		}
	}
	return r, nil
}

// Context is the context given to Begin, also ended if the account passes to another run.
func (r *Run) Context() context.Context { return r.ctx }

// keepLease renews until the run ends, and ends it if the lease is lost.
func (r *Run) keepLease() {
	tick := time.NewTicker(leaseTime / 3)
	defer tick.Stop()
	for {
		select {
		case <-r.ctx.Done():
			return
		case <-tick.C:
		}
		if err := r.access.write(r.ctx, r.renew); errors.Is(err, store.ErrLost) || errors.Is(err, store.ErrClosed) {
			r.cancel(asOutcome(err))
		}
	}
}

func (r *Run) renew(tx *store.Tx) error { return tx.Renew(r.lease, leaseTime) }

func (r *Run) charge(tx *store.Tx) error {
	return r.access.editBudget(tx, r.holder, func(b *budget) error {
		if err := b.refusal(r.Holder.Attempts); err != nil {
			return err
		}
		r.spent, r.submitted = time.Now(), false
		b.Spent = append(b.Spent, r.spent)
		return nil
	})
}

// Spend writes an attempt down, unless the run has one in hand.
func (r *Run) Spend() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.spend(false)
}

// SpendAgain writes another attempt down, before a password is submitted a second time in one run.
func (r *Run) SpendAgain() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.spend(r.submitted)
}

func (r *Run) spend(again bool) error {
	if !r.spent.IsZero() && !again {
		return nil
	}
	if err := r.notRejected(); err != nil {
		return err
	}
	spent, submitted := r.spent, r.submitted
	err := r.commit(r.ctx, func(tx *store.Tx) error { return errors.Join(r.renew(tx), r.charge(tx)) })
	if err != nil {
		r.spent, r.submitted = spent, submitted
	}
	return err
}

// notRejected refuses credentials that the site has refused. A witness's can be compared only once they are given.
func (r *Run) notRejected() error {
	a := r.access
	b, err := a.budget(a.Vault.DB, r.holder)
	if err != nil {
		return asOutcome(err)
	}
	switch rejected, err := a.rejects(b, r.Holder, r.valueOrNone); {
	case rejected:
		return outcome.Because(outcome.WrongCredentials)
	case errors.Is(err, vault.ErrUnseen):
		return nil
	default:
		return asOutcome(err)
	}
}

// Witnessed reports whether the backend judges each place, and gives TOTP codes in place of the seed.
func (r *Run) Witnessed() bool { return r.access.Backend.Capabilities().Witness }

// value reads a slot once a run, so that a password manager asks once. A witness is asked for each place.
func (r *Run) value(slot string, seen *vault.Sighting) (secret.Value, error) {
	if value, ok := r.values[slot]; ok && (seen == nil || !r.Witnessed()) {
		return value, nil
	}
	value, err := r.read(r.ctx, r.holder, slot, seen)
	if err == nil {
		r.values[slot] = value
	}
	return value, err
}

func (r *Run) valueOrNone(slot string) (secret.Value, error) {
	value, err := r.value(slot, nil)
	if errors.Is(err, vault.ErrNoSecret) {
		return value, nil
	}
	return value, err
}

// Secret returns one of the holder's secrets to be typed now: call it just
// before each use. An attempt has been spent and the lease is live. A captured
// key is never returned. An empty slot's error is [vault.ErrNoSecret].
func (r *Run) Secret(slot string) (secret.Value, error) { return r.SecretAt(slot, nil) }

// SecretAt is Secret for a place that the clean room has observed.
func (r *Run) SecretAt(slot string, seen *vault.Sighting) (secret.Value, error) {
	if !site.ValidSlot(slot) {
		return secret.Value{}, errDenied
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	value, err := r.value(slot, seen)
	if err == nil && r.Witnessed() {
		err = r.notRejected()
	}
	if err == nil {
		err = r.ready()
	}
	if err != nil {
		return secret.Value{}, err
	}
	if slot != site.SlotTOTP || !r.Witnessed() { // a code is never the same twice
		r.given[slot] = value
	}
	return value, nil
}

// ready is the last check before a secret leaves.
func (r *Run) ready() error {
	if err := r.spend(false); err != nil {
		return err
	}
	// The renewer may not have woken yet from the same pause that lost the lease.
	if now := time.Now(); now.Sub(r.renewed) > leaseTime/2 {
		if err := r.access.write(r.ctx, r.renew); err != nil {
			return asOutcome(cmp.Or(context.Cause(r.ctx), err))
		}
		r.renewed = now
	}
	if err := context.Cause(r.ctx); err != nil {
		return asOutcome(err)
	}
	return r.Check(r.ctx)
}

// Submitted says that a secret may have been sent to the site, so the attempt stands. Call it before the click.
func (r *Run) Submitted() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.submitted, r.ever = true, true
}
