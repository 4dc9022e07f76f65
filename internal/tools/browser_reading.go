package tools

import (
	"cmp"
	"context"
	"path/filepath"
	"regexp"
	"strings"

	"usher/internal/hands"
)

type (
	readArgs struct {
		Target string `json:"target,omitzero"`
		Page   int    `json:"page,omitzero"`
		savable
	}
	snapshotArgs struct {
		readArgs
		Depth int  `json:"depth,omitzero" hidden:""`
		Boxes bool `json:"boxes,omitzero" hidden:""`
	}
	findArgs struct {
		Text       string `json:"text,omitzero"`
		Regex      string `json:"regex,omitzero" hidden:""`
		MaxResults int    `json:"maxResults,omitzero" hidden:""`
		savable
	}
	screenshotArgs struct {
		Target         string `json:"target,omitzero"`
		FullPage       bool   `json:"fullPage,omitzero"`
		Filename       string `json:"filename,omitzero"`
		Type           string `json:"type,omitzero" enum:"png|jpeg|webp" hidden:""`
		Scale          string `json:"scale,omitzero" enum:"css|device" hidden:""`
		OmitBackground bool   `json:"omitBackground,omitzero" hidden:""`
		described
	}
	consoleArgs struct {
		Level string `json:"level,omitzero" enum:"error|warning|info|debug"`
		All   bool   `json:"all,omitzero" hidden:""`
		savable
	}
	requestsArgs struct {
		Static bool   `json:"static,omitzero" hidden:""`
		Filter string `json:"filter,omitzero"`
		All    bool   `json:"all,omitzero" hidden:""`
		savable
	}
	requestArgs struct {
		Index int    `json:"index"`
		Part  string `json:"part,omitzero" enum:"request-headers|request-body|response-headers|response-body"`
		savable
	}
)

// readingTools look at the current tab.
func readingTools(h *hands.Hands) []Tool {
	return []Tool{
		browserTool(h, "snapshot", reading, "Outline the page; no role means link. Targets: its refs (e12), CSS, text=Label",
			func(ctx context.Context, d *hands.Driver, a snapshotArgs) (string, error) {
				source := hands.Source{Tool: "browser_snapshot", View: hands.View{Target: a.Target, Depth: a.Depth, Boxes: a.Boxes}}
				return deliverPage(ctx, d, source, a.readArgs, func() (string, error) { return d.Snapshot(ctx, source.View) })
			}),
		browserTool(h, "read_text", reading, "Read text",
			func(ctx context.Context, d *hands.Driver, a readArgs) (string, error) {
				source := hands.Source{Tool: "browser_read_text", View: hands.View{Target: a.Target}}
				return deliverPage(ctx, d, source, a, func() (string, error) { return d.Read(ctx, a.Target) })
			}),
		browserTool(h, "find", reading, "Search the snapshot", find),
		New(Spec{Name: "browser_take_screenshot", Description: "Take a screenshot", ReadOnly: true},
			func(ctx context.Context, c *Call, a screenshotArgs) (Text, error) { return screenshot(ctx, h, c, a) }),
		browserTool(h, "console_messages", reading, "List console messages",
			func(ctx context.Context, d *hands.Driver, a consoleArgs) (string, error) {
				text, err := d.Console(ctx, a.Level, a.All)
				return deliver(d, a.Filename, text, err)
			}),
		browserTool(h, "network_requests", reading, "List requests",
			func(ctx context.Context, d *hands.Driver, a requestsArgs) (string, error) {
				filter, err := pattern("filter", a.Filter)
				if err != nil {
					return "", err
				}
				text, err := d.Requests(ctx, filter, a.Static, a.All)
				return deliver(d, a.Filename, text, err)
			}),
		browserTool(h, "network_request", reading, "Show a listed request",
			func(ctx context.Context, d *hands.Driver, a requestArgs) (string, error) {
				text, err := d.Request(ctx, a.Index, a.Part)
				return deliver(d, a.Filename, text, err)
			}),
	}
}

func find(ctx context.Context, d *hands.Driver, a findArgs) (string, error) {
	if (a.Text == "") == (a.Regex == "") {
		return "", Invalidf("browser_find: give either text or regex")
	}
	if len(a.Regex) > 2 && a.Regex[0] == '/' && strings.HasSuffix(a.Regex, "/") {
		a.Regex = a.Regex[1 : len(a.Regex)-1]
	}
	wanted, err := pattern("regex", cmp.Or(a.Regex, "(?i)"+regexp.QuoteMeta(a.Text)))
	if err != nil {
		return "", err
	}
	text, err := d.Find(ctx, wanted, a.MaxResults)
	return deliver(d, a.Filename, text, err)
}

var imageFormats = map[string]string{".jpg": "jpeg", ".jpeg": "jpeg", ".webp": "webp"}

func screenshot(ctx context.Context, h *hands.Hands, c *Call, a screenshotArgs) (Text, error) {
	if a.FullPage && a.Target != "" {
		return Text{}, Invalidf("browser_take_screenshot: give either target or fullPage")
	}
	format := cmp.Or(a.Type, imageFormats[strings.ToLower(filepath.Ext(a.Filename))], "png")
	var image []byte
	result, err := textOf(h.Do(ctx, c.Agent, c.Context, func(ctx context.Context, d *hands.Driver) (_ string, err error) {
		image, err = d.Screenshot(ctx, hands.Shot{Target: a.Target, Format: format, FullPage: a.FullPage, Transparent: a.OmitBackground})
		if err != nil || a.Filename == "" {
			return "Took a screenshot.", err
		}
		return d.Save(a.Filename, image)
	}))
	if image != nil && a.Filename == "" {
		result.Image, result.MIMEType = image, "image/"+format
	}
	return result, err
}
