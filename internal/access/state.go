package access

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"

	"usher/internal/site"
	"usher/internal/store"
	"usher/internal/vault"
)

const kindState = "state"

func stateRow(agent *Agent) vault.Row {
	return vault.Row{Person: agent.Person, Kind: kindState, Name: agent.ID}
}

// State returns what SaveState last stored for an agent, or nil. Before the agent
// can use it, remove from it what [Access.Unwanted] names.
func (a *Access) State(agent *Agent) ([]byte, error) {
	if _, err := a.Agent(agent.ID); err != nil {
		return nil, err
	}
	return a.Vault.Get(a.Vault.DB, stateRow(agent))
}

// SaveState seals an agent's own browser state. A revoked agent's is refused.
func (a *Access) SaveState(ctx context.Context, agent *Agent, state []byte) error {
	return a.write(ctx, func(tx *store.Tx) error {
		if _, err := a.ReadAgent(tx, agent.ID); err != nil {
			return err
		}
		return a.Vault.Put(tx, stateRow(agent), state)
	})
}

// unwanted is durable, so that a logout also reaches the browser of a server that was not running.
type unwanted struct {
	Hosts site.Hosts `json:"hosts"`
	Stamp string     `json:"stamp"` // tells two logouts of one site apart
}

func unwantedRow(agent *Agent) vault.Row {
	return vault.Row{Person: agent.Person, Kind: MustForget, Name: agent.ID}
}

// Unwanted returns the hosts whose state must leave the agent's browser, after a
// logout or a lost grant. Call done when it is gone from every context and from
// the saved state; until then, the hosts are returned again.
func (a *Access) Unwanted(agent *Agent) (hosts site.Hosts, done func(context.Context) error, err error) {
	row := unwantedRow(agent)
	seen, err := a.Vault.Get(a.Vault.DB, row)
	if seen == nil {
		return nil, func(context.Context) error { return nil }, err
	}
	var u unwanted
	err = json.Unmarshal(seen, &u)
	return u.Hosts, func(ctx context.Context) error {
		return a.write(ctx, func(tx *store.Tx) error {
			if now, err := a.Vault.Get(tx, row); !bytes.Equal(now, seen) {
				return err
			}
			return a.Vault.Put(tx, row, nil)
		})
	}, err
}

// TakeBack drops an agent's own copy of a site's session, and has its browser forget the site.
func (a *Access) TakeBack(tx *store.Tx, agent *Agent, e *vault.Entry) error {
	handed := vault.BlobRow(e, vault.Handed, agent.ID)
	hosts, err := loadHosts(a.Vault, tx, handed)
	if err != nil {
		return err
	}
	before, err := vault.Load[unwanted](a.Vault, tx, unwantedRow(agent))
	if err != nil {
		return err
	}
	if before != nil {
		hosts = hosts.With(before.Hosts...)
	}
	if err := a.Vault.Save(tx, unwantedRow(agent), unwanted{Hosts: hosts.With(e.Site.Apps()...), Stamp: rand.Text()}); err != nil {
		return err
	}
	for _, row := range []vault.Row{handed, vault.BlobRow(e, vault.Session, agent.ID)} {
		if err := a.Vault.Put(tx, row, nil); err != nil {
			return err
		}
	}
	return tx.Changed(Change{Person: agent.Person, Kind: MustForget, Name: agent.ID})
}

func loadHosts(v *vault.Vault, r store.Reader, row vault.Row) (site.Hosts, error) {
	hosts, err := vault.Load[site.Hosts](v, r, row)
	if hosts == nil {
		return nil, err
	}
	return *hosts, nil
}
