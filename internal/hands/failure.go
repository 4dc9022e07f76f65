package hands

import (
	"fmt"

	"usher/internal/outcome"
)

// Failure is why an action did not happen, or did not have its effect. Its text
// is for the agent, and quotes only the agent's own pages.
type Failure struct {
	Reason string `json:"reason"`
	Text   string `json:"text"`
	// Outcome is set when it was a sign-in on the way that failed.
	Outcome outcome.Outcome `json:"-"`
}

func (f *Failure) Error() string { return f.Reason + ": " + f.Text }

func fail(reason, format string, args ...any) error {
	return &Failure{Reason: reason, Text: fmt.Sprintf(format, args...)}
}

// The reasons. The page script also gives ambiguous and bad_selector.
const (
	NoMatch       = "no_match"
	StaleRef      = "stale_ref"
	NotVisible    = "not_visible"
	Disabled      = "disabled"
	NotEditable   = "not_editable"
	Covered       = "covered"
	Moving        = "moving"
	ValueMismatch = "value_mismatch"
	NotDelivered  = "not_delivered"
	DialogOpen    = "dialog_open"
	Navigated     = "navigated"
	ScriptError   = "script_error"
	BadArgument   = "bad_argument"
	Blocked       = "blocked"
	LoadFailed    = "load_failed"
	SeveralSites  = "several_sites"
	Timeout       = "timeout"
)

// passing reports whether the page may yet change so that the action works.
func (f *Failure) passing() bool {
	switch f.Reason {
	case NoMatch, NotVisible, Disabled, Covered, Moving:
		return true
	}
	return false
}
