package main

import (
	"fmt"
	"regexp"
	"slices"

	"usher/internal/detect"
)

// The figures, in the order in which they are printed.
const (
	loginFields = "Identifier and password fields on login forms"
	pageFields  = "Every labelled identifier and password on login pages"
	firstKinds  = "The first form listed has the page's kind"
	kinds       = "Login told from sign-up, pages with a password"
	allKinds    = "Login told from sign-up, all pages so named"
	submits     = "Submit buttons on login and sign-up pages"
	credentials = "Labelled user names and passwords on any page"
	falseLogins = "Other pages with no password show no login form"
	notDetected = "nothing"
)

var figures = []string{loginFields, pageFields, kinds, allKinds, firstKinds, submits, credentials, falseLogins}

// aboutSigningIn matches the names of pages that may rightly hold a step of a login.
var aboutSigningIn = regexp.MustCompile(`login|signup|otp|code|2fa|verification|security`)

// tally counts the answers for each figure.
type tally struct {
	right, total map[string]int
	misses       []string
}

func newTally() *tally { return &tally{right: map[string]int{}, total: map[string]int{}} }

func (t *tally) count(figure string, s sample, right bool, format string, args ...any) {
	t.total[figure]++
	if right {
		t.right[figure]++
		return
	}
	t.misses = append(t.misses, fmt.Sprintf("%s: %s: ", figure, s.name)+fmt.Sprintf(format, args...))
}

func (t *tally) cell(figure string) string {
	if t.total[figure] == 0 {
		return "-"
	}
	return fmt.Sprintf("%.1f%% (%d/%d)", 100*float64(t.right[figure])/float64(t.total[figure]), t.right[figure], t.total[figure])
}

// found returns the form and role that the detector gave an input.
func found(forms []detect.Form, in input) (detect.Form, string) {
	for _, form := range forms {
		for _, field := range form.Fields {
			if field.Index == in.index {
				return form, field.Role
			}
		}
	}
	return detect.Form{Kind: notDetected}, notDetected
}

func (t *tally) add(s sample, forms []detect.Form) {
	for _, in := range s.loginFields() {
		_, role := found(forms, in)
		t.count(loginFields, s, role == in.role, "input %d is %s, got %s", in.index, in.role, role)
	}
	for _, in := range s.inputs {
		if _, role := found(forms, in); isCredential(in) && s.kind() == "login" {
			t.count(pageFields, s, role == in.role, "input %d is %s, got %s", in.index, in.role, role)
		}
		// The labels seldom say whether a password is new, or whether an address names an account.
		if _, role := found(forms, in); isCredential(in) && in.label != "emailAddress" {
			right := role == in.role || isPassword(in) && isPassword(input{role: role})
			t.count(credentials, s, right, "input %d is %s, got %s", in.index, in.role, role)
		}
	}

	first := slices.IndexFunc(s.inputs, isPassword)
	hasPassword := first >= 0
	if !hasPassword {
		first = slices.IndexFunc(s.inputs, isCredential)
	}
	if s.kind() == "" {
		if !hasPassword && !aboutSigningIn.MatchString(s.name) {
			login := slices.ContainsFunc(forms, func(form detect.Form) bool { return form.Kind == "login" })
			t.count(falseLogins, s, !login, "got a login form")
		}
		return
	}
	if first < 0 {
		return
	}
	// Many pages hold both kinds, so any labelled form of the page's kind will do.
	form, _ := found(forms, s.inputs[first])
	for _, in := range s.inputs[first:] {
		if other, _ := found(forms, in); form.Kind != s.kind() && other.Kind == s.kind() && isPassword(in) == hasPassword {
			form = other
		}
	}
	t.count(allKinds, s, form.Kind == s.kind(), "got %s", form.Kind)
	t.count(firstKinds, s, len(forms) > 0 && forms[0].Kind == s.kind(), "got another kind, or none")
	if hasPassword {
		t.count(kinds, s, form.Kind == s.kind(), "got %s", form.Kind)
	}
	if len(s.submits) > 0 {
		right := slices.ContainsFunc(forms, func(f detect.Form) bool { return f.Submit != nil && s.submits[f.Submit.Element] })
		t.count(submits, s, right, "got %+v", form.Submit)
	}
}
