// Package cleanroom signs in, signs up and captures keys, in a Chromium of its
// own that no agent can reach. It is the only place where a secret is typed.
//
// Make one Room and give it Jobs. Each runs in a context that is used once, as
// one loop: look at the page, decide, act, wait for the page to answer. Whether
// a job may run, what it costs and where its result goes are the caller's affair.
package cleanroom

import (
	"context"
	"fmt"
	"time"

	"usher/internal/outcome"
	"usher/internal/page"
	"usher/internal/probe"
	"usher/internal/secret"
	"usher/internal/site"
	"usher/internal/vault"
)

// Keys gives a run its secrets, each at the moment of use. A secret that the
// owner has not set is zero. An error ends the run with that error.
type Keys interface {
	Secret(ctx context.Context, slot string, seen *vault.Sighting) (secret.Value, error)
	// TOTP returns a code that is neither used nor about to expire.
	TOTP(ctx context.Context, seen *vault.Sighting) (secret.Value, error)
	// MailCode and MailLink wait for a message that the site sent after since.
	MailCode(ctx context.Context, since time.Time) (secret.Value, error)
	MailLink(ctx context.Context, since time.Time) (secret.Value, error)
	// Passkey returns what StorePasskey was last given.
	Passkey(ctx context.Context) (secret.Value, error)
	StorePasskey(passkey secret.Value) error
	// Submitted is told when a secret may be about to reach the site, or may have.
	Submitted()
}

// Job is what one run needs.
type Job struct {
	Site *site.Site
	// Account is the site whose user name and secrets are typed, and only where it
	// allows: Site itself, or the provider that Site names with via.
	Account *site.Site
	Keys    Keys
	// Remembered is what earlier runs left for this one, such as a provider's session.
	Remembered page.State
	// Start, if it is set, is a page on which Remembered may prove to be signed in still.
	Start string
	// TOTP is set if Keys has a seed, so that a site's offer of that method is taken.
	TOTP bool
	// Pinned holds the forms that pin_form expects. Empty pins nothing.
	Pinned Fingerprints
	// Pause is told that a person is needed; the run then watches the page until they
	// have acted. It must not wait. If it is nil, or fails, the run ends there.
	Pause func(outcome.Reason, *Takeover) error
	// Explain is for the owner: the run looks on past a host that is not listed, to
	// name them all, and ends with a screenshot.
	Explain bool
}

// Session is a sign-in that has been proved.
type Session struct {
	Hosts   site.Hosts  `json:"hosts"` // whose state this is
	State   page.State  `json:"state"`
	Landing string      `json:"landing"` // without query or fragment
	Probe   probe.Probe `json:"probe"`
	// Identity is the browser's, for plain requests to repeat.
	probe.Identity
	// Rotates is set if using the session changed its tokens, so that two copies would end each other.
	Rotates bool `json:"rotates,omitzero"`
}

// Report is what a run did, whether or not it succeeded.
type Report struct {
	Session *Session // nil unless it signed in
	// Provider is the identity provider's state. It is for the next clean room, never for an agent.
	Provider page.State
	Forms    Fingerprints
	// Wrote is set if a capture's steps may have made a key.
	Wrote bool
	// Met lists the origins that the run came to and the site does not name.
	Met        []string
	Trace      []Step
	Screenshot []byte // a PNG with secrets masked, if the job asked to Explain
}

// Step is one line of a trace, for the owner. It holds no secret and no query.
type Step struct {
	Millis int64  `json:"ms"` // since the run began
	Text   string `json:"text"`
}

// Stop is why a run ended without success. It unwraps to the outcome for the
// agent; Why is for the owner alone.
type Stop struct {
	Reason outcome.Reason
	Why    string
}

func (s *Stop) Error() string { return s.Why }

func (s *Stop) Unwrap() error { return outcome.Because(s.Reason) }

func stop(reason outcome.Reason, format string, args ...any) error {
	return &Stop{reason, fmt.Sprintf(format, args...)}
}
