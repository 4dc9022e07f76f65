package owner

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"usher/internal/access"
	"usher/internal/fleet"
	"usher/internal/secret"
	"usher/internal/site"
	"usher/internal/vault"
)

// ErrNotAdmin refuses what only an admin may do.
var ErrNotAdmin = errors.New("only an admin may do that")

// For is [New] for any person, by id. The caller has authenticated them.
func For(a *access.Access, person string, catchUp func(context.Context) error) *Owner {
	return &Owner{Access: a, Vault: a.Vault, Person: person, catchUp: catchUp}
}

// Me returns the person as they are now.
func (o *Owner) Me() (*access.Person, error) { return o.Access.Person(o.Person) }

// As returns an owner that acts for a named person, with that person's rights. Only an admin may.
func (o *Owner) As(name string) (*Owner, error) {
	people, err := o.People()
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(people, func(p *access.Person) bool { return p.Name == strings.ToLower(name) })
	if i < 0 {
		return nil, errNoPerson(name)
	}
	return For(o.Access, people[i].ID, o.catchUp), nil
}

func errNoPerson(name string) error {
	return fmt.Errorf("there is no person %q; see `usher person list`", name)
}

// People returns everyone, to an admin.
func (o *Owner) People() ([]*access.Person, error) {
	if me, err := o.Me(); err != nil {
		return nil, err
	} else if !me.Admin {
		return nil, ErrNotAdmin
	}
	return o.Access.People(o.Vault.DB)
}

// NewPerson is what an admin says about a person. They need a Password, a Subject or both.
type NewPerson struct {
	Name     string
	Admin    bool
	Password secret.Value
	Subject  string
}

// CheckPersonName fails if nobody could have this name.
func CheckPersonName(name string) error {
	if !site.ValidID(strings.Replace(name, "@", "a", 1)) {
		return fmt.Errorf(`a person's name must be at most %d letters, digits, "-", "_", "." and one "@", starting with a letter or digit`, site.MaxIDLength)
	}
	return nil
}

// AddPerson adds a person who owns nothing yet. Names are kept in lower case.
func (o *Owner) AddPerson(ctx context.Context, n NewPerson) (*access.Person, error) {
	p := access.Person{ID: rand.Text(), Name: strings.ToLower(n.Name), Admin: n.Admin, Subject: n.Subject, Created: time.Now().UTC().Truncate(time.Second)}
	err := CheckPersonName(p.Name)
	if err == nil && (n.Subject == "" || !n.Password.IsZero()) {
		p.Password, err = o.hash(ctx, n.Password)
	}
	if err != nil {
		return nil, err
	}
	return &p, o.Change(ctx, func(e *Edit) error {
		if err := e.needAdmin(); err != nil {
			return err
		}
		if _, err := o.Access.PersonNamed(e.Tx, p.Name); err == nil {
			return fmt.Errorf("person %s exists; choose another name, or give them a new password with `usher person passwd`", p.Name)
		}
		return errors.Join(e.putPerson(p), e.Log("person_add", "", p.Name))
	})
}

// shortestPassword is in characters. A password is all that a stranger on the network needs.
const shortestPassword = 12

func (o *Owner) hash(ctx context.Context, password secret.Value) ([]byte, error) {
	if password.Characters() < shortestPassword {
		return nil, fmt.Errorf("a person's password needs at least %d characters; choose a longer one", shortestPassword)
	}
	return o.Access.HashPassword(ctx, password)
}

func (e *Edit) needAdmin() error {
	if !e.me.Admin {
		return ErrNotAdmin
	}
	return nil
}

func (e *Edit) putPerson(p access.Person) error {
	people, err := e.owner.Access.People(e.Tx)
	if err != nil {
		return err
	}
	for _, other := range people {
		if p.Subject != "" && other.Subject == p.Subject && other.ID != p.ID {
			return fmt.Errorf("%s already signs in with that subject; give each person their own", other.Name)
		}
	}
	return e.owner.Access.PutPerson(e.Tx, p)
}

// changePerson is for an admin, or with self also for the person named.
func (o *Owner) changePerson(ctx context.Context, name string, self bool, f func(*Edit, *access.Person) error) error {
	return o.Change(ctx, func(e *Edit) error {
		name := strings.ToLower(name)
		if !e.me.Admin && (!self || name != e.me.Name) {
			return ErrNotAdmin
		}
		p, err := o.Access.PersonNamed(e.Tx, name)
		if errors.Is(err, access.ErrUnknownPerson) {
			return errNoPerson(name)
		}
		if err != nil {
			return err
		}
		return f(e, p)
	})
}

// SetPassword changes the person's own password, or as an admin anyone's, and signs them out everywhere.
func (o *Owner) SetPassword(ctx context.Context, name string, password secret.Value) error {
	hash, err := o.hash(ctx, password)
	if err != nil {
		return err
	}
	return o.changePerson(ctx, name, true, func(e *Edit, p *access.Person) error {
		// A password would outlast their account at the provider.
		if len(p.Password) == 0 && !e.me.Admin {
			return fmt.Errorf("you sign in through the OpenID provider; a first password is another way in, and %w", ErrNotAdmin)
		}
		p.Password = hash
		return errors.Join(access.SignOutEverywhere(e.Tx, p.ID), e.putPerson(*p), e.logBoth("person_passwd", p, ""))
	})
}

// SetSubject says who a person is to the OpenID provider, or with "" nobody, and signs them out everywhere.
func (o *Owner) SetSubject(ctx context.Context, name, subject string) error {
	return o.changePerson(ctx, name, false, func(e *Edit, p *access.Person) error {
		p.Subject = subject
		return errors.Join(access.SignOutEverywhere(e.Tx, p.ID), e.putPerson(*p), e.logBoth("person_subject", p, subject))
	})
}

// SetAdmin makes a person an admin, or no longer one.
func (o *Owner) SetAdmin(ctx context.Context, name string, admin bool) error {
	return o.changePerson(ctx, name, false, func(e *Edit, p *access.Person) error {
		if !admin && p.ID == o.Vault.Person() {
			return fmt.Errorf("%s made the vault, and is always an admin", p.Name)
		}
		p.Admin = admin
		return errors.Join(e.putPerson(*p), e.logBoth("person_admin", p, fmt.Sprint(admin)))
	})
}

// AllowPerson lets a person's sites and agents name one local address.
func (o *Owner) AllowPerson(ctx context.Context, name string, address site.Host) error {
	return o.changePerson(ctx, name, false, func(e *Edit, p *access.Person) error {
		p.Allow = p.Allow.With(address)
		return errors.Join(e.putPerson(*p), e.logBoth("person_allow", p, address.String()))
	})
}

// DisallowPerson closes an address that AllowPerson opened, also to connections that are open.
func (o *Owner) DisallowPerson(ctx context.Context, name string, address site.Host) error {
	return o.changePerson(ctx, name, false, func(e *Edit, p *access.Person) error {
		i := slices.Index(p.Allow, address)
		if i < 0 {
			return fmt.Errorf("%s was not allowed for %s; see `usher person list`", address, p.Name)
		}
		p.Allow = slices.Delete(p.Allow, i, i+1)
		return errors.Join(e.putPerson(*p), e.logBoth("person_disallow", p, address.String()))
	})
}

// logBoth audits an admin's action in their own log, and in that of the person whom it affects.
func (e *Edit) logBoth(action string, p *access.Person, detail string) error {
	err := e.Log(action, "", strings.TrimSpace(p.Name+" "+detail))
	if err == nil && p.ID != e.me.ID {
		theirs := &Edit{Tx: e.Tx, owner: For(e.owner.Access, p.ID, nil)}
		err = theirs.Log(action, "", strings.TrimSpace(detail+" by "+e.me.Name))
	}
	return err
}

// RemovePerson removes a person with their sites, secrets, agents and nodes. A
// running server has cut their connections and stopped their browser when this returns.
func (o *Owner) RemovePerson(ctx context.Context, name string) error {
	return o.changePerson(ctx, name, false, func(e *Edit, p *access.Person) error {
		if p.ID == o.Vault.Person() {
			return fmt.Errorf("%s made the vault, and cannot be removed", p.Name)
		}
		agents, err := o.Access.Agents(e.Tx, p.ID)
		for _, agent := range agents {
			err = errors.Join(err, access.RemoveAgent(e.Tx, p.ID, agent.ID))
		}
		nodes, nodesErr := vault.LoadAll[fleet.Node](o.Vault, e.Tx, p.ID, fleet.NodeChanged, "")
		for _, node := range nodes {
			err = errors.Join(err, fleet.RemoveNode(e.Tx, p.ID, node.Name))
		}
		return errors.Join(err, nodesErr, access.RemovePerson(e.Tx, p.ID), e.Log("person_rm", "", p.Name))
	})
}

// SpendStepUp uses up one of the person's step-up tokens, or fails with access.ErrStepUp.
func (o *Owner) SpendStepUp(ctx context.Context, token, purpose string) error {
	return o.Change(ctx, func(e *Edit) error { return o.Access.SpendStepUp(e.Tx, o.Person, token, purpose) })
}
