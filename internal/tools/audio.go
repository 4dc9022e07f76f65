package tools

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"usher/internal/audio"
	"usher/internal/hands"
	"usher/internal/outcome"
	"usher/internal/scope"
)

// sampleRates has the default first.
var sampleRates = []int{24000, 16000, 48000}

type audioTab struct {
	Tab string `json:"session_id,omitzero" hidden:""`
}

type audioStart struct {
	audioTab
	Rate    int  `json:"sample_rate,omitzero" help:"24000, 16000 or 48000"`
	Restart bool `json:"restart,omitzero" help:"Reload a page that is already open"`
}

// audioStarted is a call, or why there is none.
type audioStarted struct {
	outcome.Outcome
	Code      string            `json:"error,omitzero"`
	Detail    string            `json:"detail,omitzero"`
	Tab       string            `json:"session_id,omitzero"`
	StreamURL string            `json:"stream_url,omitzero"`
	ClearURL  string            `json:"clear_url,omitzero"`
	Rate      int               `json:"sample_rate,omitzero"`
	Format    string            `json:"format,omitzero"`
	Channels  int               `json:"channels,omitzero"`
	Restarted *bool             `json:"restarted,omitzero"`
	Headers   map[string]string `json:"headers,omitzero"`
}

type audioStopped struct {
	outcome.Outcome
	Code     string `json:"error,omitzero"`
	Detail   string `json:"detail,omitzero"`
	Played   int64  `json:"played_ms"`
	Duration int64  `json:"duration_ms"`
}

const tabNotFound, whyNoTab = "BROWSER_TAB_NOT_FOUND", "session_id is not one of your tabs; leave it out for the current one"

type voice struct {
	hands *hands.Hands
	calls *audio.Calls
	base  string
}

// Audio returns the voice tools. The addresses that they give out begin with base.
func Audio(h *hands.Hands, calls *audio.Calls, base string) []Tool {
	v := voice{h, calls, base}
	return []Tool{
		New(Spec{Name: "browser_audio_start", Description: "Get URLs to hear the current tab and speak into its microphone. Call before opening the page."}, v.start),
		New(Spec{Name: "browser_audio_stop", Description: "End the audio call."}, v.stop),
	}
}

func audioRefusal(code, detail string) audioStarted {
	return audioStarted{Status: outcome.Error, Code: code, Detail: detail}
}

func (v voice) start(ctx context.Context, c *Call, args audioStart) (result audioStarted, err error) {
	if args.Rate = cmp.Or(args.Rate, sampleRates[0]); !slices.Contains(sampleRates, args.Rate) {
		return result, Invalidf("browser_audio_start: sample_rate is %d; use 24000, 16000 or 48000", args.Rate)
	}
	_, err = v.hands.Do(ctx, c.Agent, c.Context, func(ctx context.Context, d *hands.Driver) (string, error) {
		target, err := d.Target(ctx, args.Tab)
		if result = audioRefusal(tabNotFound, whyNoTab); target != nil {
			result, err = v.startOn(ctx, c, d, target, args)
		}
		return "", err
	})
	if failure, ok := errors.AsType[*hands.Failure](err); ok {
		result, err = audioRefusal("AUDIO_ENDED", failure.Error()), nil
	}
	return result, err
}

func (v voice) startOn(ctx context.Context, c *Call, d *hands.Driver, target *scope.Target, args audioStart) (audioStarted, error) {
	earlier := v.calls.Of(c.Agent.ID)
	call, err := v.calls.Start(ctx, c.Agent.Person, target, args.Rate)
	if errors.Is(err, audio.ErrBusy) {
		busy := audioRefusal("AUDIO_BUSY", "you have a call on another tab or at another rate; browser_audio_stop ends it")
		busy.Tab, busy.Rate = call.Tab, call.Rate
		return busy, nil
	}
	if reason, ended := errors.AsType[audio.Reason](err); ended {
		return audioRefusal("AUDIO_ENDED", string(reason)), nil
	}
	if err != nil {
		return audioStarted{}, err
	}
	// A repeated call must not throw the agent out of its meeting.
	restart := args.Restart && call != earlier && target.URL() != "about:blank"
	if restart {
		if _, err := d.Reload(ctx, target); err != nil {
			call.Stop()
			return audioRefusal("BROWSER_RESTART_FAILED", "the page could not be loaded again; start without restart, then navigate"), nil //nolint:nilerr // the refusal is the answer
		}
	}
	return audioStarted{
		Status: outcome.OK, Tab: call.Tab,
		StreamURL: v.base + call.Path + "/stream", ClearURL: v.base + call.Path + "/clear",
		Rate: call.Rate, Format: "pcm_s16le", Channels: 1, Restarted: &restart, Headers: map[string]string{},
	}, nil
}

// stop waits for the browser only to look up another tab than the call's, so a stuck page cannot keep a call open.
func (v voice) stop(ctx context.Context, c *Call, args audioTab) (audioStopped, error) {
	result, call := audioStopped{Status: outcome.OK}, v.calls.Of(c.Agent.ID)
	if args.Tab != "" && (call == nil || call.Tab != args.Tab) {
		var target *scope.Target
		_, err := v.hands.Do(ctx, c.Agent, c.Context, func(ctx context.Context, d *hands.Driver) (_ string, err error) {
			target, err = d.Target(ctx, args.Tab)
			return "", err
		})
		if target == nil {
			return audioStopped{Status: outcome.Error, Code: tabNotFound, Detail: whyNoTab}, err
		}
		args.Tab = target.ID
	}
	if call != nil && cmp.Or(args.Tab, call.Tab) == call.Tab {
		result.Played, result.Duration = call.Stop()
	}
	return result, nil
}
