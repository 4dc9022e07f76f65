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
	"usher/internal/site"
)

// TokenPrefix starts every agent's token, so that people and secret scanners can tell one.
const TokenPrefix = "usher_"

// NewAgent is what a person says about an agent when making it.
type NewAgent struct {
	Name      string
	Sites     []string // ids of sites and of captures
	OnlyHosts site.Hosts
	Fleet     bool
}

// AddAgent makes an agent and returns its token, which is not stored and cannot be shown again.
func (o *Owner) AddAgent(ctx context.Context, n NewAgent) (agent *access.Agent, token string, err error) {
	if !site.ValidID(n.Name) {
		return nil, "", fmt.Errorf(`an agent's name must be at most %d letters, digits, "-", "_" and ".", starting with a letter or digit`, site.MaxIDLength)
	}
	token, hash := access.NewToken(TokenPrefix)
	err = o.Change(ctx, func(e *Edit) error {
		if id, err := access.AgentID(e.Tx, o.Person, n.Name); err != nil {
			return err
		} else if id != "" {
			return fmt.Errorf("agent %s exists; give it more sites with `usher agent grant`, or remove it first for a new token", n.Name)
		}
		if err := e.checkGrantable(n.Sites); err != nil {
			return err
		}
		id := strings.ToLower(rand.Text()[:16])
		err := o.Access.PutAgent(e.Tx, access.Agent{
			ID: id, Person: o.Person, Name: n.Name, TokenHash: hash, Created: time.Now().UTC().Truncate(time.Second),
			Sites: n.Sites, OnlyHosts: n.OnlyHosts, Fleet: n.Fleet,
		})
		if err != nil {
			return err
		}
		if agent, err = o.Access.ReadAgent(e.Tx, id); err != nil {
			return err
		}
		return errors.Join(e.Log("agent_add", "", n.Name), e.logEach("grant", n.Sites, n.Name))
	})
	if err != nil {
		return nil, "", err
	}
	return agent, token, nil
}

// Agents returns the person's agents in the order of their names.
func (o *Owner) Agents() ([]*access.Agent, error) { return o.Access.Agents(o.Vault.DB, o.Person) }

// Grant adds sites or captures to an agent's list.
func (o *Owner) Grant(ctx context.Context, name string, ids ...string) error {
	return o.changeAgent(ctx, name, func(e *Edit, agent *access.Agent) error {
		agent.Sites = append(agent.Sites, ids...)
		if err := e.checkGrantable(ids); err != nil {
			return err
		}
		return e.logEach("grant", ids, name)
	})
}

// Revoke takes sites or captures off an agent's list, and their sessions out of its browser.
func (o *Owner) Revoke(ctx context.Context, name string, ids ...string) error {
	return o.changeAgent(ctx, name, func(e *Edit, agent *access.Agent) error {
		for _, id := range ids {
			if !agent.Granted(id) {
				return fmt.Errorf("%s has no grant for %q; see `usher agent list`", name, id)
			}
			entry, err := e.Find(id)
			if err == nil && entry != nil && entry.Site.ID == id {
				err = o.Access.TakeBack(e.Tx, agent, entry)
			}
			if err != nil {
				return err
			}
		}
		return errors.Join(e.withdraw(agent, ids), e.logEach("revoke", ids, name))
	})
}

// Allow opens one local address to an agent.
func (o *Owner) Allow(ctx context.Context, name string, address site.Host) error {
	return o.changeAgent(ctx, name, func(e *Edit, agent *access.Agent) error {
		if err := e.mayName(address); err != nil {
			return err
		}
		agent.Allow = agent.Allow.With(address)
		return e.Log("allow", "", name+" "+address.String())
	})
}

// Disallow closes an address that Allow opened.
func (o *Owner) Disallow(ctx context.Context, name string, address site.Host) error {
	return o.changeAgent(ctx, name, func(e *Edit, agent *access.Agent) error {
		i := slices.Index(agent.Allow, address)
		if i < 0 {
			return fmt.Errorf("%s was not allowed for %s; see `usher agent list`", address, name)
		}
		agent.Allow = slices.Delete(agent.Allow, i, i+1)
		return e.Log("disallow", "", name+" "+address.String())
	})
}

// RemoveAgent revokes an agent's token. A running server has cut its connections when this returns.
func (o *Owner) RemoveAgent(ctx context.Context, name string) error {
	return o.Change(ctx, func(e *Edit) error {
		id, err := e.agentID(name)
		if err != nil {
			return err
		}
		return errors.Join(access.RemoveAgent(e.Tx, o.Person, id), e.Log("agent_rm", "", name))
	})
}

func (e *Edit) agentID(name string) (string, error) {
	id, err := access.AgentID(e.Tx, e.owner.Person, name)
	if id == "" && err == nil {
		err = fmt.Errorf("there is no agent %q; see `usher agent list`", name)
	}
	return id, err
}

func (o *Owner) changeAgent(ctx context.Context, name string, f func(*Edit, *access.Agent) error) error {
	return o.Change(ctx, func(e *Edit) error {
		id, err := e.agentID(name)
		if err != nil {
			return err
		}
		agent, err := o.Access.ReadAgent(e.Tx, id)
		// The name column is not sealed, so it must not be able to steer a grant to another agent.
		if errors.Is(err, access.ErrUnknownAgent) || err == nil && agent.Name != name {
			return fmt.Errorf("agent %s was changed or damaged outside usher; remove it and add it again", name)
		}
		if err != nil {
			return err
		}
		if err := f(e, agent); err != nil {
			return err
		}
		return o.Access.PutAgent(e.Tx, *agent)
	})
}

func (e *Edit) checkGrantable(ids []string) error {
	for _, id := range ids {
		if entry, err := e.Find(id); err != nil {
			return err
		} else if entry == nil {
			return fmt.Errorf("there is no site or capture %q; add it first with `usher site add`", id)
		}
	}
	return nil
}

func (e *Edit) logEach(action string, ids []string, detail string) error {
	for _, id := range ids {
		if err := e.Log(action, id, detail); err != nil {
			return err
		}
	}
	return nil
}

// withdraw takes ids off the list of an agent that the caller then stores.
func (e *Edit) withdraw(agent *access.Agent, ids []string) error {
	agent.Sites = slices.DeleteFunc(agent.Sites, func(id string) bool { return slices.Contains(ids, id) })
	return e.owner.Access.Withdraw(e.Tx, agent, ids)
}

func (e *Edit) withdrawAll(ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	agents, err := e.owner.Access.Agents(e.Tx, e.owner.Person)
	if err != nil {
		return err
	}
	for _, agent := range agents {
		if slices.ContainsFunc(ids, agent.Granted) {
			if err := errors.Join(e.withdraw(agent, ids), e.owner.Access.PutAgent(e.Tx, *agent)); err != nil {
				return err
			}
		}
	}
	return nil
}
