package site

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

func (c *checker) steps(steps []Step, list string) {
	c.require(len(steps) <= maxSteps, list, fmt.Sprintf("must hold at most %d steps", maxSteps))
	for i, step := range steps {
		path := item(list, i)
		c.require(len(step.kinds()) == 1, path, "must have exactly one of goto, click, fill, press, wait_for and wait_url")
		c.require(step.Fill != "" || step.Value == "", path+".value", "belongs only in a fill step")
		c.timeout(step.Timeout, path+".timeout")
		switch action := path + "." + step.Kind(); step.Kind() {
		case "goto", "wait_url":
			c.place(step.Goto+step.WaitURL, action)
		case "press":
			c.accept(CheckKey(step.Press), action)
		case "fill":
			c.selector(step.Fill, action)
			c.fillValue(step, path+".value")
		default:
			c.selector(step.Click+step.WaitFor, action)
		}
	}
}

func (c *checker) fillValue(step Step, path string) {
	c.require(step.Value != "", path, `is required: text, or a placeholder such as "{{cred:password}}"`)
	for _, part := range step.Parts() {
		c.require(!nearPlaceholder.MatchString(part.Text), path, "has a malformed placeholder; write {{cred:SLOT}}")
		switch part.Slot {
		case "":
		case SlotUsername:
			c.require(c.Username != "" || c.Via != "", path, "uses {{cred:username}}, but the site has no username; add one")
		default:
			c.slot(part.Slot, path)
		}
	}
}

// selector catches the faults that need no page to be seen. An empty selector is left to the caller.
func (c *checker) selector(selector, path string) {
	c.plain(selector, path)
	if label, ok := strings.CutPrefix(selector, "text="); ok {
		c.require(strings.TrimSpace(label) != "", path, "needs a label after text=")
		return
	}
	c.require(selector == "" || strings.TrimSpace(selector) != "" && balanced(selector), path,
		"is not a CSS selector: check its brackets and quotes, or write text=Label")
	c.require(!strings.HasPrefix(selector, "/") && !strings.HasPrefix(selector, "xpath="), path, "is XPath; write a CSS selector or text=Label")
}

// balanced reports whether every bracket and quote of a CSS selector is closed.
func balanced(selector string) bool {
	closers := map[byte]byte{'[': ']', '(': ')', '"': '"', '\'': '\''}
	var open []byte
	for i := 0; i < len(selector); i++ {
		var awaited byte
		if len(open) > 0 {
			awaited = open[len(open)-1]
		}
		switch b := selector[i]; {
		case b == '\\':
			i++
		case len(open) > 0 && b == awaited:
			open = open[:len(open)-1]
		case awaited == '"' || awaited == '\'':
		case closers[b] != 0:
			open = append(open, closers[b])
		case b == ']' || b == ')':
			return false
		}
	}
	return len(open) == 0
}

func (c *checker) siteInject() {
	if c.Inject.Slot == "" {
		c.Inject.Slot = SlotAPIKey
		if c.Inject.Basic {
			c.Inject.Slot = SlotPassword
		}
	}
	c.slot(c.Inject.Slot, "inject.slot")
	c.require(c.Inject.Slot != SlotTOTP, "inject.slot", "must not be totp: a seed is never sent")
	c.inject(c.Inject, "inject")
}

// framingHeaders steer the connection, so a key in one would be lost or misread.
var framingHeaders = []string{"host", "content-length", "transfer-encoding", "connection", "upgrade", "te", "trailer"}

func (c *checker) inject(in *Inject, path string) {
	if in.Header == "" {
		in.Header = "Authorization"
		if in.Prefix == "" && !in.Basic {
			in.Prefix = "Bearer "
		}
	}
	c.require(httpguts.ValidHeaderFieldName(in.Header) && !slices.Contains(framingHeaders, strings.ToLower(in.Header)),
		path+".header", "must be the name of a header, such as Authorization or X-Api-Key")
	c.require(httpguts.ValidHeaderFieldValue(in.Prefix), path+".prefix", "must be one line, with no control characters")
	c.plain(in.Prefix, path+".prefix")
	if in.Basic {
		c.require(in.Prefix == "", path+".prefix", "does not go with basic: true; remove one")
		c.require(!strings.Contains(c.Username, ":"), "username", `must not hold ":" when inject has basic: true`)
	}
	if len(in.Hosts) == 0 {
		in.Hosts = c.Hosts.With(c.AppHosts...)
	}
	in.Hosts = c.withLoginPort(in.Hosts)
}

func (c *checker) signup() {
	s := c.Signup
	u := c.place(s.URL, "signup.url")
	c.require(c.MayType(u), "signup.url", "must be on hosts or sso_hosts, since a password is typed there")
	s.URL = u.String()
	c.require(c.Via == "", "signup", "does not go with via; put it on the provider's site")
	c.require(len(c.Secrets[SlotPassword].Command) == 0, "signup", "needs the password in usher's vault; remove secrets.password")
	c.require(s.Email == "" || isAddress(s.Email), "signup.email", "must be an email address, such as ada@example.com")
	c.require(s.Email != "" || c.Username != "", "signup", "needs an email, or a username on the site")
	if c.Username == "" {
		c.Username = s.Email
	}
	c.plain(s.Name, "signup.name")
	c.fields(s.Fields, "signup.fields")
	for _, setting := range [][2]string{
		{"selectors.username", s.Selectors.Username}, {"selectors.email", s.Selectors.Email},
		{"selectors.password", s.Selectors.Password}, {"selectors.confirm", s.Selectors.Confirm},
		{"selectors.submit", s.Selectors.Submit}, {"success.selector", s.Success.Selector}, {"error.selector", s.Error.Selector},
	} {
		c.selector(setting[1], "signup."+setting[0])
	}
	if s.Success.URL != "" {
		c.place(s.Success.URL, "signup.success.url")
	}
	c.passwordPolicy(s.Password)
}

func (c *checker) passwordPolicy(p PasswordPolicy) {
	c.require(p.Length == 0 || p.Length >= 8 && p.Length <= 256, "signup.password.length", "must be from 8 to 256")
	allowed := func(class *bool) bool { return class == nil || *class }
	c.require(allowed(p.Lower) || allowed(p.Upper) || allowed(p.Digits), "signup.password", "must allow letters or digits")
	c.require(p.Symbols == nil || symbolSyntax.MatchString(*p.Symbols), "signup.password.symbols", `must list ASCII symbols, such as "!#-_", or be "" for none`)
}

var symbolSyntax = regexp.MustCompile(`^[[:punct:]]*$`)

func (c *checker) captures() {
	ids := []string{c.ID}
	for i := range c.Captures {
		capture, path := &c.Captures[i], item("captures", i)
		c.id(capture.ID, path+".id")
		c.require(!slices.Contains(ids, capture.ID), path+".id", "is already the id of this site or of another capture; choose another")
		c.require(!slices.Contains([]string{SlotUsername, SlotPassword, SlotTOTP}, capture.ID), path+".id", "is the name of a slot; choose another")
		ids = append(ids, capture.ID)
		capture.URL = c.place(capture.URL, path+".url").String()
		c.steps(capture.Steps, path+".steps")
		c.require(capture.Value.Selector != "", path+".value.selector", "is required: the element that shows the key")
		c.selector(capture.Value.Selector, path+".value.selector")
		if capture.Inject == nil {
			capture.Inject = &Inject{}
		}
		c.require(capture.Inject.Slot == "", path+".inject.slot", "does not belong in a capture, which injects the key that it captured")
		c.inject(capture.Inject, path+".inject")
	}
}
