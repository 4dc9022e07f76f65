package egress

import "fmt"

// Reason names why a destination was refused or could not be reached.
type Reason string

// Local addresses, which the owner can open.
const (
	Loopback    Reason = "loopback"
	Private     Reason = "private"
	LinkLocal   Reason = "link_local"
	ThisMachine Reason = "this_machine"
	Reserved    Reason = "reserved"
	SingleLabel Reason = "single_label"
)

// Other refusals.
const (
	Metadata         Reason = "metadata"
	OwnPort          Reason = "own_port"
	Unroutable       Reason = "unroutable"
	BadName          Reason = "bad_name"
	BadScheme        Reason = "bad_scheme"
	BadMethod        Reason = "bad_method"
	NotListed        Reason = "not_listed"
	NotPrivate       Reason = "not_private"
	DNSBudget        Reason = "dns_budget"
	ConnectionBudget Reason = "connection_budget"
)

// Failures: the guard had no objection, but nothing was reached.
const (
	DNSFailed      Reason = "dns_failed"
	DialFailed     Reason = "dial_failed"
	UpstreamFailed Reason = "upstream_failed"
)

// public is the class of an address that needs no permission.
const public Reason = ""

var explanations = map[Reason]string{
	Loopback:         "it is a loopback address",
	Private:          "it is on a private network",
	LinkLocal:        "it is a link-local address",
	ThisMachine:      "it is an address of the machine that runs usher",
	Reserved:         "its address is in a range that is not public",
	SingleLabel:      "a name without a dot is not on the public web",
	Metadata:         "it is a cloud metadata service, which nothing can open",
	OwnPort:          "it is one of usher's own ports, which nothing can open",
	Unroutable:       "its address names no one host, or wraps another address",
	BadName:          "it is not a valid host and port",
	BadScheme:        "only http, https, ws and wss leave the browser",
	BadMethod:        "TRACE would echo the request's cookies",
	NotListed:        "it is not among the hosts that this agent is limited to",
	NotPrivate:       "allow_http is for private addresses, and this one is public",
	DNSBudget:        "too many names were looked up; wait a moment",
	ConnectionBudget: "too many connections are open; close some tabs",
	DNSFailed:        "its name does not resolve",
	DialFailed:       "it does not accept connections",
	UpstreamFailed:   "the upstream proxy did not connect to it",
}

// Error is a refusal or a failure. Its text is fit for an agent: it has no
// resolved address, and nothing that a site or a resolver wrote.
type Error struct {
	Reason Reason
	// Addr is the HOST:PORT that was asked for.
	Addr string
	// Fix is the command with which the owner can allow it, if there is one.
	Fix string

	cause error
}

// Refused tells the guard's own refusal from a destination that is down.
func (e *Error) Refused() bool {
	return e.Reason != DNSFailed && e.Reason != DialFailed && e.Reason != UpstreamFailed
}

func (e *Error) Error() string {
	verb := "could not reach"
	if e.Refused() {
		verb = "blocked"
	}
	text := fmt.Sprintf("usher %s %s (%s): %s", verb, e.Addr, e.Reason, explanations[e.Reason])
	if e.Fix != "" {
		text += ". Its owner can allow it with: " + e.Fix
	}
	return text
}

func (e *Error) Unwrap() error { return e.cause }
