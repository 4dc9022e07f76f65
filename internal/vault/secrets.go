package vault

import (
	"database/sql"
	"errors"

	"usher/internal/secret"
	"usher/internal/store"
)

// Slots that usher fills itself. A name with a colon is one that no policy can write.
const (
	SlotPasskey = "passkey"
	SlotPending = "pending:password" // typed into a sign-up form, and not yet known to work
)

// CaptureSlot is where a capture's key is kept.
func CaptureSlot(id string) string { return "capture:" + id }

// ErrNoSecret means that a slot is empty.
var ErrNoSecret = errors.New("no such secret is stored")

func secretRow(e *Entry, slot string) Row {
	return Row{Person: e.Person, Kind: kindSecret, Name: e.Site.ID, Part: slot, bond: e.Bond}
}

func mailboxRow(person string) Row { return Row{Person: person, Kind: "mailbox"} }

// Secret returns what is sealed in a site's slot, or [ErrNoSecret].
func (v *Vault) Secret(r store.Reader, e *Entry, slot string) (secret.Value, error) {
	return v.getSecret(r, secretRow(e, slot))
}

// PutSecret seals a value into a site's slot. The zero value empties it.
func (v *Vault) PutSecret(tx *store.Tx, e *Entry, slot string, value secret.Value) error {
	return v.putSecret(tx, secretRow(e, slot), value)
}

// Slots lists a site's slots that hold a sealed value.
func Slots(r store.Reader, e *Entry) (slots []string, err error) {
	err = r.Rows(`SELECT part FROM records WHERE person = $1 AND kind = $2 AND name = $3 ORDER BY part`,
		[]any{e.Person, kindSecret, e.Site.ID}, func(rows *sql.Rows) error {
			slots = append(slots, "")
			return rows.Scan(&slots[len(slots)-1])
		})
	return slots, err
}

// Mailbox returns a person's mailbox settings, password included, or [ErrNoSecret].
func (v *Vault) Mailbox(r store.Reader, person string) (secret.Value, error) {
	return v.getSecret(r, mailboxRow(person))
}

// PutMailbox seals the settings as one value, so the password cannot be parted
// from its server. The zero value removes them.
func (v *Vault) PutMailbox(tx *store.Tx, person string, settings secret.Value) error {
	return v.putSecret(tx, mailboxRow(person), settings)
}

func (v *Vault) getSecret(r store.Reader, row Row) (secret.Value, error) {
	plain, err := v.Get(r, row)
	if plain == nil && err == nil {
		err = ErrNoSecret
	}
	return secret.New(plain), err
}

func (v *Vault) putSecret(tx *store.Tx, row Row, value secret.Value) (err error) {
	value.Use(func(plain []byte) { err = v.Put(tx, row, plain) })
	return err
}

func (v *Vault) rebond(tx *store.Tx, from, to *Entry) error {
	slots, err := Slots(tx, from)
	if err != nil {
		return err
	}
	for _, slot := range slots {
		value, err := v.Secret(tx, from, slot)
		if err != nil {
			return err
		}
		if err := v.PutSecret(tx, to, slot, value); err != nil {
			return err
		}
	}
	return nil
}

// KindCode is the kind of record that holds a one-time code on its way from a
// person to a paused run. Its name is the agent's id.
const KindCode = "code"

// Code returns the code that a person gave with an approval, or [ErrNoSecret].
func (v *Vault) Code(r store.Reader, person, agent, approval string) (secret.Value, error) {
	return v.getSecret(r, Row{Person: person, Kind: KindCode, Name: agent, Part: approval})
}

// PutCode seals such a code. The zero value removes it.
func (v *Vault) PutCode(tx *store.Tx, person, agent, approval string, code secret.Value) error {
	return v.putSecret(tx, Row{Person: person, Kind: KindCode, Name: agent, Part: approval}, code)
}
