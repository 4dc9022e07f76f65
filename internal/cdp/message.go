package cdp

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"strconv"
)

// lenient accepts the lone surrogates that page text may carry.
var lenient = jsontext.AllowInvalidUTF8(true)

// Message is a reply or an event. Body is its receivers' to keep, not to change.
type Message struct {
	ID      int64          // of a reply
	Method  string         // of an event
	Session string         // empty at browser level
	Failed  bool           // Body is an error, not a result
	Body    jsontext.Value // the result, error or params object, unparsed
}

// Decode reads Body into v, or returns the *Error of a failed reply.
func (m Message) Decode(v any) error {
	if m.Failed {
		failure := &Error{}
		if err := json.Unmarshal(m.Body, failure, lenient); err != nil {
			return err
		}
		return failure
	}
	if v == nil {
		return nil
	}
	return json.Unmarshal(m.Body, v, lenient)
}

// Error is a command's failure. Every command that was pending on a session or
// connection that ended fails with CodeGone.
type Error struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
	Data    string `json:"data,omitempty"`
}

// Chromium's codes.
const (
	CodeRefused = -32000 // the command does not suit the present state
	CodeGone    = -32001 // the session does not exist
	CodeInvalid = -32602 // a parameter is wrong, or names what does not exist
)

func (e *Error) Error() string { return fmt.Sprintf("%s (%d)", e.Message, e.Code) }

func gone(id int64, session string) Message {
	return Message{ID: id, Session: session, Failed: true,
		Body: jsontext.Value(`{"code":-32001,"message":"Session with given id not found."}`)}
}

// split reads a frame's envelope from its two ends, so that a large body is
// never scanned. Chromium writes the id or method first, then one object, then
// the session id; an object ends in a brace, so a quote there is the envelope's.
func split(frame []byte) (m Message, ok bool) {
	rest, ok := bytes.CutSuffix(frame, []byte("}"))
	if !ok {
		return m, false
	}
	if quoted, has := bytes.CutSuffix(rest, []byte(`"`)); has {
		const key = `,"sessionId":"`
		at := bytes.LastIndex(quoted, []byte(key))
		if at < 0 {
			return m, false
		}
		m.Session, rest = string(quoted[at+len(key):]), quoted[:at]
	}
	if event, is := bytes.CutPrefix(rest, []byte(`{"method":"`)); is {
		method, body, found := bytes.Cut(event, []byte(`","params":`))
		m.Method, m.Body = string(method), body
		return m, found
	}
	reply, ok := bytes.CutPrefix(rest, []byte(`{"id":`))
	if !ok {
		return m, false
	}
	digits, body, _ := bytes.Cut(reply, []byte(","))
	id, err := strconv.ParseInt(string(digits), 10, 64)
	if err != nil {
		return m, false
	}
	m.ID = id
	if m.Body, ok = bytes.CutPrefix(body, []byte(`"result":`)); !ok {
		m.Body, ok = bytes.CutPrefix(body, []byte(`"error":`))
		m.Failed = true
	}
	return m, ok
}
