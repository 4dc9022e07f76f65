package vault

import (
	"database/sql"
	"encoding/json"
	"fmt"

	"usher/internal/store"
)

// Row is the place of a sealed record. Its ciphertext opens nowhere else.
type Row struct {
	Person, Kind, Name, Part string

	bond string // sealed in, but not stored: see Entry.Bond
}

func (r Row) place() []string { return []string{r.Person, r.Kind, r.Name, r.Part, r.bond} }

func (v *Vault) unseal(row Row, sealed []byte) ([]byte, error) {
	key, err := v.Key()
	if err != nil {
		return nil, err
	}
	plain, err := key.Open(sealed, row.place()...)
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w; remove it and add it again, or restore a backup", row.Kind, row.Name, err)
	}
	return plain, nil
}

// Get returns a record's bytes, or nil if there is none.
func (v *Vault) Get(r store.Reader, row Row) ([]byte, error) {
	if v.Locked() {
		return nil, ErrLocked
	}
	var sealed []byte
	found, err := r.Row(`SELECT sealed FROM records WHERE person = $1 AND kind = $2 AND name = $3 AND part = $4`,
		row.Person, row.Kind, row.Name, row.Part).Scan(&sealed)
	if !found {
		return nil, err
	}
	return v.unseal(row, sealed)
}

// Put replaces a record. No bytes removes it.
func (v *Vault) Put(tx *store.Tx, row Row, plain []byte) error {
	key, err := v.Key()
	if err != nil {
		return err
	}
	if len(plain) == 0 {
		_, err = tx.Exec(`DELETE FROM records WHERE person = $1 AND kind = $2 AND name = $3 AND part = $4`,
			row.Person, row.Kind, row.Name, row.Part)
		return err
	}
	_, err = tx.Exec(`INSERT INTO records (person, kind, name, part, sealed) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (person, kind, name, part) DO UPDATE SET sealed = excluded.sealed`,
		row.Person, row.Kind, row.Name, row.Part, key.Seal(plain, row.place()...))
	return err
}

// Clear removes every part of a record.
func Clear(tx *store.Tx, person, kind, name string) error {
	_, err := tx.Exec(`DELETE FROM records WHERE person = $1 AND kind = $2 AND name = $3`, person, kind, name)
	return err
}

// Load decodes a JSON record, or returns nil if there is none.
func Load[T any](v *Vault, r store.Reader, row Row) (*T, error) {
	plain, err := v.Get(r, row)
	if plain == nil {
		return nil, err
	}
	return decode[T](plain)
}

// LoadAll decodes a person's JSON records of one kind, in the order of their
// names. With a name, it decodes the parts of that record alone.
func LoadAll[T any](v *Vault, r store.Reader, person, kind, name string) (all []*T, err error) {
	err = v.each(r, person, kind, name, func(_ Row, plain []byte) error {
		one, err := decode[T](plain)
		all = append(all, one)
		return err
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

func (v *Vault) each(r store.Reader, person, kind, name string, f func(Row, []byte) error) error {
	if v.Locked() {
		return ErrLocked
	}
	query, args := `SELECT name, part, sealed FROM records WHERE person = $1 AND kind = $2`, []any{person, kind}
	if name != "" {
		query, args = query+` AND name = $3`, append(args, name)
	}
	return r.Rows(query+` ORDER BY name, part`, args, func(rows *sql.Rows) error {
		row, sealed := Row{Person: person, Kind: kind}, sql.RawBytes{}
		if err := rows.Scan(&row.Name, &row.Part, &sealed); err != nil {
			return err
		}
		plain, err := v.unseal(row, sealed)
		if err != nil {
			return err
		}
		return f(row, plain)
	})
}

func decode[T any](plain []byte) (*T, error) {
	defer clear(plain)
	value := new(T)
	if err := json.Unmarshal(plain, value); err != nil {
		return nil, err
	}
	return value, nil
}

// Save replaces a record with value as JSON.
func (v *Vault) Save(tx *store.Tx, row Row, value any) error {
	plain, err := json.Marshal(value)
	if err != nil {
		return err
	}
	defer clear(plain)
	return v.Put(tx, row, plain)
}

// Any reports whether any part of a record exists.
func Any(r store.Reader, row Row) (bool, error) {
	return r.Row(`SELECT 1 FROM records WHERE person = $1 AND kind = $2 AND name = $3 LIMIT 1`, row.Person, row.Kind, row.Name).Scan(new(int))
}

// Names returns the set of a person's records of some kinds, with no Part.
func Names(r store.Reader, person string, kinds ...string) (map[Row]bool, error) {
	names := map[Row]bool{}
	for _, kind := range kinds {
		err := r.Rows(`SELECT name FROM records WHERE person = $1 AND kind = $2`, []any{person, kind}, func(rows *sql.Rows) error {
			row := Row{Person: person, Kind: kind}
			err := rows.Scan(&row.Name)
			names[row] = true
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return names, nil
}

// Take removes a record, and reports whether this write was the one to do so.
func Take(tx *store.Tx, row Row) (bool, error) {
	n, err := tx.Exec(`DELETE FROM records WHERE person = $1 AND kind = $2 AND name = $3 AND part = $4`, row.Person, row.Kind, row.Name, row.Part)
	return n == 1, err
}
