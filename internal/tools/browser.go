package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"usher/internal/hands"
	"usher/internal/outcome"
)

// Browser returns the browser_* tools. Their names and arguments are Playwright
// MCP's wherever it has the tool. Arguments that only describe an element to a
// person, and those seldom wanted, are accepted without being listed.
func Browser(h *hands.Hands) []Tool {
	return slices.Concat(goingTools(h), readingTools(h), actingTools(h))
}

const changing, reading = false, true

// browserTool makes a tool that runs with the driver of the caller's context.
func browserTool[A any](h *hands.Hands, name string, readOnly bool, description string, run func(context.Context, *hands.Driver, A) (string, error)) Tool {
	return New(Spec{Name: "browser_" + name, Description: description, ReadOnly: readOnly}, func(ctx context.Context, c *Call, args A) (Text, error) {
		return textOf(h.Do(ctx, c.Agent, c.Context, func(ctx context.Context, d *hands.Driver) (string, error) { return run(ctx, d, args) }))
	})
}

func textOf(text string, err error) (Text, error) {
	failure, failed := errors.AsType[*hands.Failure](err)
	switch {
	case !failed:
		return Text{Status: outcome.OK, Text: text}, err
	case failure.Reason == hands.BadArgument:
		return Text{}, Invalidf("%s", failure.Text)
	}
	return Text{Outcome: cmp.Or(failure.Outcome, outcome.Because(outcome.Reason(failure.Reason))), Text: failure.Error()}, nil
}

// described is how Playwright MCP's callers tell a person which element they mean.
type described struct {
	Element string `json:"element,omitzero" hidden:""`
}

// savable is an answer that can go to a file in the agent's folder instead.
type savable struct {
	Filename string `json:"filename,omitzero" hidden:""`
}

// deliver saves text if a file is named. Otherwise it returns as much as one answer holds.
func deliver(d *hands.Driver, filename, text string, err error) (string, error) {
	switch {
	case err != nil:
		return "", err
	case filename != "":
		return d.Save(filename, []byte(text))
	case len(text) > hands.PageSize:
		return fmt.Sprintf("%s\n[Cut at %d of %d bytes. Ask for less, or give filename to save all of it]",
			strings.ToValidUTF8(text[:hands.PageSize], ""), hands.PageSize, len(text)), nil
	}
	return text, nil
}

// deliverPage is deliver for a tool that takes a page number.
func deliverPage(ctx context.Context, d *hands.Driver, source hands.Source, a readArgs, take func() (string, error)) (string, error) {
	if a.Filename == "" {
		return d.Page(ctx, source, a.Page, take)
	}
	text, err := take()
	return deliver(d, a.Filename, text, err)
}

// pattern compiles a regular expression, written bare or as /expression/flags.
func pattern(argument, source string) (*regexp.Regexp, error) {
	if m := regexp.MustCompile(`^/(.+)/([ims]+)$`).FindStringSubmatch(source); m != nil {
		source = "(?" + m[2] + ")" + m[1]
	}
	compiled, err := regexp.Compile(source)
	if err != nil {
		return nil, Invalidf("%s: %v", argument, err)
	}
	return compiled, nil
}
