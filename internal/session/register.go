package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"usher/internal/access"
	"usher/internal/cleanroom"
	"usher/internal/outcome"
	"usher/internal/password"
	"usher/internal/scope"
	"usher/internal/secret"
	"usher/internal/site"
	"usher/internal/vault"
	"usher/internal/view"
)

// Register makes the account that a site's policy describes, and signs the agent in to it.
func (m *Manager) Register(ctx context.Context, agent *access.Agent, into *scope.Context, siteID string) outcome.Outcome {
	return m.register(ctx, agent, into, siteID, false)
}

// register is Register. With resumed set, a run that this agent waited for may have made the account since.
func (m *Manager) register(ctx context.Context, agent *access.Agent, into *scope.Context, siteID string, resumed bool) outcome.Outcome {
	return m.call(ctx, access.Request{Agent: agent, Action: access.SignUp, ID: siteID}, func(p *access.Permit) (outcome.Outcome, error) {
		made, err := m.fly(ctx, p, plan{
			action: access.SignUp,
			work:   signUp,
			seed:   func(*record) seeding { return deviceOnly },
			needless: func(p *access.Permit, _ *record) (bool, error) {
				exists, err := p.Has(site.SlotPassword)
				if exists && !resumed {
					err = fmt.Errorf("%w: the site has a password already", outcome.Because(outcome.PolicyDenied))
				}
				return exists, err
			},
		})
		registered := outcome.Outcome{Status: outcome.Registered, BindingID: p.Site.ID}
		if errors.Is(err, errNotSignedIn) {
			return registered, nil
		}
		if err == nil {
			_, err = m.fill(ctx, p, into, made)
		}
		return registered, err
	})
}

// errNotSignedIn marks an account that the site says it has made, but will not sign in yet.
var errNotSignedIn = errors.New("the account was made, but the sign-in failed")

func signUp(ctx context.Context, room *cleanroom.Room, job cleanroom.Job, k *keys) (cleanroom.Report, error) {
	earlier, err := k.run.Has(vault.SlotPending)
	if err != nil {
		return cleanroom.Report{}, err
	}
	if earlier {
		// A sign-up that was cut short may have made the account.
		report, err := room.SignIn(ctx, job)
		if !outcome.Is(err, outcome.WrongCredentials) {
			return report, err
		}
	}
	passwords := &newPasswords{keys: k, policy: job.Site.Signup.Password, earlier: earlier}
	report, err := room.Register(ctx, job, passwords)
	if err != nil && passwords.accepted {
		err = fmt.Errorf("%w: %w", errNotSignedIn, err)
	}
	return report, err
}

// newPasswords implements cleanroom.Passwords.
type newPasswords struct {
	*keys
	policy site.PasswordPolicy
	// earlier is set while an earlier run's password is pending. It is offered again, since an
	// account that waits for its confirmation may hold it.
	earlier  bool
	current  secret.Value
	tries    int
	accepted bool
}

func (n *newPasswords) New(_ context.Context, field view.Field, seen *vault.Sighting) (_ secret.Value, err error) {
	if n.earlier || n.run.Witnessed() && !n.current.IsZero() {
		if n.current, err = n.run.PendingAt(seen); err != nil {
			return secret.Value{}, err
		}
	}
	if n.current.IsZero() {
		made, err := password.Generate(n.policy, password.Field{
			MinLength: field.MinLength, MaxLength: field.MaxLength, Rules: field.Rules, Pattern: field.Pattern,
		}, n.tries)
		if err != nil {
			return made, fmt.Errorf("%w: %w", outcome.Because(outcome.SiteRejectedPassword), err)
		}
		if err := n.run.SetPending(made); err != nil {
			return secret.Value{}, err
		}
		// A backend that judges each place has its say by giving the password back.
		if n.run.Witnessed() {
			if _, err := n.run.PendingAt(seen); err != nil {
				return secret.Value{}, cmp.Or(n.run.Discard(), err) // it was never typed
			}
		}
		n.current = made
	}
	n.pending = true
	return n.current, n.run.SpendAgain()
}

func (n *newPasswords) Refused(forRule bool) error {
	if n.earlier && !forRule {
		return nil // "taken" may mean taken by the earlier run
	}
	n.earlier, n.current, n.pending = false, secret.Value{}, false
	n.tries++
	return n.run.Discard()
}

func (n *newPasswords) Accepted() error {
	err := n.promote()
	n.accepted = err == nil
	return err
}
