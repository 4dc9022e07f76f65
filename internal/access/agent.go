package access

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"usher/internal/seal"
	"usher/internal/site"
	"usher/internal/store"
	"usher/internal/vault"
)

// ErrUnknownAgent means that a token was never issued, or has been revoked.
var ErrUnknownAgent = errors.New("unknown or revoked token; make one with `usher agent add`")

// Agent is a holder of a token, as it was when looked up. Agents are shared: never change one.
type Agent struct {
	ID        string     `json:"id"` // random, and never used again
	Person    string     `json:"person"`
	Name      string     `json:"name"`
	TokenHash string     `json:"token_hash"`
	Created   time.Time  `json:"created"`
	Sites     []string   `json:"sites"`      // ids of sites and of captures, sorted
	OnlyHosts site.Hosts `json:"only_hosts"` // if not empty, it may browse nothing else
	Allow     site.Hosts `json:"allow"`      // local addresses that are open to it
	Fleet     bool       `json:"fleet"`

	// Unverified is set while the vault is locked. Sites, Allow and Fleet are then empty.
	Unverified bool `json:"-"`

	fleetHint bool
}

// hints are what a locked server knows of an agent. They can only narrow or list, never grant.
type hints struct {
	OnlyHosts site.Hosts `json:"only_hosts"`
	Fleet     bool       `json:"fleet"`
}

// Granted reports whether the agent's list names a site or a capture.
func (ag *Agent) Granted(id string) bool {
	_, found := slices.BinarySearch(ag.Sites, id)
	return found
}

// NewToken returns a token of 256 random bits, and the hash to store for it.
func NewToken(prefix string) (token, hash string) {
	token = prefix + strings.ToLower(rand.Text()+rand.Text())
	return token, HashToken(token)
}

// TokenIn returns the bearer's token from an Authorization header, or "".
func TokenIn(authorization string) string {
	if scheme, token, _ := strings.Cut(authorization, " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// HashToken needs no salt or stretching, because a token cannot be guessed.
func HashToken(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

// Authenticate returns the agent that holds a token, or [ErrUnknownAgent].
func (a *Access) Authenticate(token string) (agent *Agent, err error) {
	hash := HashToken(token)
	err = a.cached(func(s source) error {
		if agent, err = s.agentByHash(hash); err == nil && agent.Unverified {
			if first, _ := a.accepted.LoadOrStore(agent.ID, agent.TokenHash); first != agent.TokenHash {
				a.accepted.Store(agent.ID, "")
			}
		}
		return err
	})
	if err == nil && subtle.ConstantTimeCompare([]byte(agent.TokenHash), []byte(hash)) != 1 {
		return nil, ErrUnknownAgent
	}
	return agent, err
}

// Agent returns an agent as it is now, or [ErrUnknownAgent] if it has been revoked.
func (a *Access) Agent(id string) (agent *Agent, err error) {
	err = a.cached(func(s source) error {
		agent, err = s.agent(id)
		return err
	})
	return agent, err
}

func agentRow(person, id string) vault.Row {
	return vault.Row{Person: person, Kind: AgentChanged, Name: id}
}

// ReadAgent is [Access.Agent] without the cache, for use inside a write.
func (a *Access) ReadAgent(r store.Reader, id string) (*Agent, error) {
	agent, text := &Agent{ID: id, Unverified: true}, ""
	found, err := r.Row(`SELECT person, name, token_hash, hints FROM agents WHERE id = $1`, id).
		Scan(&agent.Person, &agent.Name, &agent.TokenHash, &text)
	if err != nil {
		return nil, err
	}
	var h hints
	if !found || json.Unmarshal([]byte(text), &h) != nil {
		return nil, ErrUnknownAgent
	}
	if a.Locked() {
		agent.OnlyHosts, agent.fleetHint = h.OnlyHosts, h.Fleet
		return agent, nil
	}
	agent, err = vault.Load[Agent](a.Vault, r, agentRow(agent.Person, id))
	if err != nil && !errors.Is(err, seal.ErrBroken) {
		return nil, err
	}
	// A connection that an edited row let in while the vault was locked must not gain the agent's grants now.
	if hash, ok := a.accepted.Load(id); agent == nil || ok && hash != agent.TokenHash {
		return nil, ErrUnknownAgent
	}
	return agent, nil
}

// Agents returns a person's agents in the order of their names.
func (a *Access) Agents(r store.Reader, person string) ([]*Agent, error) {
	agents, err := vault.LoadAll[Agent](a.Vault, r, person, AgentChanged, "")
	slices.SortFunc(agents, func(x, y *Agent) int { return strings.Compare(x.Name, y.Name) })
	return agents, err
}

// AgentID returns the id of a person's agent of that name, or "".
func AgentID(r store.Reader, person, name string) (id string, err error) {
	_, err = r.Row(`SELECT id FROM agents WHERE person = $1 AND name = $2`, person, name).Scan(&id)
	return id, err
}

// PutAgent stores a new or changed agent.
func (a *Access) PutAgent(tx *store.Tx, agent Agent) error {
	agent.Sites = slices.Compact(slices.Sorted(slices.Values(agent.Sites)))
	text, err := json.Marshal(hints{OnlyHosts: agent.OnlyHosts, Fleet: agent.Fleet})
	if err != nil {
		return err
	}
	if _, err := tx.Exec(`INSERT INTO agents (id, person, name, token_hash, hints) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (id) DO UPDATE SET hints = excluded.hints`, agent.ID, agent.Person, agent.Name, agent.TokenHash, string(text)); err != nil {
		return err
	}
	if err := a.Vault.Save(tx, agentRow(agent.Person, agent.ID), agent); err != nil {
		return err
	}
	return tx.Changed(Change{Person: agent.Person, Kind: AgentChanged, Name: agent.ID})
}

// RemoveAgent revokes an agent, and removes its sessions, browser state and approvals.
func RemoveAgent(tx *store.Tx, person, id string) error {
	if _, err := tx.Exec(`DELETE FROM agents WHERE person = $1 AND id = $2`, person, id); err != nil {
		return err
	}
	for _, kind := range []string{AgentChanged, ApprovalChanged, MustForget, kindState, vault.KindCode} {
		if err := vault.Clear(tx, person, kind, id); err != nil {
			return err
		}
	}
	if err := vault.DropAgent(tx, person, id); err != nil {
		return err
	}
	return tx.Changed(Change{Person: person, Kind: AgentChanged, Name: id})
}
