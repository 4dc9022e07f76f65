package gate

import (
	"bytes"
	"strconv"

	"usher/internal/cdp"
	"usher/internal/scope"
)

// session is a CDP session that belongs to one client.
type session struct {
	*cdp.Session
	conn      *conn
	id        string // as the client knows it: empty for the connection's own
	tail      []byte // ends each of its messages
	isBrowser bool
	targetID  string
	context   *scope.Context // its target's, or the connection's default

	// Guarded by conn.mu.
	discover       targetFilter // nil while discovery is off
	auto           *autoAttach  // nil while auto-attach is off
	streams        map[string]bool
	downloadEvents bool
	pageDownloads  map[string]bool // those announced by Page.downloadWillBegin
}

func tailFor(sessionID string) []byte {
	if sessionID == "" {
		return []byte("}")
	}
	return []byte(`,"sessionId":"` + sessionID + `"}`)
}

// adopt makes a session the client's.
func (c *conn) adopt(s *session) *session {
	s.conn, s.tail, s.streams, s.pageDownloads = c, tailFor(s.id), map[string]bool{}, map[string]bool{}
	c.mu.Lock()
	c.sessions[s.id] = s
	c.mu.Unlock()
	s.Listen(s.onEvent)
	return s
}

func (c *conn) full() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.sessions) >= maxSessions
}

func (c *conn) session(id string) *session {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.sessions[id]
}

// sessionsWhere returns those that match. match runs under mu.
func (c *conn) sessionsWhere(match func(*session) bool) (found []*session) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.sessions {
		if match(s) {
			found = append(found, s)
		}
	}
	return found
}

func (c *conn) sessionsOn(targetID string) []*session {
	return c.sessionsWhere(func(s *session) bool { return s.targetID == targetID })
}

// emit sends the client an event, keeping params.
func (s *session) emit(method string, params []byte) {
	var space [96]byte
	head := append(append(append(space[:0], `{"method":"`...), method...), `","params":`...)
	s.conn.out.send(head, params, s.tail)
}

// reply sends the client a result or an error, keeping body.
func (c *conn) reply(id int64, tail []byte, failed bool, body []byte) {
	var space [48]byte
	head := strconv.AppendInt(append(space[:0], `{"id":`...), id, 10)
	if failed {
		head = append(head, `,"error":`...)
	} else {
		head = append(head, `,"result":`...)
	}
	c.out.send(head, body, tail)
}

// onAttached adopts a child session. The gate chooses those of a browser-level
// session; Chromium chooses a page's frames and workers, so they are checked here.
func (s *session) onAttached(m cdp.Message) {
	c, event := s.conn, parseObject(m.Body)
	info := parseObject(event.get("targetInfo"))
	child := &session{Session: s.Conn().Session(event.text("sessionId")), targetID: info.text("targetId")}
	child.id = child.ID()
	if child.isBrowser = info.text("type") == "browser"; child.isBrowser {
		child.context = c.home
	} else {
		child.context = c.context(info.text("browserContextId"))
	}
	if child.context == nil || scope.Privileged(info.text("url")) {
		child.Detach()
		return
	}
	if c.full() { // it was attached automatically
		child.Detach()
		c.release(child.targetID)
		return
	}
	c.adopt(child)
	params := m.Body
	if s.noteAttached(child) {
		params = bytes.Replace(params, []byte(`"waitingForDebugger":false`), []byte(`"waitingForDebugger":true`), 1)
	}
	s.emit(m.Method, params)
}

func (s *session) onDetached(m cdp.Message) {
	c := s.conn
	if c.session(parseObject(m.Body).text("sessionId")) == nil {
		return // it was never the client's
	}
	// Those under it have ended too, without an event.
	for _, ended := range c.sessionsWhere((*session).ended) {
		c.mu.Lock()
		delete(c.sessions, ended.id)
		c.mu.Unlock()
		if len(c.sessionsOn(ended.targetID)) == 0 {
			c.release(ended.targetID)
		}
	}
	s.emit(m.Method, m.Body)
}

func (s *session) ended() bool { return isClosed(s.Done()) }

func isClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}
