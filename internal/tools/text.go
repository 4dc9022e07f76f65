package tools

import "usher/internal/outcome"

// Text is the result of a tool that answers in prose for a model to read.
//
// Over MCP it travels once, as content, and such a tool declares no output schema.
// A schema obliges structured content, and several hosts show a model nothing
// else when there is any: the page would have to be sent twice, or go unseen.
type Text struct {
	outcome.Outcome
	Text     string `json:"text"`
	Image    []byte `json:"image,omitzero"`
	MIMEType string `json:"mimeType,omitzero"`
}
