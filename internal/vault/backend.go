package vault

import (
	"context"
	"errors"
	"time"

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

	// Secret reads a slot of use.Entry at the moment of use, or fails with
	// ErrNoSecret or, if it must be told the place and was not, ErrUnseen.
	Secret(ctx context.Context, use Use, slot string) (secret.Value, error)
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
	// Approvals is set if a call can wait for a person.
	Approvals bool
	// Witness is set if the backend judges the place each time a secret is typed.
	// It keeps TOTP seeds to itself: reading that slot gives a code.
	Witness bool
}

// Approver is a backend whose own people answer the approvals that Agree refuses with.
type Approver interface {
	// Await waits up to wait. With no error, the use may be asked for again.
	Await(ctx context.Context, id string, wait time.Duration) (Use, error)
}

// ErrUnseen means that a backend gives a secret only for a place that has been observed.
var ErrUnseen = errors.New("the secret is given only where it is about to be typed")

// Use is what a backend is asked to agree to.
type Use struct {
	Agent  string // its id; empty for the person
	Action string
	ID     string // of the site or capture that was asked for, which may not be Entry's
	Entry  *Entry
	Seen   *Sighting // nil unless a secret is about to be typed
}

// Sighting is what the clean room saw at the place where a secret is to be typed.
type Sighting struct {
	TabOrigin, FrameOrigin string
	// ActionOrigin is where the form is sent. Fields with no form belong to their frame.
	ActionOrigin string
	FrameID      string
	FormPath     string   // of the page that shows the form
	FieldNames   []string // of the form's visible fields
	Redirects    []string // the host of each document on the way, in order
	// Generation rises whenever the frame, or one around it, starts to navigate.
	Generation int64
	// Current returns the generation now.
	Current func() int64
}
