// Package tools is the table of what an agent can ask of usher, served as MCP,
// as REST and as a Go call for the gate.
//
// A file adds tools with a constructor that returns what [New] makes, and the
// server passes those to [Table.Add]. Schemas come from the Go types. The package
// holds no policy and checks no token: its callers say who the agent is.
package tools

import (
	"context"
	"encoding/json/jsontext"
	"fmt"
	"reflect"

	"usher/internal/access"
	"usher/internal/scope"
)

// Spec is what an agent is told about a tool. Every agent reads every word on
// every turn, so the description is one short sentence.
type Spec struct {
	Name        string
	Description string
	// ReadOnly says that the tool changes nothing, so a host need not ask first.
	ReadOnly bool
	// Offered says whether the agent could ever use the tool. Nil means always.
	Offered func(access.Offers) bool
}

// Call says who calls a tool, and where.
type Call struct {
	Agent *access.Agent
	// Context is the browser context to act in. Nil means the agent's default one.
	Context *scope.Context
}

// Tool is a row of the table.
type Tool struct {
	Spec
	input  *schema
	output *schema // nil if the result is a Text
	result any     // a zero one
	run    func(context.Context, *Call, jsontext.Value) (any, error)
}

// New makes a tool whose arguments are the struct A and whose result is R.
//
// A field is optional if its json tag says omitzero or omitempty. The tag `help`
// describes it, `enum:"a|b"` limits it, and `hidden:""` accepts it without listing
// it. An error from run reaches the agent only as its outcome, without its text,
// unless it was made by [Invalidf].
func New[A, R any](spec Spec, run func(context.Context, *Call, A) (R, error)) Tool {
	t := Tool{Spec: spec, input: schemaOf(reflect.TypeFor[A]()), result: *new(R)}
	if result := reflect.TypeFor[R](); result != reflect.TypeFor[Text]() {
		t.output = resultSchema(result)
	} else {
		t.input.admitHidden()
	}
	t.run = func(ctx context.Context, c *Call, raw jsontext.Value) (any, error) {
		var args A
		if err := t.input.decode(raw, &args); err != nil {
			return nil, Invalidf("%s: %v", spec.Name, err)
		}
		return run(ctx, c, args)
	}
	return t
}

func (t *Tool) offered(o access.Offers) bool { return t.Offered == nil || t.Offered(o) }

// RequestError is a mistake in a call. Its text is for the agent.
type RequestError struct {
	// NoSuchTool is set when the tool does not exist or is not offered to the agent.
	NoSuchTool bool
	text       string
}

func (e *RequestError) Error() string { return e.text }

// Invalidf returns a *RequestError. Format nothing into it that the agent did not send.
func Invalidf(format string, args ...any) error {
	return &RequestError{text: fmt.Sprintf(format, args...)}
}
