package main

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/html"
)

var (
	labelAttribute = regexp.MustCompile(`(?i)\s(data-manual-[a-z-]+|autofill-information)(\s*=\s*("[^"]*"|'[^']*'|[^\s>]*))?`)
	roleOfLabel    = map[string]string{
		"username": "username", "emailAddress": "username", "username OR emailAddress": "username",
		"password": "password", "password.current": "password", "password.new": "new_password",
	}
)

// sample is one labelled page.
type sample struct {
	name    string // the file's, without .html
	inputs  []input
	submits map[int]bool // elements that are a labelled button, or in or around one
}

// input is a labelled <input>.
type input struct {
	index int
	label string
	role  string     // empty unless it takes a credential
	form  *html.Node // nil outside any
}

// stripLabels returns the page as the detector may see it: without the labels,
// or the guesses that Chrome wrote into some pages.
func stripLabels(page []byte) []byte { return labelAttribute.ReplaceAll(page, nil) }

// kind is what the file's name calls the page, or "" for neither or both.
func (s sample) kind() string {
	name := s.name
	if at := strings.LastIndexAny(name, "_-"); at >= 0 && !strings.Contains(name, "login_signup") {
		if last := name[at+1:]; last == "login" || last == "signup" {
			return last
		}
	}
	return ""
}

func readLabels(name string, page []byte) (sample, error) {
	document, err := html.ParseWithOptions(bytes.NewReader(page), html.ParseOptionEnableScripting(false))
	if err != nil {
		return sample{}, err
	}
	s := sample{name: name, submits: map[int]bool{}}
	elements, inputs := 0, 0
	var visit func(n, form *html.Node, parent int, inSubmit bool)
	visit = func(n, form *html.Node, parent int, inSubmit bool) {
		at := elements
		elements++
		if _, marked := attribute(n, "data-manual-submit"); marked || inSubmit {
			s.submits[at], s.submits[parent], inSubmit = true, true, true
		}
		switch n.Data {
		case "template":
			return
		case "form":
			form = n
		case "input":
			if label, _ := attribute(n, "data-manual-scoring"); label != "" {
				s.inputs = append(s.inputs, input{index: inputs, label: label, role: roleOfLabel[label], form: form})
			}
			inputs++
		}
		for child := range n.ChildNodes() {
			if child.Type == html.ElementNode {
				visit(child, form, at, inSubmit)
			}
		}
	}
	for top := range document.ChildNodes() {
		if top.Type == html.ElementNode {
			visit(top, nil, 0, false)
		}
	}
	return s, nil
}

func attribute(n *html.Node, name string) (string, bool) {
	at := slices.IndexFunc(n.Attr, func(a html.Attribute) bool { return a.Key == name })
	if at < 0 {
		return "", false
	}
	return n.Attr[at].Val, true
}

func isPassword(in input) bool   { return strings.HasSuffix(in.role, "password") }
func isCredential(in input) bool { return in.role != "" }

// loginFields returns the identifiers and passwords of the page's login forms,
// judged by the labels alone. Pages named "login" also hold sign-up, contact and
// newsletter forms, so a login form is one with a single password that is not
// new, and no labelled first or full name; or, on a page with no password, one
// whose only label is an identifier.
func (s sample) loginFields() []input {
	if s.kind() != "login" {
		return nil
	}
	var fields []input
	for _, in := range s.inputs {
		labels := map[string]int{}
		together := 0
		for _, other := range s.inputs {
			if other.form == in.form {
				labels[other.role]++
				labels["label "+other.label]++
				together++
			}
		}
		withPassword := labels["password"] == 1 && labels["new_password"]+labels["label firstName"]+labels["label fullName"] == 0
		firstStep := together == 1 && !slices.ContainsFunc(s.inputs, isPassword)
		if isCredential(in) && (withPassword || firstStep) {
			fields = append(fields, in)
		}
	}
	return fields
}
