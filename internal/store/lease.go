package store

import (
	"errors"
	"time"
)

// Errors of leases.
var (
	ErrHeld = errors.New("the lease is held")
	ErrLost = errors.New("the lease has passed to another holder")
)

// Lease is the sole right to a name for a time. Its fence rises with each
// holder, so one that was paused past its time cannot act as if it still held it.
type Lease struct {
	person, name string
	fence        int64
}

// Acquire takes a lease for ttl, or fails with [ErrHeld].
func (tx *Tx) Acquire(person, name string, ttl time.Duration) (Lease, error) {
	l := Lease{person: person, name: name}
	now, err := tx.now()
	if err != nil {
		return l, err
	}
	// An expiry that is further off than any holder could have set means that the clock was put back.
	won, err := tx.Row(`INSERT INTO leases (person, name, fence, expires) VALUES ($1, $2, 1, $3)
		ON CONFLICT (person, name) DO UPDATE SET fence = leases.fence + 1, expires = excluded.expires
		WHERE leases.expires <= $4 OR leases.expires > $5
		RETURNING fence`, person, name, now.Add(ttl).UnixMilli(), now.UnixMilli(), now.Add(2*ttl).UnixMilli()).Scan(&l.fence)
	if err == nil && !won {
		err = ErrHeld
	}
	return l, err
}

// Renew extends a lease to ttl from now, or fails with [ErrLost]. It also
// fences the rest of the write: that commits only under this lease.
func (tx *Tx) Renew(l Lease, ttl time.Duration) error {
	now, err := tx.now()
	if err != nil {
		return err
	}
	return tx.expire(l, now.Add(ttl).UnixMilli())
}

// Release gives a lease up, or fails with [ErrLost].
func (tx *Tx) Release(l Lease) error {
	tx.changed = true
	return tx.expire(l, 0)
}

func (tx *Tx) expire(l Lease, at int64) error {
	n, err := tx.Exec(`UPDATE leases SET expires = $4 WHERE person = $1 AND name = $2 AND fence = $3 AND expires > 0`,
		l.person, l.name, l.fence, at)
	if err == nil && n == 0 {
		return ErrLost
	}
	return err
}
