package access

import (
	"context"
	"errors"
	"slices"
	"time"
	"uuid"

	"usher/internal/hostedapi"
	"usher/internal/outcome"
	"usher/internal/store"
	"usher/internal/vault"
)

// BridgeSessionLife is how long a bridge's session lasts.
const BridgeSessionLife = 8 * time.Hour

// mostBridgeSessions is how many a device can hold. One more ends the oldest.
const mostBridgeSessions = 100

// ErrNotYours means that a bridge's credentials are each valid, but do not belong together.
var ErrNotYours = errors.New("policy_denied: the device, the token, the agent and the session do not belong together")

// Bearer is who a bridge speaks as. Agent is set for an agent, Workload for a workload, and neither for the person.
type Bearer struct {
	Person   string
	Agent    *Agent
	Workload *Workload
}

// Bridge is a paired device acting for one agent, in one request.
type Bridge struct {
	access  *Access
	bearer  Bearer
	device  *Device
	agent   *Agent
	session *bridgeSession
	// scopes are the workloads that limit it: the bearer's, and the one that opened the session.
	scopes []*Workload
}

type bridgeSession struct {
	ID       string    `json:"id"`
	Hash     string    `json:"hash"`
	AgentID  string    `json:"agent_id"`
	Workload string    `json:"workload,omitzero"`
	Expires  time.Time `json:"expires"`
}

// Bridge checks that a device, a bearer and an agent, named by its id or name, belong together.
func (a *Access) Bridge(bearer Bearer, credential, agent string) (_ *Bridge, err error) {
	b := &Bridge{access: a, bearer: bearer}
	person, id := locate(hostedapi.DevicePrefix, credential)
	if b.device, err = a.liveDevice(a.Vault.DB, person, id); err != nil {
		return nil, err
	}
	if !holds(credential, b.device.Hash) {
		return nil, ErrUnknownDevice
	}
	if id, err = AgentID(a.Vault.DB, person, agent); err != nil {
		return nil, err
	} else if id == "" {
		id = agent
	}
	if b.agent, err = a.Agent(id); errors.Is(err, ErrUnknownAgent) {
		return nil, ErrNotYours
	} else if err != nil {
		return nil, err
	}
	w := bearer.Workload
	if bearer.Person != person || b.agent.Person != person || agent != b.agent.ID && agent != b.agent.Name ||
		bearer.Agent != nil && bearer.Agent.ID != id || w != nil && (w.AgentID != id || w.DeviceID != b.device.ID) {
		return nil, ErrNotYours
	}
	if w != nil {
		b.scopes = append(b.scopes, w)
	}
	return b, nil
}

func (b *Bridge) row(kind, id string) vault.Row {
	return vault.Row{Person: b.device.Person, Kind: kind, Name: b.device.ID, Part: id}
}

func (b *Bridge) event(action, siteID, detail string, result error) store.Event {
	o := outcome.Outcome{Status: outcome.OK}
	if result != nil {
		o = outcome.Of(result, outcome.PolicyDenied)
	}
	return Request{Agent: b.agent, Action: Action(action), ID: siteID, Detail: detail + "on " + b.device.Label}.event(o)
}

// touch notes that the device was seen, and fails if it has been revoked since the request began.
func (b *Bridge) touch(tx *store.Tx) error {
	d, err := b.access.liveDevice(tx, b.device.Person, b.device.ID)
	if err != nil {
		return err
	}
	d.Seen = time.Now().UTC()
	return b.access.Vault.Save(tx, d.row(), d)
}

// Open starts a session. An agent cannot.
func (b *Bridge) Open(ctx context.Context) (hostedapi.Session, error) {
	if b.bearer.Agent != nil {
		return hostedapi.Session{}, ErrUnknownPerson
	}
	a := b.access
	s := bridgeSession{ID: uuid.NewV4().String(), AgentID: b.agent.ID, Expires: time.Now().Add(BridgeSessionLife).UTC()}
	if w := b.bearer.Workload; w != nil {
		s.Workload = w.ID
	}
	opened := hostedapi.Session{ID: s.ID, ExpiresAt: s.Expires, Extensions: []string{hostedapi.Extension}}
	opened.Token, s.Hash = newLocatingToken(hostedapi.SessionPrefix, b.device.Person, s.ID)
	return opened, a.Audited(ctx, func(tx *store.Tx) error {
		held, err := vault.LoadAll[bridgeSession](a.Vault, tx, b.device.Person, kindBridgeSession, b.device.ID)
		slices.SortFunc(held, func(x, y *bridgeSession) int { return y.Expires.Compare(x.Expires) })
		for i, old := range held {
			if i >= mostBridgeSessions-1 || time.Now().After(old.Expires) {
				err = errors.Join(err, a.Vault.Put(tx, b.row(kindBridgeSession, old.ID), nil))
			}
		}
		return errors.Join(err, b.touch(tx), a.Vault.Save(tx, b.row(kindBridgeSession, s.ID), s),
			a.Backend.Audit(tx, b.event("bridge_session", "", "", nil)))
	})
}

// Resume checks a session's token. Every other method needs it first.
func (b *Bridge) Resume(token string) error {
	a := b.access
	_, id := locate(hostedapi.SessionPrefix, token)
	s, err := vault.Load[bridgeSession](a.Vault, a.Vault.DB, b.row(kindBridgeSession, id))
	switch {
	case err != nil:
		return err
	case s == nil || !holds(token, s.Hash) || time.Now().After(s.Expires):
		return ErrUnknownSession
	case s.AgentID != b.agent.ID:
		return ErrNotYours
	}
	if s.Workload != "" {
		w, err := a.liveWorkload(a.Vault.DB, b.device.Person, s.Workload)
		if errors.Is(err, ErrUnknownWorkload) {
			return ErrUnknownSession
		} else if err != nil {
			return err
		}
		b.scopes = append(b.scopes, w)
	}
	b.session = s
	return nil
}

// binding returns a site's binding, or nil if it has none or the bridge's workload leaves it out.
func (b *Bridge) binding(siteID string) (*vault.Binding, error) {
	if slices.ContainsFunc(b.scopes, func(w *Workload) bool { return len(w.Sites) > 0 && !slices.Contains(w.Sites, siteID) }) {
		return nil, nil
	}
	return b.access.Vault.Binding(b.access.Vault.DB, b.device.Person, siteID)
}

// authorize is [Access.Authorize] for the bridge's agent, on a site that has a binding.
func (b *Bridge) authorize(ctx context.Context, use hostedapi.Use) (*Permit, *vault.Binding, error) {
	a := b.access
	req := Request{Agent: b.agent, Action: Action(use.Action), ID: use.ID, Detail: "on " + b.device.Label}
	if rule := rules[req.Action]; !rule.site && !rule.capture {
		return nil, nil, errDenied
	}
	// Looking first keeps a question about an unbound site out of the person's queue.
	p, err := a.foresee(req)
	var bound *vault.Binding
	if err == nil || errors.Is(err, errUnapproved) && !use.Unattended {
		if bound, err = b.binding(p.Site.ID); bound == nil && err == nil {
			err = ErrNoBinding
		}
	} else if errors.Is(err, errUnapproved) {
		err = errDenied
	} else if errors.Is(err, errDenied) {
		err = ErrNoBinding
	}
	if err != nil {
		a.Note(req.event(outcome.Because(outcome.PolicyDenied)))
		return nil, nil, err
	}
	p, err = a.Authorize(ctx, req)
	return p, bound, err
}

func (a *Access) foresee(req Request) (p *Permit, err error) {
	err = a.cached(func(s source) error {
		p, err = s.decide(req)
		return err
	})
	return p, err
}
