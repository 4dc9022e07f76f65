package tools

import (
	"context"

	"usher/internal/hands"
	"usher/internal/page"
)

type (
	targetArgs struct {
		Target string `json:"target"`
		described
	}
	clickArgs struct {
		targetArgs
		DoubleClick bool     `json:"doubleClick,omitzero"`
		Button      string   `json:"button,omitzero" enum:"left|right|middle"`
		Modifiers   []string `json:"modifiers,omitzero" enum:"Alt|Control|ControlOrMeta|Meta|Shift" hidden:""`
	}
	dragArgs struct {
		StartTarget  string `json:"startTarget"`
		EndTarget    string `json:"endTarget"`
		StartElement string `json:"startElement,omitzero" hidden:""`
		EndElement   string `json:"endElement,omitzero" hidden:""`
	}
	dropArgs struct {
		targetArgs
		Paths []string          `json:"paths,omitzero"`
		Data  map[string]string `json:"data,omitzero" hidden:""`
	}
	typeArgs struct {
		targetArgs
		Text   string `json:"text"`
		Submit bool   `json:"submit,omitzero"`
		Slowly bool   `json:"slowly,omitzero"`
	}
	fillArgs struct {
		Fields []struct {
			targetArgs
			Value string `json:"value"`
			Name  string `json:"name,omitzero" hidden:""`
			Type  string `json:"type,omitzero" enum:"textbox|checkbox|radio|combobox|slider" hidden:""`
		} `json:"fields"`
	}
	selectArgs struct {
		targetArgs
		Values []string `json:"values"`
	}
	keyArgs struct {
		Key string `json:"key"`
	}
	dialogArgs struct {
		Accept     bool    `json:"accept"`
		PromptText *string `json:"promptText,omitzero"`
	}
	evaluateArgs struct {
		Function string `json:"function"`
		Target   string `json:"target,omitzero"`
		Filename string `json:"filename,omitzero"`
		Format   string `json:"format,omitzero" enum:"json|string|default" hidden:""`
		described
	}
	uploadArgs struct {
		Paths  []string `json:"paths,omitzero"`
		Target string   `json:"target,omitzero"`
	}
	downloadArgs struct {
		Target string `json:"target,omitzero"`
		URL    string `json:"url,omitzero"`
		described
	}
)

// actingTools operate the current tab's page.
func actingTools(h *hands.Hands) []Tool {
	return []Tool{
		browserTool(h, "click", changing, "Click",
			func(ctx context.Context, d *hands.Driver, a clickArgs) (string, error) {
				return d.Click(ctx, a.Target, page.Gesture{Button: a.Button, Modifiers: a.Modifiers, Double: a.DoubleClick})
			}),
		browserTool(h, "hover", changing, "Hover",
			func(ctx context.Context, d *hands.Driver, a targetArgs) (string, error) {
				return d.Hover(ctx, a.Target)
			}),
		browserTool(h, "drag", changing, "Drag and drop",
			func(ctx context.Context, d *hands.Driver, a dragArgs) (string, error) {
				return d.Drag(ctx, a.StartTarget, a.EndTarget)
			}),
		browserTool(h, "drop", changing, "Drop files on an element",
			func(ctx context.Context, d *hands.Driver, a dropArgs) (string, error) {
				if len(a.Paths)+len(a.Data) == 0 {
					return "", Invalidf("browser_drop: give paths, or data as an object of MIME types and texts")
				}
				return d.Drop(ctx, a.Target, a.Paths, a.Data)
			}),
		browserTool(h, "type", changing, "Replace a field's text",
			func(ctx context.Context, d *hands.Driver, a typeArgs) (string, error) {
				return d.Type(ctx, a.Target, a.Text, a.Slowly, a.Submit)
			}),
		browserTool(h, "fill_form", changing, `Set fields; a checkbox takes "true"`,
			func(ctx context.Context, d *hands.Driver, a fillArgs) (string, error) {
				fields := make([]hands.Field, len(a.Fields))
				for i, f := range a.Fields {
					fields[i] = hands.Field{Target: f.Target, Value: f.Value}
				}
				return d.Fill(ctx, fields)
			}),
		browserTool(h, "select_option", changing, "Choose from a list",
			func(ctx context.Context, d *hands.Driver, a selectArgs) (string, error) {
				return d.Select(ctx, a.Target, a.Values)
			}),
		browserTool(h, "press_key", changing, "Press a key, as Enter or Control+a",
			func(ctx context.Context, d *hands.Driver, a keyArgs) (string, error) { return d.Press(ctx, a.Key) }),
		browserTool(h, "handle_dialog", changing, "Answer a dialog",
			func(ctx context.Context, d *hands.Driver, a dialogArgs) (string, error) {
				return d.HandleDialog(ctx, a.Accept, a.PromptText)
			}),
		browserTool(h, "evaluate", changing, "Run (element) => {...} in the page",
			func(ctx context.Context, d *hands.Driver, a evaluateArgs) (string, error) {
				text, err := d.Evaluate(ctx, a.Function, a.Target, a.Format == "string")
				return deliver(d, a.Filename, text, err)
			}),
		browserTool(h, "file_upload", changing, "Upload files from your folder",
			func(ctx context.Context, d *hands.Driver, a uploadArgs) (string, error) {
				return d.Upload(ctx, a.Paths, a.Target)
			}),
		browserTool(h, "download", changing, "Save a link or URL to your folder",
			func(ctx context.Context, d *hands.Driver, a downloadArgs) (string, error) {
				if (a.Target == "") == (a.URL == "") {
					return "", Invalidf("browser_download: give either target or url")
				}
				return d.Download(ctx, a.URL, a.Target)
			}),
	}
}
