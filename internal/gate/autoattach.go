package gate

import (
	"context"
	"slices"
	"sync"
	"time"

	"usher/internal/cdp"
	"usher/internal/scope"
)

const (
	// stuckAfter is how long a new client waits for a tab that does not answer.
	stuckAfter = 3 * time.Second
	// holdLimit is how long one client can keep a new tab from its agent's others.
	holdLimit = 15 * time.Second
)

// autoAttach is a browser-level session's Target.setAutoAttach.
type autoAttach struct {
	wait     bool
	filter   targetFilter
	attached map[string]*attachment // by target id
}

type attachment struct {
	paused  bool
	session *session // nil until Chromium reports it
}

// wants reports whether the session has yet to attach to t, and notes that it will.
func (s *session) wants(t *scope.Target) (a *attachment, wait bool) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	topLevel := t.IsTab() || t.Type == "tab" || t.Type == "service_worker" || t.Type == "shared_worker"
	if s.auto == nil || !topLevel || !s.auto.filter.admits(t.Type) || s.auto.attached[t.ID] != nil {
		return nil, false
	}
	s.auto.attached[t.ID] = &attachment{}
	return s.auto.attached[t.ID], s.auto.wait
}

func (s *session) forgetAttachment(targetID string) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	if s.auto != nil {
		delete(s.auto.attached, targetID)
	}
}

// noteAttached reports whether the gate is keeping a new child's target paused for it.
func (s *session) noteAttached(child *session) (paused bool) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	if s.auto == nil {
		return false
	}
	a := s.auto.attached[child.targetID]
	if a == nil || a.session != nil {
		return false
	}
	a.session = child
	return a.paused
}

// runner returns the target that runs t's scripts.
func runner(t *scope.Target) *scope.Target {
	if t.Page != nil {
		return t.Page
	}
	return t
}

func (s *session) attach(t *scope.Target) {
	s.Send("Target.attachToTarget", encode(cdp.Params{"targetId": t.ID, "flatten": true}), func(m cdp.Message) {
		if m.Failed {
			s.conn.release(runner(t).ID)
		}
	})
}

func (s *session) attachNew(t *scope.Target) {
	a, wait := s.wants(t)
	if a == nil {
		return
	}
	var lent *cdp.Session
	if wait {
		lent = t.TakeSession()
		paused := s.conn.hold(runner(t), lent)
		s.conn.mu.Lock()
		a.paused = paused
		s.conn.mu.Unlock()
	}
	if lent == nil {
		s.attach(t)
	} else {
		s.borrow(lent, t)
	}
}

// borrow makes a session of the scope's look and end like a child of s.
func (s *session) borrow(lent *cdp.Session, t *scope.Target) {
	event := object{{[]byte("targetInfo"), t.Info()}}.with("sessionId", lent.ID()).with("waitingForDebugger", false)
	s.onAttached(cdp.Message{Method: "Target.attachedToTarget", Body: event.encode()})

	detached := sync.OnceFunc(func() {
		s.onDetached(cdp.Message{Method: "Target.detachedFromTarget", Body: encode(cdp.Params{"sessionId": lent.ID(), "targetId": t.ID})})
	})
	// The listener tells the client in Chromium's order; the goroutine covers what it cannot see.
	stop := lent.Parent().Listen(func(cdp.Message) {
		if isClosed(lent.Done()) {
			detached()
		}
	})
	go func() {
		defer stop()
		if !closedBefore(lent.Done(), s.Done()) {
			lent.Detach()
			<-lent.Done()
		}
		detached()
	}()
}

// hold keeps a new target paused until the client sends Runtime.runIfWaitingForDebugger.
func (c *conn) hold(t *scope.Target, lent *cdp.Session) bool {
	release := t.Hold()
	if release == nil {
		return false
	}
	c.release(t.ID) // an earlier hold, for another of the client's sessions
	timer := time.AfterFunc(holdLimit, func() { c.release(t.ID) })
	c.mu.Lock()
	defer c.mu.Unlock()
	c.holds[t.ID] = func() {
		timer.Stop()
		if lent != nil {
			lent.Send("Runtime.runIfWaitingForDebugger", nil, nil)
		}
		release()
	}
	return true
}

func (c *conn) release(targetID string) {
	c.mu.Lock()
	release := c.holds[targetID]
	delete(c.holds, targetID)
	c.mu.Unlock()
	if release != nil {
		release()
	}
}

func resume(cmd *command) error {
	cmd.sent = func() { cmd.conn.release(cmd.session.targetID) }
	return nil
}

// autoAttachOwn answers at browser level. A page's auto-attach goes to Chromium.
func autoAttachOwn(cmd *command) error {
	c, s := cmd.conn, cmd.session
	if !s.isBrowser {
		return nil
	}
	var params struct {
		On   bool `json:"autoAttach"`
		Wait bool `json:"waitForDebuggerOnStart"`
	}
	filter, err := cmd.filter()
	if err == nil {
		err = cmd.decode(&params)
	}
	if err != nil {
		return err
	}
	var existing []*scope.Target
	c.Scope.Steady(func() {
		s.setAuto(params.On, params.Wait, filter)
		existing = slices.DeleteFunc(c.targets(c.follows), func(t *scope.Target) bool {
			a, _ := s.wants(t)
			return a == nil
		})
	})
	cmd.answerLater(func(ctx context.Context) (any, error) {
		s.attachExisting(ctx, existing)
		return nil, c.settle(ctx)
	})
	return nil
}

func (s *session) setAuto(on, wait bool, filter targetFilter) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	switch {
	case on && s.auto == nil:
		s.auto = &autoAttach{wait, filter, map[string]*attachment{}}
	case on:
		s.auto.wait, s.auto.filter = wait, filter
	case s.auto != nil:
		for _, a := range s.auto.attached {
			if a.session != nil {
				go a.session.Detach()
			}
		}
		s.auto = nil
	}
}

// attachExisting keeps a stuck tab back until it recovers: Playwright does not
// finish connecting until every tab that it was told of has answered.
func (s *session) attachExisting(ctx context.Context, targets []*scope.Target) {
	answers := make([]<-chan struct{}, len(targets))
	for i, t := range targets {
		if page := runner(t); page.IsTab() {
			s.conn.gate.dismissOrphanDialog(page)
			answers[i] = page.Answering()
		}
	}
	patience, cancel := context.WithTimeout(ctx, stuckAfter)
	defer cancel()
	for i, t := range targets {
		if answers[i] == nil || closedBefore(answers[i], patience.Done()) {
			s.attach(t)
			continue
		}
		s.conn.pending.Add(1)
		go func() {
			defer s.conn.pending.Add(-1)
			if closedBefore(answers[i], s.Done()) {
				s.attach(t)
			}
		}()
	}
}

// closedBefore waits for either channel, and reports whether the first is closed.
func closedBefore(first, second <-chan struct{}) bool {
	select {
	case <-first:
	case <-second:
	}
	return isClosed(first)
}

// settle waits until the client has been told of every attachment asked for so
// far. Clients expect that before the reply to the command that caused them.
func (c *conn) settle(ctx context.Context) error {
	return c.root.Call(ctx, "Target.getTargetInfo", nil, nil)
}
