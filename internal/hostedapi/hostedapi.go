// Package hostedapi is the wire format between a hosted vault and a bridge: the
// routes and shapes that 1Claw publishes, and in extension.go usher's own.
//
// Package hosted serves it and package vault/hosted calls it. It checks nothing.
package hostedapi

import "time"

// Version is the protocol's, and the lowest that a bridge may have.
const Version = "0.1.0"

// The headers.
const (
	HeaderDevice      = "X-1claw-Bridge-Credential"
	HeaderSession     = "X-1claw-Bridge-Session"
	HeaderVersion     = "X-1claw-Bridge-Version"
	HeaderProtocol    = "X-1claw-Protocol-Version"
	HeaderConfirm     = "X-Auth-Confirm"
	HeaderBinding     = "X-1claw-Binding-Id"
	HeaderFingerprint = "X-1claw-Form-Fingerprint"
)

// The paths. Those after AgentRoot follow it.
const (
	PathToken    = "/v1/auth/token"
	PathStepUp   = "/v1/auth/reauth/complete"
	PathDevices  = "/v1/browser/devices"
	PathBindings = "/v1/browser/credentials"

	AgentRoot    = "/v1/agents/{agent}/browser"
	PathSessions = "/sessions"
	PathFills    = "/fills"
	PathConsume  = "/fills/consume"
)

// What a step-up token can be for.
const (
	PurposePair     = "browser.device.pair"
	PurposeBind     = "browser.credential.create"
	PurposeWorkload = "browser.workload.create"
)

// What tokens start with.
const (
	DevicePrefix  = "bb_"
	SessionPrefix = "bs_"
	StepUpPrefix  = "rat_"
)

// Problem is an error, as RFC 7807 has it.
type Problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"` // of a denial, it holds the reason

	RetryAfterMs int64 `json:"retry_after_ms,omitzero"`
}

func (p *Problem) Error() string { return p.Detail }

// Login asks for a person's token. Either Name or Email names them.
type Login struct {
	Name     string `json:"name,omitzero"`
	Email    string `json:"email,omitzero"`
	Password string `json:"password"`
}

// Token is a person's.
type Token struct {
	AccessToken string `json:"access_token"`
	TokenType   string `json:"token_type"`
	ExpiresIn   int64  `json:"expires_in"`
}

// StepUp asks for a single-use token for one purpose.
type StepUp struct {
	Method   string `json:"method"`
	Purpose  string `json:"purpose"`
	Password string `json:"password"`
}

// SteppedUp answers StepUp.
type SteppedUp struct {
	Token     string    `json:"reauth_token"`
	ExpiresAt time.Time `json:"expires_at"`
}

// Pairing asks for a device's credential.
type Pairing struct {
	Label         string `json:"label"`
	PublicKeyPin  string `json:"public_key_pin"`
	BridgeVersion string `json:"bridge_version,omitzero"`
	Platform      string `json:"platform,omitzero"`
}

// Paired answers Pairing. The credential is never shown again.
type Paired struct {
	DeviceID   string `json:"device_id"`
	Label      string `json:"label"`
	Credential string `json:"credential"`
}

// Device is a paired bridge. What is not known is null.
type Device struct {
	ID            string     `json:"id"`
	Label         string     `json:"label"`
	Platform      *string    `json:"platform"`
	BridgeVersion *string    `json:"bridge_version"`
	LastSeenAt    *time.Time `json:"last_seen_at"`
	RevokedAt     *time.Time `json:"revoked_at"`
	CreatedAt     time.Time  `json:"created_at"`
}

// Devices includes those that were revoked.
type Devices struct {
	Devices []Device `json:"devices"`
}

// Binding says where a secret may be typed. Label and Name are one thing, which clients spell both ways.
type Binding struct {
	ID           string       `json:"id,omitzero"`
	Label        string       `json:"label"`
	Name         string       `json:"name"`
	VaultID      string       `json:"vault_id"`
	SecretPath   string       `json:"secret_path"`
	LoginURL     string       `json:"login_url"`
	AllowedHosts []string     `json:"allowed_hosts"`
	SSOHosts     []string     `json:"sso_hosts"`
	Fingerprint  *Fingerprint `json:"form_fingerprint,omitzero"`
}

// Bindings are a person's.
type Bindings struct {
	Credentials []Binding `json:"credentials"`
}

// Fingerprint is the form that a binding expects.
type Fingerprint struct {
	PathPattern string   `json:"path_pattern,omitzero"`
	FieldNames  []string `json:"field_names,omitzero"`
}

// OpenSession asks for a bridge's session.
type OpenSession struct {
	AgentID         string `json:"agent_id"`
	ClientID        string `json:"client_id"`
	BridgeVersion   string `json:"bridge_version,omitzero"`
	ProtocolVersion string `json:"protocol_version,omitzero"`
}

// Session answers OpenSession.
type Session struct {
	ID        string    `json:"session_id"`
	Token     string    `json:"session_token"`
	ExpiresAt time.Time `json:"expires_at"`
	// Extensions holds Extension if the server has usher's own routes.
	Extensions []string `json:"extensions,omitzero"`
}

// Fill asks for a grant. Pointers and nil lists tell a missing value from an empty one.
type Fill struct {
	SessionID         string   `json:"session_id"`
	BindingID         string   `json:"binding_id"`
	TabOrigin         string   `json:"tab_origin"`
	FrameOrigin       string   `json:"frame_origin"`
	FormActionOrigin  string   `json:"form_action_origin"`
	FrameID           string   `json:"frame_id"`
	Generation        *int64   `json:"generation"`
	CurrentGeneration *int64   `json:"current_generation"`
	FormPath          *string  `json:"form_path"`
	FieldNames        []string `json:"field_names"`
	RedirectChain     []string `json:"redirect_chain"`

	// Use and Slot are usher's own. Without them, a fill is for a sign-in's password.
	Use  *Use   `json:"usher_use,omitzero"`
	Slot string `json:"usher_slot,omitzero"`
}

// The kinds of Decision.
const (
	KindGrant    = "grant"
	KindAwaiting = "awaiting_approval"
	KindAgreed   = "agreed" // usher's own
)

// Decision answers Fill, and usher's own Use.
type Decision struct {
	Kind        string    `json:"kind"`
	GrantID     string    `json:"grant_id,omitzero"`
	BindingID   string    `json:"binding_id,omitzero"`
	LoginURL    string    `json:"login_url,omitzero"`
	ExpiresAt   time.Time `json:"expires_at,omitzero"`
	Reason      string    `json:"reason,omitzero"`
	ApprovalID  string    `json:"approval_id,omitzero"`
	PollAfterMs int64     `json:"poll_after_ms,omitzero"`

	Use   *Use                `json:"usher_use,omitzero"`   // that an approval was for
	Slots map[string][]string `json:"usher_slots,omitzero"` // that are filled, by site
}

// Consume trades a grant for the secret's bytes.
type Consume struct {
	SessionID  string `json:"session_id"`
	GrantID    string `json:"grant_id"`
	Generation *int64 `json:"generation"`
}
