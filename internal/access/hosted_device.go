package access

import (
	"crypto/subtle"
	"errors"
	"regexp"
	"slices"
	"time"
	"uuid"

	"usher/internal/hostedapi"
	"usher/internal/store"
	"usher/internal/vault"
)

// WorkloadPrefix starts a workload credential.
const WorkloadPrefix = "workload_"

// Kinds of record. Sessions and grants are named for their device, so that revoking it clears them.
const (
	kindDevice        = "device"
	kindWorkload      = "workload"
	kindBridgeSession = "bridge_session"
	kindFillGrant     = "fill_grant"
	kindFillPace      = "fill_pace"
)

// Errors for a bridge's credentials that were never issued, or no longer hold.
var (
	ErrUnknownDevice   = errors.New("this device is not paired, or has been revoked; run `usher pair`")
	ErrUnknownWorkload = errors.New("the workload credential is unknown, expired or revoked; make one with `usher workload add`")
	ErrUnknownSession  = errors.New("session_expired: the bridge's session has ended; open another")
)

// Device is a paired bridge. A revoked one is kept, and so is its label's pin.
type Device struct {
	ID       string    `json:"id"`
	Person   string    `json:"person"`
	Label    string    `json:"label"`
	Pin      string    `json:"pin"`
	Hash     string    `json:"hash"`
	Platform string    `json:"platform,omitzero"`
	Version  string    `json:"version,omitzero"`
	Created  time.Time `json:"created"`
	Seen     time.Time `json:"seen,omitzero"` // when it last opened a session or took a secret
	Revoked  time.Time `json:"revoked,omitzero"`
}

// Workload stands in for a person's token on one device, for one agent, and for nothing but fills.
type Workload struct {
	ID       string    `json:"id"`
	Person   string    `json:"person"`
	Name     string    `json:"name"`
	Hash     string    `json:"hash"`
	AgentID  string    `json:"agent_id"`
	Agent    string    `json:"agent"`
	DeviceID string    `json:"device_id"`
	Device   string    `json:"device"`
	Sites    []string  `json:"sites,omitempty"` // none means all that the agent is granted
	Expires  time.Time `json:"expires,omitzero"`
}

// locating reads a token that says where its record is: a prefix, the person, the record's id, and the random part.
var locating = regexp.MustCompile(`^([a-z]+_)([A-Za-z0-9]+)_([0-9a-f-]{36})_[a-z0-9]+$`)

func newLocatingToken(prefix, person, id string) (token, hash string) {
	return NewToken(prefix + person + "_" + id + "_")
}

func locate(prefix, token string) (person, id string) {
	if m := locating.FindStringSubmatch(token); m != nil && m[1] == prefix {
		return m[2], m[3]
	}
	return "", ""
}

func holds(token, hash string) bool {
	return subtle.ConstantTimeCompare([]byte(HashToken(token)), []byte(hash)) == 1
}

func (d *Device) row() vault.Row { return vault.Row{Person: d.Person, Kind: kindDevice, Name: d.ID} }

// liveDevice returns a device that has not been revoked, or [ErrUnknownDevice].
func (a *Access) liveDevice(r store.Reader, person, id string) (*Device, error) {
	d, err := vault.Load[Device](a.Vault, r, (&Device{Person: person, ID: id}).row())
	if err == nil && (d == nil || !d.Revoked.IsZero()) {
		return nil, ErrUnknownDevice
	}
	return d, err
}

// Devices returns a person's devices, oldest first.
func (a *Access) Devices(r store.Reader, person string) ([]*Device, error) {
	all, err := vault.LoadAll[Device](a.Vault, r, person, kindDevice, "")
	slices.SortFunc(all, func(x, y *Device) int { return x.Created.Compare(y.Created) })
	return all, err
}

// AddDevice completes and stores d, and returns its credential.
func (a *Access) AddDevice(tx *store.Tx, d *Device) (credential string, err error) {
	d.ID, d.Created = uuid.NewV4().String(), time.Now().UTC()
	credential, d.Hash = newLocatingToken(hostedapi.DevicePrefix, d.Person, d.ID)
	return credential, a.Vault.Save(tx, d.row(), d)
}

// RevokeDevice ends a device with its sessions and grants.
func (a *Access) RevokeDevice(tx *store.Tx, d *Device) error {
	d.Revoked = time.Now().UTC()
	return errors.Join(a.Vault.Save(tx, d.row(), d),
		vault.Clear(tx, d.Person, kindBridgeSession, d.ID), vault.Clear(tx, d.Person, kindFillGrant, d.ID),
		tx.Changed(Change{Person: d.Person, Kind: kindDevice}))
}

func (w *Workload) row() vault.Row {
	return vault.Row{Person: w.Person, Kind: kindWorkload, Name: w.ID}
}

func (a *Access) liveWorkload(r store.Reader, person, id string) (*Workload, error) {
	w, err := vault.Load[Workload](a.Vault, r, (&Workload{Person: person, ID: id}).row())
	if err == nil && (w == nil || !w.Expires.IsZero() && time.Now().After(w.Expires)) {
		return nil, ErrUnknownWorkload
	}
	return w, err
}

// AuthenticateWorkload returns the workload that a credential is for, or [ErrUnknownWorkload].
func (a *Access) AuthenticateWorkload(credential string) (*Workload, error) {
	person, id := locate(WorkloadPrefix, credential)
	w, err := a.liveWorkload(a.Vault.DB, person, id)
	if err == nil && !holds(credential, w.Hash) {
		return nil, ErrUnknownWorkload
	}
	return w, err
}

// Workloads returns a person's workload credentials.
func (a *Access) Workloads(r store.Reader, person string) ([]*Workload, error) {
	return vault.LoadAll[Workload](a.Vault, r, person, kindWorkload, "")
}

// AddWorkload completes and stores w, and returns its credential.
func (a *Access) AddWorkload(tx *store.Tx, w *Workload) (credential string, err error) {
	w.ID = uuid.NewV4().String()
	credential, w.Hash = newLocatingToken(WorkloadPrefix, w.Person, w.ID)
	return credential, a.Vault.Save(tx, w.row(), w)
}

// RemoveWorkload revokes a workload credential, and with it the sessions that it opened.
func (a *Access) RemoveWorkload(tx *store.Tx, w *Workload) error {
	return errors.Join(a.Vault.Put(tx, w.row(), nil), tx.Changed(Change{Person: w.Person, Kind: kindWorkload}))
}
