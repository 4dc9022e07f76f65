// Package outcome is the closed set of answers that a credential tool gives an
// agent. An Outcome is also an error, so the layer that knows the cause can
// return it and every layer above passes it on. It has no room for free text:
// nothing from a page or from another error can reach an agent through it.
package outcome

import (
	"context"
	"errors"
	"time"
)

// Status says who must act next.
type Status string

// The statuses. The first four are successes and carry no reason.
const (
	Filled           Status = "filled"
	Registered       Status = "registered"
	Captured         Status = "captured"
	OK               Status = "ok"
	AwaitingApproval Status = "awaiting_approval" // the person, now
	Denied           Status = "denied"            // the owner, on the policy
	Rejected         Status = "rejected"          // the owner, on the account
	Error            Status = "error"             // the agent may retry
)

// Reason says why a call did not succeed. Each belongs to one Status.
type Reason string

// The reasons.
const (
	Policy           Reason = "policy"
	VaultLocked      Reason = "vault_locked"
	CodeNeeded       Reason = "code_needed"
	Captcha          Reason = "captcha"
	DeviceApproval   Reason = "device_approval"
	UnrecognisedPage Reason = "unrecognised_page"

	PolicyDenied            Reason = "policy_denied"
	OriginNotAllowed        Reason = "origin_not_allowed"
	FrameOriginMismatch     Reason = "frame_origin_mismatch"
	FormActionNotAllowed    Reason = "form_action_not_allowed"
	RedirectChainNotAllowed Reason = "redirect_chain_not_allowed"
	FormFingerprintDrift    Reason = "form_fingerprint_drift"
	GenerationStale         Reason = "generation_stale"
	SessionExpired          Reason = "session_expired"
	VelocityExceeded        Reason = "velocity_exceeded"
	Cooldown                Reason = "cooldown"

	WrongCredentials     Reason = "wrong_credentials"
	AccountLocked        Reason = "account_locked"
	SiteRejectedPassword Reason = "site_rejected_password"
	NoSuccessSignal      Reason = "no_success_signal"
	NoValueFound         Reason = "no_value_found"
	SessionNotPortable   Reason = "session_not_portable"

	SiteUnreachable    Reason = "site_unreachable"
	SiteBlocked        Reason = "site_blocked"
	Timeout            Reason = "timeout"
	BrowserError       Reason = "browser_error"
	BackendUnavailable Reason = "backend_unavailable"
)

// Status returns the status that r belongs to.
func (r Reason) Status() Status {
	switch r {
	case Policy, VaultLocked, CodeNeeded, Captcha, DeviceApproval, UnrecognisedPage:
		return AwaitingApproval
	case PolicyDenied, OriginNotAllowed, FrameOriginMismatch, FormActionNotAllowed, RedirectChainNotAllowed,
		FormFingerprintDrift, GenerationStale, SessionExpired, VelocityExceeded, Cooldown:
		return Denied
	case WrongCredentials, AccountLocked, SiteRejectedPassword, NoSuccessSignal, NoValueFound, SessionNotPortable:
		return Rejected
	default:
		return Error
	}
}

// Outcome is a credential tool's result, in the form that agents receive.
type Outcome struct {
	Status       Status `json:"status"`
	Reason       Reason `json:"reason,omitempty"`
	BindingID    string `json:"bindingId,omitempty"`
	EntryID      string `json:"entryId,omitempty"`
	Username     string `json:"username,omitempty"`
	URL          string `json:"url,omitempty"`
	ApprovalID   string `json:"approvalId,omitempty"`
	PollAfterMs  int64  `json:"pollAfterMs,omitzero"`
	RetryAfterMs int64  `json:"retryAfterMs,omitzero"`
}

// Summary is the status and reason alone, also of a result that embeds an outcome.
func (o Outcome) Summary() Outcome { return Outcome{Status: o.Status, Reason: o.Reason} }

// Because returns the outcome for a reason.
func Because(r Reason) Outcome { return Outcome{Status: r.Status(), Reason: r} }

// RetryAfter returns the outcome for a reason that passes after d.
func RetryAfter(r Reason, d time.Duration) Outcome {
	o := Because(r)
	o.RetryAfterMs = max(1, d.Milliseconds())
	return o
}

func (o Outcome) Error() string {
	if o.Reason == "" {
		return string(o.Status)
	}
	return string(o.Status) + ": " + string(o.Reason)
}

// Of returns the outcome that err carries. A passed deadline is Timeout, and
// any other error is the fallback reason, without its text.
func Of(err error, fallback Reason) Outcome {
	if o, ok := errors.AsType[Outcome](err); ok {
		return o
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return Because(Timeout)
	}
	return Because(fallback)
}

// Is reports whether err carries an outcome with reason r.
func Is(err error, r Reason) bool {
	o, ok := errors.AsType[Outcome](err)
	return ok && o.Reason == r
}
