package tools

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func (t *Tool) describe() *mcp.Tool {
	described := &mcp.Tool{
		Name: t.Name, Description: t.Description,
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: t.ReadOnly},
		InputSchema: t.input.encode(),
	}
	if t.output != nil {
		described.OutputSchema = t.output.encode()
	}
	return described
}

func (s *schema) encode() jsontext.Value {
	encoded, _ := json.Marshal(s, json.Deterministic(true)) // it holds only strings
	return encoded
}

// listing is a tool in tools/list. The SDK's own type writes out the hints that
// have their default value, which would be a tenth of the list.
type listing struct {
	Name         string `json:"name"`
	Description  string `json:"description"`
	InputSchema  any    `json:"inputSchema"`
	OutputSchema any    `json:"outputSchema,omitzero"`
	Annotations  struct {
		ReadOnly bool `json:"readOnlyHint"`
	} `json:"annotations"`
}

func listingOf(t *mcp.Tool) listing {
	l := listing{Name: t.Name, Description: t.Description, InputSchema: t.InputSchema, OutputSchema: t.OutputSchema}
	l.Annotations.ReadOnly = t.Annotations != nil && t.Annotations.ReadOnlyHint
	return l
}

type briefList struct{ *mcp.ListToolsResult }

func (l briefList) MarshalJSON() ([]byte, error) {
	brief := struct {
		*mcp.ListToolsResult
		Tools []listing `json:"tools"`
	}{ListToolsResult: l.ListToolsResult}
	for _, t := range l.Tools {
		brief.Tools = append(brief.Tools, listingOf(t))
	}
	return json.Marshal(brief, json.Deterministic(true))
}

// listBriefly is the middleware that sends listings. The list depends on the
// token, so no shared cache may keep it.
func listBriefly(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		result, err := next(ctx, method, req)
		if list, ok := result.(*mcp.ListToolsResult); ok && err == nil {
			list.CacheScope = "private"
			return briefList{list}, nil
		}
		return result, err
	}
}
