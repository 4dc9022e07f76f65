package site

import (
	"net/url"
	"regexp"
	"strings"
	"time"
)

// A Step is one action in a page. Exactly one of Goto, Click, Fill, Press, WaitFor and WaitURL is set.
type Step struct {
	Goto     string   `json:"goto,omitzero"`  // see Site.Resolve
	Click    string   `json:"click,omitzero"` // a selector: CSS, or text=Label
	Fill     string   `json:"fill,omitzero"`
	Value    string   `json:"value,omitzero"` // what Fill types; see Parts
	Press    string   `json:"press,omitzero"` // see CheckKey
	WaitFor  string   `json:"wait_for,omitzero"`
	WaitURL  string   `json:"wait_url,omitzero"` // see Site.Reached
	Optional bool     `json:"optional,omitzero"`
	Timeout  Duration `json:"timeout,omitzero"`
}

// kinds lists the actions that are set, by their keys in the site file.
func (s Step) kinds() []string {
	var kinds []string
	for _, action := range [][2]string{
		{"goto", s.Goto}, {"click", s.Click}, {"fill", s.Fill}, {"press", s.Press}, {"wait_for", s.WaitFor}, {"wait_url", s.WaitURL},
	} {
		if action[1] != "" {
			kinds = append(kinds, action[0])
		}
	}
	return kinds
}

// Kind returns the step's key in the site file, such as "wait_for".
func (s Step) Kind() string { return strings.Join(s.kinds(), "+") }

// Limit is how long the step may take.
func (s Step) Limit() time.Duration { return s.Timeout.or(DefaultStepTimeout) }

// A Part is a piece of a fill step's value: either literal Text or a Slot to read.
type Part struct{ Text, Slot string }

var (
	placeholder = regexp.MustCompile(`\{\{\s*cred:\s*([A-Za-z0-9_.-]+)\s*\}\}`)
	// nearPlaceholder also finds misspelled ones, which would otherwise be typed as they stand and cost an attempt.
	nearPlaceholder = regexp.MustCompile(`(?i)\{\{|\{\s*cred\s*:`)
)

// Parts splits Value at its {{cred:SLOT}} placeholders.
func (s Step) Parts() []Part {
	var parts []Part
	end := 0
	for _, m := range placeholder.FindAllStringSubmatchIndex(s.Value, -1) {
		if m[0] > end {
			parts = append(parts, Part{Text: s.Value[end:m[0]]})
		}
		parts, end = append(parts, Part{Slot: s.Value[m[2]:m[3]]}), m[1]
	}
	if end < len(s.Value) {
		parts = append(parts, Part{Text: s.Value[end:]})
	}
	return parts
}

// Reached reports whether a page at u has arrived at want. A path is a prefix on any of the site's hosts; a whole URL
// also fixes the origin. The query is ignored, and a fragment counts only if want has one.
func (s Site) Reached(want string, u *url.URL) bool {
	w, err := s.Resolve(want)
	if err != nil || !s.AllHosts().Match(u) || !strings.HasPrefix(want, "/") && HostOf(w) != HostOf(u) {
		return false
	}
	return strings.HasPrefix(u.Path, w.Path) && strings.HasPrefix(u.Fragment, w.Fragment)
}
