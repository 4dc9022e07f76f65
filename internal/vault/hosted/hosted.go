// Package hosted is the backend whose secrets live on another machine: usher's
// own server, or any that has 1Claw's published routes.
//
// [Connect], keep a vault in memory up to date with [Backend.Policy], and put the
// backend under it. Each secret is asked for as it is about to be typed, with what
// the clean room saw there. Nothing is written to disk, and no command is ever run.
package hosted

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	api "usher/internal/hostedapi"
	"usher/internal/outcome"
	"usher/internal/secret"
	"usher/internal/site"
	"usher/internal/vault"
)

// Credential is read for each request, so that a mounted file can be replaced.
type Credential func() (secret.Value, error)

// Config is what a bridge needs. All but the last two are required.
type Config struct {
	URL     string
	AgentID string
	// Person is a person's token or a workload credential.
	Device, Person, Agent Credential

	// Unattended has the server refuse where it would ask a person.
	Unattended bool
	// Hints give user names and steps to the bindings of a server that has none. An id is a binding's id or label.
	Hints []site.Site
}

// Backend implements vault.Backend and vault.Approver.
type Backend struct {
	config   Config
	client   *Client
	extended bool // the server has usher's own routes

	opening sync.Mutex
	session api.Session

	mu    sync.Mutex
	sites map[string]known // by id
}

// known is what the server last said of a site.
type known struct {
	binding string
	account string
	slots   []string
}

// Connect opens a session, which proves the device's and the person's credentials.
func Connect(ctx context.Context, c Config) (*Backend, error) {
	client, err := NewClient(c.URL)
	if err != nil {
		return nil, err
	}
	if c.AgentID == "" || c.Device == nil || c.Person == nil || c.Agent == nil {
		return nil, errors.New("a hosted vault needs a device's, a person's and an agent's credential, and the agent's id")
	}
	if device, err := c.Device(); err != nil {
		return nil, err
	} else if !strings.HasPrefix(strings.TrimSpace(reveal(device)), api.DevicePrefix) {
		return nil, errors.New("the device's credential must start with bb_; get one with `usher pair`")
	}
	b := &Backend{config: c, client: client}
	session, err := b.currentSession(ctx, "")
	if err != nil {
		return nil, fmt.Errorf("cannot open a session with the vault: %w", err)
	}
	b.extended = slices.Contains(session.Extensions, api.Extension)
	return b, nil
}

// Capabilities are sign-ins alone, unless the server is usher's own.
func (b *Backend) Capabilities() vault.Capabilities {
	return vault.Capabilities{Signup: b.extended, Capture: b.extended, Approvals: b.extended, Witness: true}
}

// AgentToken returns the token that the agent holds.
func (b *Backend) AgentToken() (string, error) {
	token, err := b.config.Agent()
	return strings.TrimSpace(reveal(token)), err
}

// currentSession opens another if the one in hand is about to end, or is the one that the server has refused.
func (b *Backend) currentSession(ctx context.Context, refused string) (api.Session, error) {
	b.opening.Lock()
	defer b.opening.Unlock()
	if b.session.ID != refused && time.Until(b.session.ExpiresAt) > 2*requestLimit {
		return b.session, nil
	}
	var opened api.Session
	in := api.OpenSession{AgentID: b.config.AgentID, ClientID: "usher-" + rand.Text(), BridgeVersion: api.Version, ProtocolVersion: api.Version}
	if err := b.send(ctx, b.config.Person, api.Session{}, api.PathSessions, in, &opened); err != nil {
		return opened, err
	}
	if opened.ID == "" || opened.Token == "" {
		return opened, fmt.Errorf("%s does not answer as a hosted vault does; check the URL", b.client.URL)
	}
	b.session = opened
	return opened, nil
}

// send posts in, or with none gets.
func (b *Backend) send(ctx context.Context, as Credential, s api.Session, path string, in, out any) error {
	bearer, err := as()
	device, deviceErr := b.config.Device()
	if err = cmp.Or(err, deviceErr); err != nil {
		return err
	}
	with := headers{authorization: bearer, api.HeaderDevice: device}
	if s.Token != "" {
		with[api.HeaderSession] = secret.New([]byte(s.Token))
	}
	root := strings.Replace(api.AgentRoot, "{agent}", url.PathEscape(b.config.AgentID), 1)
	method := http.MethodPost
	if in == nil {
		method = http.MethodGet
	}
	return b.client.do(ctx, method, root+path, with, in, out)
}

// inSession calls f, and once more with a new session if the server says that the first has ended.
func (b *Backend) inSession(ctx context.Context, f func(api.Session) error) error {
	s, err := b.currentSession(ctx, "")
	if err != nil {
		return err
	}
	if err = f(s); !Refused(err) || reasonIn(err.Error()) != outcome.SessionExpired {
		return err
	}
	if s, err = b.currentSession(ctx, s.ID); err != nil {
		return err
	}
	return f(s)
}

func (b *Backend) call(ctx context.Context, as Credential, path string, in, out any) error {
	return b.inSession(ctx, func(s api.Session) error { return b.send(ctx, as, s, path, in, out) })
}

// expect returns the outcome of a decision that is not of the kind wanted.
func (b *Backend) expect(kind string, d api.Decision) error {
	switch {
	case d.Kind == kind:
		return nil
	case d.Kind == api.KindAwaiting && b.extended && site.ValidID(d.ApprovalID):
		o := outcome.Because(outcome.Policy)
		o.ApprovalID, o.PollAfterMs, o.URL = d.ApprovalID, d.PollAfterMs, b.client.URL+"/approvals"
		return o
	}
	return outcome.Because(reasonIn(d.Reason))
}

func (b *Backend) wireUse(use vault.Use) api.Use {
	return api.Use{Action: use.Action, ID: use.ID, Unattended: b.config.Unattended}
}

// Agree asks usher's own server about every use. Another has its say only when a secret is needed.
func (b *Backend) Agree(ctx context.Context, use vault.Use) error {
	if !b.extended {
		return nil
	}
	var d api.Decision
	if err := b.call(ctx, b.config.Agent, api.PathUses, b.wireUse(use), &d); err != nil {
		return asOutcome(err)
	}
	for id, slots := range d.Slots {
		b.editSlots(id, func([]string) []string { return slots })
	}
	return b.expect(api.KindAgreed, d)
}

// Await waits for the answer to an approval that Agree refused with.
func (b *Backend) Await(ctx context.Context, id string, wait time.Duration) (vault.Use, error) {
	if !b.extended {
		return vault.Use{}, outcome.Because(outcome.PolicyDenied)
	}
	for deadline := time.Now().Add(wait); ; {
		var d api.Decision
		left := time.Until(deadline)
		if err := b.call(ctx, b.config.Agent, api.PathApprovals, api.Await{ApprovalID: id, WaitMs: left.Milliseconds()}, &d); err != nil {
			return vault.Use{}, asOutcome(err)
		}
		if d.Kind != api.KindAwaiting || left <= api.LongestWait {
			use := cmp.Or(d.Use, &api.Use{})
			return vault.Use{Action: use.Action, ID: use.ID}, b.expect(api.KindAgreed, d)
		}
	}
}
