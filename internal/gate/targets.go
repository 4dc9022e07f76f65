package gate

import (
	"encoding/json/jsontext"

	"usher/internal/cdp"
	"usher/internal/scope"
)

// Chromium's discovery and browser-level auto-attach cover every context, so
// the gate provides both itself, from the scope's events.

// targetFilter is Target.TargetFilter: the first entry that matches decides.
type targetFilter []struct {
	Type    string `json:"type"`
	Exclude bool   `json:"exclude"`
}

func (f targetFilter) admits(kind string) bool {
	for _, entry := range f {
		if entry.Type == "" || entry.Type == kind {
			return !entry.Exclude
		}
	}
	return false
}

func (cmd *command) filter() (filter targetFilter, err error) {
	if err = cmd.param("filter", &filter); filter == nil {
		filter = targetFilter{{"browser", true}, {"tab", true}, {}}
	}
	return filter, err
}

func describe(info jsontext.Value) []byte { return object{{[]byte("targetInfo"), info}}.encode() }

func discover(cmd *command) error {
	c, s := cmd.conn, cmd.session
	var on bool
	filter, err := cmd.filter()
	if err == nil {
		err = cmd.param("discover", &on)
	}
	if err != nil {
		return err
	}
	if !on {
		filter = nil
	}
	c.Scope.Steady(func() {
		c.mu.Lock()
		before := s.discover
		s.discover = filter
		c.mu.Unlock()
		isNew := func(kind string) bool { return filter.admits(kind) && !before.admits(kind) }
		if s.isBrowser && isNew("browser") {
			s.emit("Target.targetCreated", describe(c.browserInfo))
		}
		for _, t := range c.targets(c.follows) {
			if isNew(t.Type) {
				s.emit("Target.targetCreated", describe(t.Info()))
			}
		}
		cmd.answer(nil)
	})
	return nil
}

func (c *conn) onTarget(e scope.Event) {
	t := e.Target
	if e.Kind == scope.Closed {
		c.release(t.ID)
		for _, s := range c.sessionsOn(t.ID) {
			s.Detach() // the scope has taken the target away before Chromium has closed it
		}
	}
	if !c.follows(t.Context) {
		return
	}
	for _, s := range c.sessionsWhere(func(s *session) bool { return s.discover.admits(t.Type) }) {
		switch e.Kind {
		case scope.Opened:
			s.emit("Target.targetCreated", describe(t.Info()))
		case scope.Changed:
			s.emit("Target.targetInfoChanged", describe(t.Info()))
		case scope.Crashed:
			s.emit("Target.targetCrashed", e.Params)
		case scope.Closed:
			s.emit("Target.targetDestroyed", encode(cdp.Params{"targetId": t.ID}))
		}
	}
	for _, s := range c.sessionsWhere(func(s *session) bool { return s.auto != nil }) {
		switch e.Kind {
		case scope.Opened:
			s.attachNew(t)
		case scope.Closed:
			s.forgetAttachment(t.ID)
		}
	}
}
