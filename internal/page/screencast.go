package page

import (
	"context"

	"usher/internal/cdp"
)

// Picture is a tab's viewport at one moment.
type Picture struct {
	JPEG          []byte
	Width, Height float64 // in CSS pixels
}

// Screencast passes show a picture whenever a tab's look changes, until ctx or the
// session ends, or show fails. Pictures that show is too slow for are dropped.
// The session must have no other screencast.
func Screencast(ctx context.Context, s *cdp.Session, show func(Picture) error) error {
	latest := make(chan Picture, 1)
	defer s.Listen(func(m cdp.Message) {
		var frame struct {
			Data []byte `json:"data"`
			ID   int    `json:"sessionId"`
			Size struct {
				Width  float64 `json:"deviceWidth"`
				Height float64 `json:"deviceHeight"`
			} `json:"metadata"`
		}
		if m.Method != "Page.screencastFrame" || m.Decode(&frame) != nil {
			return
		}
		// Chromium skips frames while it waits for this, and a skipped one may be the last.
		s.Start("Page.screencastFrameAck", cdp.Params{"sessionId": frame.ID})
		select {
		case <-latest:
		default:
		}
		latest <- Picture{frame.Data, frame.Size.Width, frame.Size.Height}
	})()
	defer s.Send("Page.stopScreencast", nil, nil)
	err := cdp.WaitAll(ctx,
		// A tab behind another draws nothing unless it believes that it has the focus.
		s.Start("Emulation.setFocusEmulationEnabled", cdp.Params{"enabled": true}),
		s.Start("Page.startScreencast", cdp.Params{"format": "jpeg", "quality": 75, "maxWidth": 1920, "maxHeight": 1920}))
	for err == nil {
		select {
		case picture := <-latest:
			err = show(picture)
		case <-s.Done():
			return ErrGone
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return asGone(err)
}
