package vault

import (
	"context"

	"usher/internal/secret"
	"usher/internal/store"
)

// Backend decides where secrets live, who else must agree, where audit goes and
// what can be done at all. It is asked only after usher's own checks have
// passed, so it can refuse but never widen. Package vaulttest checks one.
type Backend interface {
	Capabilities() Capabilities

	// Agree is asked about every use that usher would allow. It refuses with an outcome.
	Agree(ctx context.Context, use Use) error

	// Secret reads a slot at the moment of use, or fails with ErrNoSecret.
	Secret(ctx context.Context, e *Entry, slot string) (secret.Value, error)
	// Slots lists, in order, the slots that are not empty, without reading them.
	Slots(r store.Reader, e *Entry) ([]string, error)
	// PutSecret fills a slot as part of tx. The zero value empties it.
	PutSecret(tx *store.Tx, e *Entry, slot string, value secret.Value) error

	// Audit records an event as part of tx. If it fails, so does the action.
	Audit(tx *store.Tx, event store.Event) error
}

// Capabilities are what a backend can do besides signing in.
type Capabilities struct {
	Signup  bool
	Capture bool
}

// Use is what a backend is asked to agree to.
type Use struct {
	Agent  string // its id; empty for the person
	Action string
	Entry  *Entry
}
