package access

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"usher/internal/outcome"
	"usher/internal/store"
	"usher/internal/vault"
)

// What a person's tokens start with, and how long they last.
const (
	PersonTokenPrefix = "person_"
	PersonTokenLife   = 8 * time.Hour
	StepUpPrefix      = "rat_"
	StepUpLife        = 5 * time.Minute

	// mostTickets is how many tokens of one kind a person can hold. One more ends the oldest.
	mostTickets = 100
	kindTicket  = "ticket"
)

// ErrStepUp means that a step-up token is missing, spent, too old, or for another person or purpose.
var ErrStepUp = errors.New("confirm who you are first: this needs a fresh step-up token for its purpose")

// ticket is what is stored of a token. A token holds its person's id, which finds the row.
type ticket struct {
	Hash    string    `json:"hash"`
	Purpose string    `json:"purpose,omitempty"`
	Expires time.Time `json:"expires"`
}

func ticketRow(person, prefix, hash string) vault.Row {
	return vault.Row{Person: person, Kind: kindTicket, Name: prefix, Part: hash}
}

func rowOfToken(prefix, token string) (vault.Row, bool) {
	rest, ok := strings.CutPrefix(token, prefix)
	person, _, _ := strings.Cut(rest, "_")
	plain := !strings.ContainsFunc(person, func(r rune) bool { return r < '0' || r > 'z' })
	return ticketRow(person, prefix, HashToken(token)), ok && plain
}

// issue refuses if p has changed its ways in since it was read: the proof was for the old ones.
func (a *Access) issue(ctx context.Context, p *Person, prefix string, t ticket, event store.Event) (token string, err error) {
	token, t.Hash = NewToken(prefix + p.ID + "_")
	err = a.Audited(ctx, func(tx *store.Tx) error {
		now, err := a.ReadPerson(tx, p.ID)
		if err != nil {
			return err
		}
		if !slices.Equal(now.Password, p.Password) || now.Subject != p.Subject {
			return ErrUnknownPerson
		}
		held, err := vault.LoadAll[ticket](a.Vault, tx, p.ID, kindTicket, prefix)
		if err != nil {
			return err
		}
		slices.SortFunc(held, func(x, y *ticket) int { return y.Expires.Compare(x.Expires) })
		for i, old := range held {
			if i >= mostTickets-1 || time.Now().After(old.Expires) {
				if err := a.Vault.Put(tx, ticketRow(p.ID, prefix, old.Hash), nil); err != nil {
					return err
				}
			}
		}
		event.Person, event.Outcome = p.ID, string(outcome.OK)
		return errors.Join(a.Vault.Save(tx, ticketRow(p.ID, prefix, t.Hash), t), a.Backend.Audit(tx, event))
	})
	if err != nil {
		return "", err
	}
	return token, nil
}

// Admit gives a bearer token to a person who has just proved who they are. How, such as "password", is audited.
func (a *Access) Admit(ctx context.Context, p *Person, how string) (token string, expires time.Time, err error) {
	expires = time.Now().Add(PersonTokenLife).UTC().Truncate(time.Second)
	token, err = a.issue(ctx, p, PersonTokenPrefix, ticket{Expires: expires}, store.Event{Action: "person_sign_in", Detail: how})
	return token, expires, err
}

// AuthenticatePerson returns the person who holds a token from Admit, or
// [ErrUnknownPerson], or vault.ErrLocked. No agent's token is one.
func (a *Access) AuthenticatePerson(token string) (*Person, error) {
	row, ok := rowOfToken(PersonTokenPrefix, token)
	if !ok {
		return nil, ErrUnknownPerson
	}
	t, err := vault.Load[ticket](a.Vault, a.Vault.DB, row)
	if err != nil {
		return nil, err
	}
	if t == nil || time.Now().After(t.Expires) {
		return nil, ErrUnknownPerson
	}
	return a.Person(row.Person)
}

// SignOut revokes one token from Admit.
func (a *Access) SignOut(ctx context.Context, token string) error {
	row, ok := rowOfToken(PersonTokenPrefix, token)
	if !ok {
		return nil
	}
	return a.write(ctx, func(tx *store.Tx) error { return a.Vault.Put(tx, row, nil) })
}

// SignOutEverywhere revokes all of a person's tokens, and forgets the wrong guesses at their password.
func SignOutEverywhere(tx *store.Tx, person string) error {
	return errors.Join(vault.Clear(tx, person, kindTicket, PersonTokenPrefix), vault.Clear(tx, person, kindTicket, StepUpPrefix),
		vault.Clear(tx, person, "guesses", "sign_in"), vault.Clear(tx, person, "guesses", "step_up"))
}

// StepUp gives a single-use token for one purpose to a person who has just proved again who they are.
func (a *Access) StepUp(ctx context.Context, p *Person, purpose string) (token string, expires time.Time, err error) {
	if purpose == "" || len(purpose) > 100 {
		return "", expires, errors.New("a step-up needs a purpose of at most 100 bytes, such as browser.device.pair")
	}
	expires = time.Now().Add(StepUpLife).UTC().Truncate(time.Second)
	token, err = a.issue(ctx, p, StepUpPrefix, ticket{Purpose: purpose, Expires: expires}, store.Event{Action: "person_step_up", Detail: purpose})
	return token, expires, err
}

// SpendStepUp uses up a token from StepUp as part of tx, or fails with [ErrStepUp].
func (a *Access) SpendStepUp(tx *store.Tx, person, token, purpose string) error {
	row, ok := rowOfToken(StepUpPrefix, token)
	if !ok || row.Person != person {
		return ErrStepUp
	}
	t, err := vault.Load[ticket](a.Vault, tx, row)
	if err != nil {
		return err
	}
	if t == nil || t.Purpose != purpose || time.Now().After(t.Expires) {
		return ErrStepUp
	}
	return a.Vault.Put(tx, row, nil)
}
