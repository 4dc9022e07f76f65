package cleanroom

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"usher/internal/outcome"
	"usher/internal/view"
)

// Fingerprints are a sign-in's forms, by stage.
type Fingerprints map[string]Fingerprint

// Fingerprint is what pin_form holds a form to.
type Fingerprint struct {
	Path   string   `json:"path"`
	Action string   `json:"action,omitzero"` // the path that it is sent to
	Names  []string `json:"names"`
}

// generated matches the long ids that providers put in a path or name anew on each visit.
var generated = regexp.MustCompile(`[\w-]{16,}`)

func steady(text string) string {
	return generated.ReplaceAllStringFunc(text, func(word string) string {
		if strings.ContainsAny(word, "0123456789") || strings.ToLower(word) != word {
			return "*"
		}
		return word
	})
}

func steadyPath(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	path, _, _ := strings.Cut(u.Path, ";")
	return steady(path)
}

// pin records a form, and refuses one that differs from the pinned one.
func (r *run) pin(stage string, frame *view.Frame, form *view.Form) error {
	seen := Fingerprint{Path: steadyPath(frame.State.URL)}
	if actions := form.Fields[0].Actions; len(actions) > 0 {
		seen.Action = steadyPath(actions[0])
	}
	for _, name := range form.Names {
		seen.Names = append(seen.Names, steady(name))
	}
	slices.Sort(seen.Names)
	if r.report.Forms == nil {
		r.report.Forms = Fingerprints{}
	}
	r.report.Forms[stage] = seen
	pinned, known := r.job.Pinned[stage]
	if known && (pinned.Path != seen.Path || pinned.Action != seen.Action || !slices.Equal(pinned.Names, seen.Names)) {
		return stop(outcome.FormFingerprintDrift, "the login form's path or fields have changed: check the site, then run `usher site test %s`", r.job.Site.ID)
	}
	return nil
}
