package tools

import (
	"maps"
	"net/http"
	"slices"

	"usher/internal/openapi"
	"usher/internal/outcome"
)

// Routes describes the REST door, with a route for each tool that any agent could have.
func Routes() openapi.Group {
	agent := []openapi.Token{openapi.Agent}
	routes := []openapi.Route{{
		Pattern: "GET /v1/tools", ID: "list_tools", Summary: "List the tools that this agent has.", Tokens: agent,
		Answers: openapi.Answers{http.StatusOK: toolList{}},
	}}
	for _, t := range slices.Concat(Credentials(nil), Browser(nil), Audio(nil, nil, ""), Fleet(nil)) {
		result := t.result
		if _, only := result.(outcome.Outcome); !only && t.output != nil {
			result = openapi.AnyOf{result, outcome.Outcome{}}
		}
		routes = append(routes, openapi.Route{
			Pattern: "POST /v1/tools/" + t.Name, ID: t.Name, Summary: t.Description, Tokens: agent,
			Request: openapi.Schema(t.input.whole().encode()), Answers: openapi.Answers{http.StatusOK: result},
		})
	}
	return openapi.Group{
		Name: "tools", Refusal: Refusal{}, Routes: routes,
		About: "A tool that ran answers 200, also when it failed: read `status` and `reason`. One that the agent does not have is a 404.",
	}
}

// whole is the schema with the arguments that a model is not told of.
func (s *schema) whole() *schema {
	if s == nil {
		return nil
	}
	whole := *s
	whole.Items, whole.Properties = s.Items.whole(), maps.Clone(s.Properties)
	if len(s.hidden) > 0 {
		maps.Copy(whole.Properties, s.hidden)
		whole.Others = false
	}
	for name, member := range whole.Properties {
		whole.Properties[name] = member.whole()
	}
	return &whole
}
