package hostedapi

import (
	"encoding/json"
	"time"
)

// Extension names the routes in this file, which only usher's own server has.
const Extension = "usher/1"

// The paths. All but the first follow AgentRoot.
const (
	PathWorkloads = "/v1/browser/workloads"

	PathPolicy    = "/usher/policy"
	PathUses      = "/usher/uses"
	PathApprovals = "/usher/approvals"
	PathKeys      = "/usher/keys"
	PathSecrets   = "/usher/secrets"
)

// LongestWait is how long a server holds a request that waits for something.
const LongestWait = 25 * time.Second

// Workload is a credential that stands in for a person's token, on one device and for one agent.
type Workload struct {
	Name       string    `json:"name"`
	Agent      string    `json:"agent"`
	Device     string    `json:"device"`
	Sites      []string  `json:"sites,omitzero"` // none means all that the agent is granted
	ExpiresAt  time.Time `json:"expires_at,omitzero"`
	Credential string    `json:"credential,omitzero"` // only when it is made
}

// Workloads are a person's.
type Workloads struct {
	Workloads []Workload `json:"workloads"`
}

// QueryUnless makes a request for the Policy wait for another version than the one it gives.
const QueryUnless = "unless"

// Policy is all that a bridge needs to know to serve its agent. It holds no secret.
type Policy struct {
	Version   string      `json:"version"`
	Agent     string      `json:"agent"`
	Grants    []string    `json:"grants"`
	OnlyHosts []string    `json:"only_hosts"`
	Allow     []string    `json:"allow"`
	Sites     []BoundSite `json:"sites"`
}

// BoundSite is a site that has a binding, or is the provider of one that has.
type BoundSite struct {
	Site      json.RawMessage `json:"site"`
	BindingID string          `json:"binding_id,omitzero"`
	Slots     []string        `json:"slots"`
	// Epoch changes, or Unapproved becomes true, when a bridge must forget the site's session.
	Epoch      string `json:"epoch"`
	Unapproved bool   `json:"unapproved,omitzero"`
}

// Use is what an agent wants to do with a site or a capture.
type Use struct {
	Action     string `json:"action"`
	ID         string `json:"id"`
	Unattended bool   `json:"unattended,omitzero"` // refuse where a person would be asked
}

// Await waits for a person's answer.
type Await struct {
	ApprovalID string `json:"approval_id"`
	WaitMs     int64  `json:"wait_ms"`
}

// NewSecret stores what a sign-up or a capture made. It cannot replace a secret.
type NewSecret struct {
	Site  string `json:"site"`
	Slot  string `json:"slot"`
	Value []byte `json:"value,omitzero"`
}
