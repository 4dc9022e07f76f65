package portal

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"
	"time"

	"usher/internal/access"
	"usher/internal/outcome"
	"usher/internal/owner"
)

// badge is a state in words, and its colour: good, warn, bad or none.
type badge struct{ Text, Tone string }

var badges = map[string]badge{
	access.StateSignedIn:  {"Signed in", "good"},
	access.StateSignedOut: {"Ready", ""},
	access.StateNoAccount: {"Not registered", ""},
	access.StateNoSecret:  {"No password", "warn"},
	access.StateCooldown:  {"Cooling down", "warn"},
	access.StateRejected:  {"Rejected", "bad"},
}

// tones are those of the statuses of calls and tasks.
var tones = map[string]string{
	"filled": "good", "registered": "good", "captured": "good", "done": "good", "awaiting_approval": "warn", "queued": "warn",
	"running": "warn", "denied": "bad", "rejected": "bad", "error": "bad", "failed": "bad",
}

func badgeOf(state string) badge { return badge{state, tones[state]} }

func stateBadge(state string) badge { return cmp.Or(badges[state], badgeOf(state)) }

func ago(t time.Time) string {
	if time.Since(t) < time.Minute {
		return "just now"
	}
	return owner.Roughly(time.Since(t)) + " ago"
}

func lastOutcome(last *access.Last) string {
	if last == nil {
		return "Not used yet"
	}
	when := ago(last.At)
	switch {
	case last.Reason != "" && last.Step != "":
		return "Failed " + when + " at " + last.Step + ": " + cmp.Or(last.Why, string(last.Reason))
	case last.Reason != "":
		return "Failed " + when + ": " + cmp.Or(last.Why, string(last.Reason))
	case last.Status == outcome.Registered:
		return "Registered " + when
	case last.Status == outcome.Captured:
		return "Key captured " + when
	case last.Reconnected:
		return "Reconnected " + when
	}
	return "Signed in " + when
}

func wants(action access.Action) string {
	return cmp.Or(map[access.Action]string{
		access.SignUp: "to make an account on", access.Capture: "to capture the key", access.HTTPRequest: "to send requests to",
	}[action], "to sign in to")
}

// asks says what a paused run needs of the person.
func asks(reason outcome.Reason) string {
	return map[outcome.Reason]string{
		outcome.CodeNeeded:       "The site asks for a one-time code.",
		outcome.Captcha:          "The site wants proof that a person is there.",
		outcome.DeviceApproval:   "Approve the sign-in on your other device. usher then goes on by itself.",
		outcome.UnrecognisedPage: "usher does not know what to do on this page.",
	}[reason]
}

// remedies say what the owner can do about a sign-in that failed.
var remedies = map[outcome.Reason]string{
	outcome.WrongCredentials:     "Store the right password, or lift the block to try the same one again.",
	outcome.AccountLocked:        "Unlock the account at the site, then lift the block here.",
	outcome.Cooldown:             "The last sign-in failed. Wait, or lift the block.",
	outcome.VelocityExceeded:     "This hour's attempts are spent. Wait, or raise attempts.per_hour in the site file.",
	outcome.UnrecognisedPage:     "Sign in by hand, or give the site steps in its site file.",
	outcome.CodeNeeded:           "Reconnect and type the code, or store a TOTP seed or a mailbox.",
	outcome.Captcha:              "Reconnect, and solve it in the live view.",
	outcome.DeviceApproval:       "Reconnect, and approve it on your other device.",
	outcome.FormFingerprintDrift: "If the form has changed for good reason, a test pins the new one.",
}

func hostOf(address string) string {
	if u, err := url.Parse(address); err == nil && u.Host != "" {
		return u.Host
	}
	return address
}

var plainWord = regexp.MustCompile(`^(a|an|the|that|this|there|wrong|too|give|choose|site|agent|node|approval|nothing|no|only) `)

// sentence makes a message that was written for a terminal look at home on a page. A name keeps its case.
func sentence(text string) string {
	if plainWord.MatchString(text) {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	return text
}
