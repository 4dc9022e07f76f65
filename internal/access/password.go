package access

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"usher/internal/outcome"
	"usher/internal/seal"
	"usher/internal/secret"
	"usher/internal/store"
	"usher/internal/vault"
)

// After freeGuesses wrong passwords in a row, each further one doubles a wait, up to longestWait.
const (
	freeGuesses = 5
	firstWait   = 5 * time.Second
	longestWait = 5 * time.Minute
	// guessMemory is how long wrong passwords count.
	guessMemory = 24 * time.Hour
)

// ErrWrongPassword is one answer for a wrong password and for a name that nobody has.
var ErrWrongPassword = errors.New("wrong name or password")

// TooManyGuesses refuses a password unread.
type TooManyGuesses struct{ Wait time.Duration }

func (e TooManyGuesses) Error() string {
	return fmt.Sprintf("too many wrong passwords; try again in %v", e.Wait)
}

type guesses struct {
	Count int       `json:"count"`
	Last  time.Time `json:"last"`
}

func (g guesses) wait() time.Duration {
	if g.Count < freeGuesses {
		return 0
	}
	return time.Until(g.Last.Add(min(firstWait<<min(g.Count-freeGuesses, 16), longestWait)))
}

// stretching is held while a password is hashed, since each takes scrypt's whole table.
var stretching = make(chan struct{}, 1)

func stretch(ctx context.Context, f func()) error {
	select {
	case stretching <- struct{}{}:
		defer func() { <-stretching }()
		f()
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// HashPassword returns what [Person.Password] holds: a random key, wrapped under the password.
func (a *Access) HashPassword(ctx context.Context, password secret.Value) (hash []byte, err error) {
	err = stretch(ctx, func() { hash = seal.NewKey().Wrap(password, a.Vault.Cost()) })
	return hash, err
}

// CheckPassword returns the person who has this name and password. It fails with
// [ErrWrongPassword], [TooManyGuesses] or vault.ErrLocked.
func (a *Access) CheckPassword(ctx context.Context, name string, password secret.Value) (*Person, error) {
	name = strings.ToLower(strings.TrimSpace(name))
	p, err := a.PersonNamed(a.Vault.DB, name)
	if errors.Is(err, ErrUnknownPerson) {
		// Names that nobody has are counted too, or a wait would show which exist. They share 4,096 rows.
		row := vault.Row{Person: a.Vault.Person(), Kind: "guesses", Name: "nobody", Part: HashToken(name)[:3]}
		return nil, a.guess(ctx, row, &Person{}, password)
	}
	if err == nil {
		err = a.guess(ctx, vault.Row{Person: p.ID, Kind: "guesses", Name: "sign_in"}, p, password)
	}
	if err != nil {
		return nil, err
	}
	return p, nil
}

// ConfirmPassword checks the password of someone who is signed in. It keeps its
// own count, so that a stranger's guesses cannot stop them.
func (a *Access) ConfirmPassword(ctx context.Context, p *Person, password secret.Value) error {
	return a.guess(ctx, vault.Row{Person: p.ID, Kind: "guesses", Name: "step_up"}, p, password)
}

// guess counts the guess before it looks at it, so the limit holds for parallel requests and across processes.
func (a *Access) guess(ctx context.Context, row vault.Row, p *Person, password secret.Value) error {
	err := a.write(ctx, func(tx *store.Tx) error {
		g, err := vault.Load[guesses](a.Vault, tx, row)
		if err != nil {
			return err
		}
		if g == nil || time.Since(g.Last).Abs() > guessMemory {
			g = &guesses{}
		}
		if wait := g.wait(); wait > 0 {
			return TooManyGuesses{wait.Truncate(time.Second) + time.Second}
		}
		return a.Vault.Save(tx, row, guesses{g.Count + 1, time.Now()})
	})
	if err != nil {
		return err
	}
	right := false
	err = stretch(ctx, func() {
		if len(p.Password) == 0 {
			seal.NewKey().Wrap(password, a.Vault.Cost()) // takes as long as a real check
			return
		}
		_, _, wrong := seal.Unwrap(p.Password, password)
		right = wrong == nil
	})
	switch {
	case err != nil:
		return err
	case right:
		return a.write(ctx, func(tx *store.Tx) error { return a.Vault.Put(tx, row, nil) })
	case p.ID != "":
		a.Note(store.Event{Person: p.ID, Action: "person_" + row.Name, Outcome: string(outcome.Denied), Detail: "wrong password"})
	}
	return ErrWrongPassword
}
