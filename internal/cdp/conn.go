// Package cdp speaks the Chrome DevTools Protocol over Chromium's pipe and
// multiplexes its sessions. It has no types for the protocol's domains: callers
// declare the few fields that they use.
//
// Reply callbacks and listeners run on the connection's one reader, in the order
// that Chromium wrote. They may Send, but must never wait, and so never Call.
package cdp

import (
	"bufio"
	"io"
	"math"
	"net"
	"strconv"
	"sync"
)

// Conn is one browser's pipe.
type Conn struct {
	pipe    io.ReadWriteCloser
	writing sync.Mutex
	done    chan struct{}
	root    *Session

	mu       sync.Mutex
	lastID   int64
	pending  map[int64]call
	sessions map[string]*Session
}

type call struct {
	session *Session
	reply   func(Message)
}

// NewConn starts reading from pipe.
func NewConn(pipe io.ReadWriteCloser) *Conn {
	c := &Conn{pipe: pipe, done: make(chan struct{}), pending: map[int64]call{}, sessions: map[string]*Session{}}
	c.root = c.add("", nil)
	go c.read()
	return c
}

// Root is the browser-level session.
func (c *Conn) Root() *Session { return c.root }

// Session returns the attached session with that id. It is known from before
// the event or reply that announces it is delivered. One that has detached, or
// never existed, is returned already ended.
func (c *Conn) Session(id string) *Session {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := c.sessions[id]; s != nil {
		return s
	}
	s := &Session{conn: c, id: id, done: make(chan struct{}), ended: true}
	close(s.done)
	return s
}

// Done is closed once the pipe has ended and every pending command has failed.
func (c *Conn) Done() <-chan struct{} { return c.done }

// Close ends the pipe, which makes Chromium exit.
func (c *Conn) Close() error { return c.pipe.Close() }

func (c *Conn) add(id string, parent *Session) *Session {
	s := &Session{conn: c, id: id, parent: parent, done: make(chan struct{})}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sessions[id] = s
	return s
}

func (c *Conn) send(s *Session, method string, params []byte, reply func(Message)) (id int64) {
	c.mu.Lock()
	// Chromium's ids are 32 bits wide.
	c.lastID = c.lastID%math.MaxInt32 + 1
	id = c.lastID
	ended := s.ended
	if !ended && reply != nil {
		c.pending[id] = call{s, reply}
	}
	c.mu.Unlock()
	if ended {
		if reply != nil {
			reply(gone(id, s.id))
		}
		return id
	}

	head := strconv.AppendInt(append(make([]byte, 0, 160), `{"id":`...), id, 10)
	if s.id != "" {
		head = append(append(append(head, `,"sessionId":"`...), s.id...), '"')
	}
	head = append(strconv.AppendQuote(append(head, `,"method":`...), method), `,"params":`...)
	if len(params) == 0 {
		params = []byte("{}")
	}
	frame := net.Buffers{head, params, []byte("}\x00")}
	c.writing.Lock()
	_, err := frame.WriteTo(c.pipe)
	c.writing.Unlock()
	if err != nil {
		_ = c.pipe.Close() // the reader then fails everything that is pending
	}
	return id
}

func (c *Conn) take(id int64) (call, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	pending, ok := c.pending[id]
	delete(c.pending, id)
	return pending, ok
}

func (c *Conn) read() {
	defer close(c.done)
	defer func() { c.end(c.root)() }()
	in := bufio.NewReaderSize(c.pipe, 256<<10)
	for {
		frame, err := in.ReadBytes(0)
		if err != nil {
			_ = c.pipe.Close()
			return
		}
		m, ok := split(frame[:len(frame)-1])
		switch {
		case !ok: // only a complaint about a frame with no id, which usher never sends
		case m.Method != "":
			c.dispatch(m)
		default:
			if pending, ok := c.take(m.ID); ok {
				pending.reply(m)
			}
		}
	}
}

func (c *Conn) dispatch(m Message) {
	s := c.Session(m.Session)
	var child struct {
		ID string `json:"sessionId"`
	}
	switch m.Method {
	case "Target.attachedToTarget":
		if m.Decode(&child) == nil {
			c.add(child.ID, s)
		}
	case "Target.detachedFromTarget":
		if m.Decode(&child) == nil && child.ID != "" {
			defer c.end(c.Session(child.ID))() // so that listeners learn why the commands fail
		}
	}
	s.emit(m)
}

// end retires a session and those under it. Chromium answers none of their
// pending commands, so it returns a function that fails them.
func (c *Conn) end(top *Session) (failPending func()) {
	c.mu.Lock()
	for id, s := range c.sessions {
		if s.under(top) {
			s.ended = true
			close(s.done)
			delete(c.sessions, id)
		}
	}
	orphans := map[int64]call{}
	for id, pending := range c.pending {
		if pending.session.ended {
			orphans[id] = pending
			delete(c.pending, id)
		}
	}
	c.mu.Unlock()
	return func() {
		for id, pending := range orphans {
			pending.reply(gone(id, pending.session.id))
		}
	}
}
