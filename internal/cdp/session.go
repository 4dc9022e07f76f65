package cdp

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"slices"
	"sync"
)

// Params is a command's parameters, where a struct would be used only once.
type Params = map[string]any

// Session is the browser, or one attachment to a target.
type Session struct {
	conn   *Conn
	id     string
	parent *Session
	done   chan struct{}
	ended  bool // guarded by conn.mu

	mu        sync.Mutex
	listeners []*func(Message) // replaced, never changed in place
}

// ID is empty for the root session.
func (s *Session) ID() string { return s.id }

// Conn is the pipe that carries s.
func (s *Session) Conn() *Conn { return s.conn }

// Parent is the session that attached s, and that is told when it detaches.
func (s *Session) Parent() *Session { return s.parent }

// Done is closed when the session detaches or the pipe ends.
func (s *Session) Done() <-chan struct{} { return s.done }

// Send writes a command whose params are a valid JSON object or empty, and does
// not keep them. Unless it is nil, reply is called exactly once: on the reader,
// or before Send returns if the session has already ended.
func (s *Session) Send(method string, params []byte, reply func(Message)) {
	s.conn.send(s, method, params, reply)
}

// Pending is a command in flight.
type Pending struct {
	conn   *Conn
	id     int64
	method string
	err    error
	reply  chan Message
}

// Start writes a command without waiting, so that several share one round trip.
// Its reply may be ignored.
func (s *Session) Start(method string, params any) *Pending {
	p := &Pending{conn: s.conn, method: method, reply: make(chan Message, 1)}
	var body []byte
	if params != nil {
		if body, p.err = json.Marshal(params, lenient); p.err != nil {
			return p
		}
	}
	p.id = s.conn.send(s, method, body, func(m Message) { p.reply <- m })
	clear(body) // it may hold a secret on its way into a page
	return p
}

// Wait decodes the reply into result, which may be nil. Call it at most once.
func (p *Pending) Wait(ctx context.Context, result any) error {
	err := p.err
	if err == nil {
		select {
		case m := <-p.reply:
			err = m.Decode(result)
		case <-ctx.Done():
			p.conn.take(p.id)
			err = context.Cause(ctx)
		}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", p.method, err)
	}
	return nil
}

// WaitAll waits for commands whose results do not matter, up to the first failure.
func WaitAll(ctx context.Context, commands ...*Pending) error {
	for _, p := range commands {
		if err := p.Wait(ctx, nil); err != nil {
			return err
		}
	}
	return nil
}

// Call runs a command and decodes its reply into result, which may be nil.
// Nothing is sent once ctx has ended.
func (s *Session) Call(ctx context.Context, method string, params, result any) error {
	if ctx.Err() != nil {
		return fmt.Errorf("%s: %w", method, context.Cause(ctx))
	}
	return s.Start(method, params).Wait(ctx, result)
}

// Listen passes the session's events to f until stop is called.
func (s *Session) Listen(f func(Message)) (stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listeners = append(slices.Clip(s.listeners), &f)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.listeners = slices.DeleteFunc(slices.Clone(s.listeners), func(l *func(Message)) bool { return l == &f })
	}
}

func (s *Session) emit(m Message) {
	s.mu.Lock()
	listeners := s.listeners
	s.mu.Unlock()
	for _, f := range listeners {
		(*f)(m)
	}
}

func (s *Session) under(top *Session) bool {
	for ; s != nil; s = s.parent {
		if s == top {
			return true
		}
	}
	return false
}

// Attach opens a session on a target, as a child of s.
func (s *Session) Attach(ctx context.Context, targetID string) (*Session, error) {
	return s.attach(ctx, "Target.attachToTarget", Params{"targetId": targetID, "flatten": true})
}

// AttachToBrowser opens a further browser-level session, with auto-attach and
// discovery settings of its own.
func (s *Session) AttachToBrowser(ctx context.Context) (*Session, error) {
	return s.attach(ctx, "Target.attachToBrowserTarget", nil)
}

func (s *Session) attach(ctx context.Context, method string, params any) (*Session, error) {
	var attached struct {
		ID string `json:"sessionId"`
	}
	if err := s.Call(ctx, method, params, &attached); err != nil {
		return nil, err
	}
	return s.conn.Session(attached.ID), nil
}

// Detach ends the session without waiting.
func (s *Session) Detach() {
	if s.parent != nil {
		s.parent.Start("Target.detachFromTarget", Params{"sessionId": s.id})
	}
}
