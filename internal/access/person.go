package access

import (
	"database/sql"
	"errors"
	"time"

	"usher/internal/site"
	"usher/internal/store"
	"usher/internal/vault"
)

// PersonChanged is the kind of Change for a person who was added, changed or removed. Its Name is empty.
const PersonChanged = "person"

// ErrUnknownPerson means that there is no such person, or that their token is not, or no longer, valid.
var ErrUnknownPerson = errors.New("not signed in, or the sign-in has ended; sign in again")

// Person owns sites, agents and nodes. People are shared: never change one.
type Person struct {
	ID      string    `json:"id"` // random, and never used again
	Name    string    `json:"name"`
	Admin   bool      `json:"admin"`
	Created time.Time `json:"created,omitzero"`
	// Password is a hash, and empty if they have none.
	Password []byte `json:"password,omitempty"`
	// Subject is who they are to the server's OpenID provider, if anyone.
	Subject string `json:"subject,omitempty"`
	// Allow are the local addresses that an admin has opened to them. An admin needs none.
	Allow site.Hosts `json:"allow,omitempty"`
}

func personRow(id string) vault.Row { return vault.Row{Person: id, Kind: PersonChanged} }

// Person returns a person as they are now, or [ErrUnknownPerson]. It needs the vault unlocked.
func (a *Access) Person(id string) (p *Person, err error) {
	err = a.cached(func(s source) error {
		p, err = s.person(id)
		return err
	})
	return p, err
}

func (s source) person(id string) (*Person, error) {
	if p := s.people[id]; p != nil {
		return p, nil
	}
	p, err := s.access.ReadPerson(s.reader, id)
	if err == nil {
		s.people[id] = p
	}
	return p, err
}

// ReadPerson is [Access.Person] without the cache, for use inside a write.
func (a *Access) ReadPerson(r store.Reader, id string) (*Person, error) {
	p, err := vault.Load[Person](a.Vault, r, personRow(id))
	switch {
	case p != nil || err != nil:
		return p, err
	case id == a.Vault.Person(): // whoever made the vault has no record until they need one
		return &Person{ID: id, Name: "owner", Admin: true}, nil
	}
	return nil, ErrUnknownPerson
}

// PersonNamed returns the person of that name, or [ErrUnknownPerson].
func (a *Access) PersonNamed(r store.Reader, name string) (*Person, error) {
	var id string
	if _, err := r.Row(`SELECT id FROM people WHERE name = $1`, name).Scan(&id); err != nil {
		return nil, err
	}
	p, err := a.ReadPerson(r, id)
	if err == nil && p.Name != name { // the name column is not sealed
		return nil, ErrUnknownPerson
	}
	return p, err
}

// PersonIDs returns everyone's id, in the order of their names.
func PersonIDs(r store.Reader) (ids []string, err error) {
	err = r.Rows(`SELECT id FROM people ORDER BY name`, nil, func(rows *sql.Rows) error {
		ids = append(ids, "")
		return rows.Scan(&ids[len(ids)-1])
	})
	return ids, err
}

// People returns everyone, in the order of their names.
func (a *Access) People(r store.Reader) (people []*Person, err error) {
	ids, err := PersonIDs(r)
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		if p, err := a.ReadPerson(r, id); err == nil {
			people = append(people, p)
		} else if !errors.Is(err, ErrUnknownPerson) {
			return nil, err
		}
	}
	return people, nil
}

// PutPerson stores a new or changed person.
func (a *Access) PutPerson(tx *store.Tx, p Person) error {
	if _, err := tx.Exec(`INSERT INTO people (id, name) VALUES ($1, $2) ON CONFLICT (id) DO NOTHING`, p.ID, p.Name); err != nil {
		return err
	}
	if err := a.Vault.Save(tx, personRow(p.ID), p); err != nil {
		return err
	}
	return tx.Changed(Change{Person: p.ID, Kind: PersonChanged})
}

// RemovePerson removes a person with all that they own, except their audit log.
// Remove their agents and nodes first, so that watchers hear of each.
func RemovePerson(tx *store.Tx, id string) error {
	for _, table := range []string{"node_lines", "tasks", "work_keys", "nodes", "agents", "records"} {
		if _, err := tx.Exec(`DELETE FROM `+table+` WHERE person = $1`, id); err != nil {
			return err
		}
	}
	if _, err := tx.Exec(`DELETE FROM people WHERE id = $1`, id); err != nil {
		return err
	}
	return tx.Changed(Change{Person: id, Kind: PersonChanged})
}
