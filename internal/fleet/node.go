package fleet

import (
	"crypto/rand"
	"crypto/subtle"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"usher/internal/access"
	"usher/internal/seal"
	"usher/internal/store"
	"usher/internal/vault"
)

// NodeChanged is the kind of access.Change whose name is a node's id.
const NodeChanged = "node"

const tokenPrefix = "nt_"

var (
	validName = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN._@-]*$`)
	// suffixed splits the name that one of a node's profiles joins under.
	suffixed = regexp.MustCompile(`^(.+)-[0-9A-Za-z]{1,16}$`)
)

// Node is an enrolled browser, or several profiles that share its token.
type Node struct {
	ID        string    `json:"id"` // random, and never used again
	Person    string    `json:"person"`
	Name      string    `json:"name"`
	TokenHash string    `json:"token_hash"`
	Created   time.Time `json:"created"`
}

// Enrolment is what a person is shown of a node.
type Enrolment struct {
	Name    string    `json:"name"`
	Created time.Time `json:"created"`
	Joined  time.Time `json:"last_joined,omitzero"`
}

func nodeRow(person, id string) vault.Row {
	return vault.Row{Person: person, Kind: NodeChanged, Name: id}
}

// AddNode enrols a node and returns its token, which is not kept.
func AddNode(v *vault.Vault, tx *store.Tx, person, name string) (token string, err error) {
	if !validName.MatchString(name) || utf8.RuneCountInString(name) > 64 || name == everyone || name == controller {
		return "", fmt.Errorf("a node cannot be named %q; use up to 64 letters, digits, dots, dashes, _ or @, and not %q", name, everyone)
	}
	node := Node{ID: rand.Text(), Person: person, Name: name, Created: time.Now().UTC().Truncate(time.Second)}
	token, node.TokenHash = access.NewToken(tokenPrefix)
	added, err := tx.Exec(`INSERT INTO nodes (id, person, name, token_hash, joined) VALUES ($1, $2, $3, $4, 0)
		ON CONFLICT (person, name) DO NOTHING`, node.ID, person, name, node.TokenHash)
	if err != nil {
		return "", err
	}
	if added == 0 {
		return "", fmt.Errorf("there is a node named %s already; for a new token, first run `usher node rm %s`", name, name)
	}
	if err := v.Save(tx, nodeRow(person, node.ID), node); err != nil {
		return "", err
	}
	return token, tx.Changed(store.Change{Person: person, Kind: NodeChanged, Name: node.ID})
}

// RemoveNode revokes a node. A running fleet then cuts its connections and fails its tasks.
func RemoveNode(tx *store.Tx, person, name string) error {
	var id string
	found, err := tx.Row(`DELETE FROM nodes WHERE person = $1 AND name = $2 RETURNING id`, person, name).Scan(&id)
	if err != nil {
		return err
	}
	if !found {
		return fmt.Errorf("there is no node named %q; `usher node list` shows them", name)
	}
	if err := vault.Clear(tx, person, NodeChanged, id); err != nil {
		return err
	}
	return tx.Changed(store.Change{Person: person, Kind: NodeChanged, Name: id})
}

// Enrolments returns a person's nodes in the order of their names.
func Enrolments(v *vault.Vault, person string) ([]Enrolment, error) {
	joined := map[string]int64{}
	var ids []string
	err := v.DB.Rows(`SELECT id, joined FROM nodes WHERE person = $1 ORDER BY name`, []any{person}, func(rows *sql.Rows) error {
		id, at := "", int64(0)
		err := rows.Scan(&id, &at)
		ids, joined[id] = append(ids, id), at
		return err
	})
	if err != nil {
		return nil, err
	}
	all := []Enrolment{}
	for _, id := range ids {
		node, err := vault.Load[Node](v, v.DB, nodeRow(person, id))
		if err != nil {
			return nil, err
		}
		if node == nil {
			continue
		}
		e := Enrolment{Name: node.Name, Created: node.Created}
		if joined[id] > 0 {
			e.Joined = time.UnixMilli(joined[id]).UTC()
		}
		all = append(all, e)
	}
	return all, nil
}

// findNode returns the node whose row a condition finds, or nil. A row with no intact record is no node.
func (f *Fleet) findNode(r store.Reader, where string, args ...any) (*Node, error) {
	var person, id string
	if found, err := r.Row(`SELECT person, id FROM nodes WHERE `+where, args...).Scan(&person, &id); !found {
		return nil, err
	}
	node, err := vault.Load[Node](f.access.Vault, r, nodeRow(person, id))
	if errors.Is(err, seal.ErrBroken) {
		return nil, nil
	}
	return node, err
}

// nodeFor returns the node that a name belongs to, or nil: the one of that name, or else of that name without its suffix.
func (f *Fleet) nodeFor(r store.Reader, person, name string) (*Node, error) {
	names := []string{name}
	if parts := suffixed.FindStringSubmatch(name); parts != nil {
		names = append(names, parts[1])
	}
	for _, name := range names {
		if node, err := f.findNode(r, `person = $1 AND name = $2`, person, name); err != nil || node != nil && node.Name == name {
			return node, err
		}
	}
	return nil, nil
}

// Caller is the holder of a token: a master or a node, never both.
type Caller struct {
	Person string
	Master *access.Agent
	Node   *Node
}

var (
	errUnauthorized = Refuse(Unauthorized, "unknown or revoked token; make one with `usher agent add NAME --fleet` or `usher node add NAME`")
	errNotMaster    = Refuse(Forbidden, "only a master may do this; make one with `usher agent add NAME --fleet`")
)

// Authenticate returns who holds a token. While the vault is locked, a known token gets vault.ErrLocked.
func (f *Fleet) Authenticate(token string) (Caller, error) {
	if !strings.HasPrefix(token, tokenPrefix) {
		return asMaster(f.access.Authenticate(token))
	}
	hash := access.HashToken(token)
	node, err := f.findNode(f.db, `token_hash = $1`, hash)
	if err != nil {
		return Caller{}, err
	}
	if node == nil || subtle.ConstantTimeCompare([]byte(node.TokenHash), []byte(hash)) != 1 {
		return Caller{}, errUnauthorized
	}
	return Caller{Person: node.Person, Node: node}, nil
}

// Master returns an agent as a caller, if it is a master now.
func (f *Fleet) Master(agentID string) (Caller, error) { return asMaster(f.access.Agent(agentID)) }

func asMaster(agent *access.Agent, err error) (Caller, error) {
	switch {
	case errors.Is(err, access.ErrUnknownAgent):
		return Caller{}, errUnauthorized
	case err != nil:
		return Caller{}, err
	case agent.Unverified:
		return Caller{}, vault.ErrLocked
	case !agent.Fleet:
		return Caller{}, errNotMaster
	}
	return Caller{Person: agent.Person, Master: agent}, nil
}

// authorize decides and audits something that only a master may do.
func (c *change) authorize(caller Caller, detail string) error {
	if caller.Master == nil {
		return errNotMaster
	}
	return c.fleet.access.AuthorizeWrite(c.Tx, access.Request{Agent: caller.Master, Action: access.Fleet, Detail: detail})
}
