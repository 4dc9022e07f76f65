package tools

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"time"

	"usher/internal/hands"
)

type (
	navigateArgs struct {
		URL string `json:"url"`
	}
	tabsArgs struct {
		Action string `json:"action" enum:"list|new|close|select"`
		Index  *int   `json:"index,omitzero"`
		URL    string `json:"url,omitzero"`
	}
	waitArgs struct {
		Text     string  `json:"text,omitzero"`
		TextGone string  `json:"textGone,omitzero"`
		Time     float64 `json:"time,omitzero"`
	}
	resizeArgs struct {
		Width  int `json:"width"`
		Height int `json:"height"`
	}
	// A null restores a feature, and so must be told from an argument that is left out.
	mediaArgs struct {
		ColorScheme   jsontext.Value `json:"colorScheme,omitzero" enum:"light|dark"`
		Media         jsontext.Value `json:"media,omitzero" enum:"screen|print"`
		ReducedMotion jsontext.Value `json:"reducedMotion,omitzero" enum:"reduce|no-preference" hidden:""`
		ForcedColors  jsontext.Value `json:"forcedColors,omitzero" enum:"active|none" hidden:""`
		Contrast      jsontext.Value `json:"contrast,omitzero" enum:"more|no-preference" hidden:""`
	}
)

// defaultWait is how long browser_wait_for waits for a text when it is given no time.
const defaultWait = 10 * time.Second

// goingTools move between pages and tabs.
func goingTools(h *hands.Hands) []Tool {
	return []Tool{
		browserTool(h, "navigate", changing, "Go to a URL; signs in to granted sites",
			func(ctx context.Context, d *hands.Driver, a navigateArgs) (string, error) {
				return d.Navigate(ctx, a.URL)
			}),
		browserTool(h, "navigate_back", changing, "Go back",
			func(ctx context.Context, d *hands.Driver, _ struct{}) (string, error) { return d.Back(ctx) }),
		browserTool(h, "tabs", changing, "Manage tabs", tabs),
		browserTool(h, "close", changing, "Close all tabs",
			func(ctx context.Context, d *hands.Driver, _ struct{}) (string, error) { return d.CloseTabs(ctx) }),
		browserTool(h, "wait_for", reading, "Wait for text, or seconds", waitFor),
		browserTool(h, "resize", changing, "Resize the viewport",
			func(ctx context.Context, d *hands.Driver, a resizeArgs) (string, error) {
				return d.Resize(ctx, a.Width, a.Height)
			}),
		browserTool(h, "emulate_media", changing, "Set CSS media", emulateMedia),
	}
}

func emulateMedia(ctx context.Context, d *hands.Driver, a mediaArgs) (string, error) {
	changes := map[string]string{}
	for feature, given := range map[string]jsontext.Value{
		hands.MediaType: a.Media, "prefers-color-scheme": a.ColorScheme, "prefers-reduced-motion": a.ReducedMotion,
		"forced-colors": a.ForcedColors, "prefers-contrast": a.Contrast,
	} {
		if given == nil {
			continue
		}
		var value string
		if json.Unmarshal(given, &value) != nil {
			return "", Invalidf("browser_emulate_media: each argument is a string, or null")
		}
		changes[feature] = value
	}
	return d.EmulateMedia(ctx, changes)
}

func tabs(ctx context.Context, d *hands.Driver, a tabsArgs) (string, error) {
	switch a.Action {
	case "new":
		return d.NewTab(ctx, a.URL)
	case "close":
		return d.CloseTab(ctx, a.Index)
	case "select":
		if a.Index == nil {
			return "", Invalidf("browser_tabs: select needs index")
		}
		return d.SelectTab(ctx, *a.Index)
	}
	return d.Tabs(ctx), nil
}

func waitFor(ctx context.Context, d *hands.Driver, a waitArgs) (string, error) {
	if a == (waitArgs{}) || a.Time < 0 || a.Time > hands.MaxWait.Seconds() {
		return "", Invalidf("browser_wait_for: give text, textGone, or a time of up to %.0f seconds", hands.MaxWait.Seconds())
	}
	return d.Wait(ctx, a.Text, a.TextGone, cmp.Or(time.Duration(a.Time*float64(time.Second)), defaultWait))
}
