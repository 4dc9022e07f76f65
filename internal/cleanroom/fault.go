package cleanroom

import (
	"encoding/json/v2"
	"errors"
	"slices"

	"usher/internal/cdp"
	"usher/internal/outcome"
)

// overtaken are Chromium's codes for a command about a session, frame or request that has gone.
var overtaken = []int{cdp.CodeGone, cdp.CodeRefused, cdp.CodeInvalid}

// must sends a command that nobody waits for. If it fails, a check is off or a request
// hangs, and what the page then shows says nothing about the site: the run ends.
func (c *cell) must(s *cdp.Session, method string, params cdp.Params) {
	body, _ := json.Marshal(params) // they hold only strings and booleans
	s.Send(method, body, func(m cdp.Message) {
		if failure, ok := errors.AsType[*cdp.Error](m.Decode(nil)); ok && !slices.Contains(overtaken, failure.Code) {
			c.fault.CompareAndSwap(nil, new(stop(outcome.BrowserError, "the browser failed at %s", method)))
			c.wake()
		}
	})
}

func (c *cell) failure() error {
	if err := c.fault.Load(); err != nil {
		return *err
	}
	return nil
}
