package gate

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"

	"usher/internal/cdp"
	"usher/internal/scope"
)

// The error codes that Chromium uses.
const (
	codeInvalidRequest = -32600
	codeUnknownMethod  = -32601
)

// command is a request on its way through its method's steps. Unless a step
// answers it, it then goes to Chromium. Its params last only as long as the steps run.
type command struct {
	request
	conn    *conn
	session *session
	via     *session       // the session that carries it to Chromium
	changed bool           // params differ from raw
	in      *scope.Context // where Chromium will carry it out
	size    int64          // of its params as they came

	// onResult rewrites a successful reply, on the pipe's reader.
	onResult func(jsontext.Value) jsontext.Value
	// sent runs once the command is in the pipe.
	sent func()
	// replied runs once Chromium has answered, however.
	replied func()
	// answered means that a step has replied, or will.
	answered bool
}

// step checks one thing that a command names, changes it, or answers it.
type step func(*command) error

func (c *conn) handle(r request, err error) {
	if err != nil {
		c.refuseMalformed(r, err)
		return
	}
	s := c.session(r.sessionID)
	if s == nil {
		c.reply(r.id, tailFor(r.sessionID), true, encode(cdp.Error{Code: cdp.CodeGone, Message: "Session with given id not found."}))
		return
	}
	cmd := &command{request: r, conn: c, session: s, via: s, in: s.context, size: int64(len(r.raw))}
	if err := cmd.check(); err != nil {
		cmd.refuse(err)
	} else if !cmd.answered {
		cmd.forward()
	}
	cmd.dropParams()
}

// dropParams keeps a command that awaits its reply from holding on to the whole
// buffer that it was read into, which may be far larger than its params.
func (cmd *command) dropParams() { cmd.raw, cmd.params = nil, nil }

func (c *conn) refuseMalformed(r request, err error) {
	failure := encode(cdp.Error{Code: codeInvalidRequest, Message: fmt.Sprintf("usher cannot read this command: %.300s", err)})
	if r.hasID {
		c.reply(r.id, tailFor(r.sessionID), true, failure)
	} else {
		c.out.send([]byte(`{"error":`), failure, []byte("}"))
	}
}

func (cmd *command) check() error {
	c := cmd.conn
	rule, ok := allowed[cmd.method]
	switch {
	case !ok:
		return refusalOf(cmd.method)
	case cmd.session.isBrowser && !rule.atBrowser:
		return errors.New("send it on a page's session: at browser level it would reach other agents' pages")
	case c.pending.Load() >= maxPending || c.share.unanswered.Load()+cmd.size > maxPendingBytes:
		return fmt.Errorf("a connection may have %d commands, and an agent %d MiB of them, unanswered: wait for replies", maxPending, maxPendingBytes>>20)
	}
	for _, step := range rule.steps {
		if err := step(cmd); err != nil {
			return err
		}
	}
	return nil
}

// owe counts the command as unanswered, by sign: 1 or -1.
func (cmd *command) owe(sign int64) {
	cmd.conn.pending.Add(sign)
	cmd.conn.share.unanswered.Add(sign * cmd.size)
}

func (cmd *command) forward() {
	params := cmd.raw
	if cmd.changed {
		params = cmd.params.encode()
	}
	cmd.owe(1)
	cmd.via.Send(cmd.method, params, cmd.onReply)
	if cmd.sent != nil {
		cmd.sent()
	}
}

func (cmd *command) onReply(m cdp.Message) {
	cmd.owe(-1)
	if cmd.replied != nil {
		cmd.replied()
	}
	if !m.Failed && cmd.onResult != nil {
		m.Body = cmd.onResult(m.Body)
	}
	cmd.conn.reply(cmd.id, cmd.session.tail, m.Failed, m.Body)
}

func (cmd *command) refuse(err error) {
	failure, ok := errors.AsType[*cdp.Error](err)
	if !ok {
		failure = &cdp.Error{Code: cdp.CodeRefused, Message: "usher refused " + cmd.method + ": " + err.Error()}
	}
	cmd.conn.reply(cmd.id, cmd.session.tail, true, encode(failure))
}

// answer replies in Chromium's place. A nil result is an empty one.
func (cmd *command) answer(result any) {
	cmd.answered = true
	if result == nil {
		result = struct{}{}
	}
	cmd.conn.reply(cmd.id, cmd.session.tail, false, encode(result))
}

// answerLater is answer for work that waits, which must not hold up the client's other commands.
func (cmd *command) answerLater(work func(ctx context.Context) (result any, err error)) {
	cmd.answered = true
	cmd.owe(1)
	later := *cmd
	later.dropParams()
	go func() {
		result, err := work(later.conn.life)
		later.owe(-1)
		if err != nil {
			later.refuse(err)
		} else {
			later.answer(result)
		}
	}()
}

// param decodes a parameter, and leaves into as it is when there is none. A name
// that differs only in case is refused: Chromium would ignore it in silence.
func (cmd *command) param(name string, into any) error {
	for _, m := range cmd.params {
		if string(m.name) != name && bytes.EqualFold(m.name, []byte(name)) {
			return invalid("%s must be spelled %s", m.name, name)
		}
	}
	if value := cmd.params.get(name); value != nil && json.Unmarshal(value, into, lenient) != nil {
		return invalid("%s has the wrong type", name)
	}
	return nil
}

// decode reads every parameter that a step answers from.
func (cmd *command) decode(into any) error {
	if cmd.raw == nil {
		return nil
	}
	if err := json.Unmarshal(cmd.raw, into, lenient); err != nil {
		return invalid("%.200s", err)
	}
	return nil
}

func (cmd *command) set(name string, value any) {
	cmd.params, cmd.changed = cmd.params.with(name, value), true
}

func invalid(format string, args ...any) error {
	return &cdp.Error{Code: cdp.CodeInvalid, Message: "Invalid parameters: " + fmt.Sprintf(format, args...)}
}

// drop is a step that leaves a parameter out.
func drop(name string) step {
	return func(cmd *command) error {
		if cmd.params.get(name) != nil {
			cmd.params, cmd.changed = cmd.params.without(name), true
		}
		return nil
	}
}

// refuseIf is a step that refuses a parameter unless it is false, empty or absent.
func refuseIf(name, why string) step {
	return func(cmd *command) error {
		var value jsontext.Value
		if err := cmd.param(name, &value); err != nil {
			return err
		}
		switch string(value) {
		case "", "null", "false", `""`, "[]":
			return nil
		}
		return errors.New(why)
	}
}
