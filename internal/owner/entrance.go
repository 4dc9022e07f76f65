package owner

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"usher/internal/access"
	"usher/internal/outcome"
	"usher/internal/seal"
	"usher/internal/secret"
	"usher/internal/store"
	"usher/internal/vault"
)

const (
	visitLife = 12 * time.Hour
	// After freeGuesses wrong passphrases in a row, each further one doubles a wait, up to longestWait.
	freeGuesses = 5
	longestWait = time.Minute
)

// ErrSetupCode refuses to make a vault for someone who has not shown that they can read the home.
var ErrSetupCode = errors.New("that is not this server's set-up code; run `usher portal` on its machine, and open the link that it prints")

// Entrance is how a person becomes an [Owner] on a running server: they give the
// passphrase, and get a token for a visit. Visits are kept in memory, so no token
// outlives the process that holds the port. People on a team come by [Entrance.SignIn].
type Entrance struct {
	// Provider is nil unless people sign in through OpenID Connect.
	Provider *Provider

	access *access.Access
	home   string
	code   string // that claims a server with no vault

	// turn is held during a guess, since each takes scrypt's whole table. It guards the two counts,
	// which are apart so that a stranger's guesses cannot stop someone who is signed in.
	turn                chan struct{}
	strangers, visitors guesses

	mu     sync.Mutex
	visits map[string]visit // by the token's hash
}

type visit struct {
	owner   *Owner
	stamp   [sha256.Size]byte
	expires time.Time
}

type guesses struct {
	wrong int
	next  time.Time
}

func setupCodePath(home string) string { return filepath.Join(home, "setup-code") }

// SetupCode returns what claims home's server while it has no vault, or "".
func SetupCode(home string) string {
	code, _ := os.ReadFile(setupCodePath(home))
	return strings.TrimSpace(string(code))
}

// NewEntrance guards a, which may be locked. If there is no vault yet, it leaves a set-up code
// in home: any program or page can reach a port, but only usher's own user can read that.
func NewEntrance(a *access.Access, home string) (*Entrance, error) {
	e := &Entrance{access: a, home: home, code: strings.ToLower(rand.Text()), turn: make(chan struct{}, 1), visits: map[string]visit{}}
	exists, err := a.Vault.Exists()
	if err != nil || exists {
		_ = os.Remove(setupCodePath(home))
		return e, err
	}
	return e, vault.WriteFile(setupCodePath(home), func(w io.Writer) error {
		_, err := io.WriteString(w, e.code+"\n")
		return err
	})
}

// State says whether there is a vault, and whether it is locked.
func (e *Entrance) State() (exists, locked bool, err error) {
	exists, err = e.access.Vault.Exists()
	return exists, e.access.Locked(), err
}

// Claim makes the vault, and begins a visit.
func (e *Entrance) Claim(ctx context.Context, code string, passphrase secret.Value) (token string, err error) {
	if subtle.ConstantTimeCompare([]byte(strings.TrimSpace(code)), []byte(e.code)) != 1 {
		return "", ErrSetupCode
	}
	if err := e.guess(ctx, &e.visitors, func() error { return e.access.Vault.Create(ctx, passphrase, seal.Standard) }); err != nil {
		return "", err
	}
	_ = os.Remove(setupCodePath(e.home))
	return e.begin(ctx)
}

// Enter checks the passphrase, unlocks the vault if it is locked, and begins a visit.
func (e *Entrance) Enter(ctx context.Context, passphrase secret.Value) (token string, err error) {
	if err := e.guess(ctx, &e.strangers, func() error { return e.access.Unlock(passphrase) }); err != nil {
		return "", err
	}
	return e.begin(ctx)
}

// Confirm checks the passphrase of someone who is signed in.
func (e *Entrance) Confirm(ctx context.Context, passphrase secret.Value) error {
	return e.guess(ctx, &e.visitors, func() error { return e.access.Unlock(passphrase) })
}

func (e *Entrance) guess(ctx context.Context, g *guesses, try func() error) error {
	select {
	case e.turn <- struct{}{}:
		defer func() { <-e.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if wait := time.Until(g.next); wait > 0 {
		return access.TooManyGuesses{Wait: wait.Truncate(time.Second) + time.Second}
	}
	err := try()
	if err == nil {
		*g = guesses{}
	} else if errors.Is(err, vault.ErrPassphrase) {
		if g.wrong++; g.wrong >= freeGuesses {
			g.next = time.Now().Add(min(5*time.Second<<min(g.wrong-freeGuesses, 8), longestWait))
		}
		if person := e.access.Vault.Person(); person != "" {
			e.access.Note(store.Event{Person: person, Action: "portal_sign_in", Outcome: string(outcome.Denied), Detail: "wrong passphrase"})
		}
	}
	return err
}

func (e *Entrance) begin(ctx context.Context) (string, error) {
	o := New(e.access, e.catchUp)
	stamp, err := o.Vault.Stamp()
	if err == nil {
		err = o.Record(ctx, "portal_sign_in", "", "")
	}
	if err != nil {
		return "", err
	}
	token, hash := access.NewToken("visit_")
	e.mu.Lock()
	defer e.mu.Unlock()
	for hash, old := range e.visits {
		if time.Now().After(old.expires) {
			delete(e.visits, hash)
		}
	}
	e.visits[hash] = visit{o, stamp, time.Now().Add(visitLife).Round(0)} // by the wall clock, which runs while a laptop sleeps
	return token, nil
}

// Who returns the owner whose visit a token is for, or nil. A change of passphrase ends every visit.
func (e *Entrance) Who(token string) *Owner {
	if Named(token) {
		return e.named(token)
	}
	e.mu.Lock()
	v, ok := e.visits[access.HashToken(token)]
	e.mu.Unlock()
	if !ok || time.Now().After(v.expires) {
		return nil
	}
	if stamp, err := e.access.Vault.Stamp(); err != nil || stamp != v.stamp {
		return nil
	}
	return v.owner
}

// Leave ends a visit.
func (e *Entrance) Leave(ctx context.Context, token string) error {
	e.mu.Lock()
	delete(e.visits, access.HashToken(token))
	e.mu.Unlock()
	return e.access.SignOut(ctx, token)
}

// Record audits something that the person does which changes nothing, such as watching a tab.
func (o *Owner) Record(ctx context.Context, action, site, detail string) error {
	return o.Change(ctx, func(e *Edit) error { return e.Log(action, site, detail) })
}
