package gate

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"

	"usher/internal/cdp"
	"usher/internal/scope"
)

// What is another agent's gets the answer that Chromium gives for what does not
// exist, which is also the text that clients look for.
var (
	errNoContext = &cdp.Error{Code: cdp.CodeInvalid, Message: "Failed to find browser context with given id"}
	errNoTarget  = &cdp.Error{Code: cdp.CodeInvalid, Message: "No target with given id found"}
	errNoSession = &cdp.Error{Code: cdp.CodeInvalid, Message: "No session with given id"}
	errNoWindow  = &cdp.Error{Code: cdp.CodeRefused, Message: "Browser window not found: get its id from Browser.getWindowForTarget"}
	errNoStream  = &cdp.Error{Code: cdp.CodeInvalid, Message: "Invalid stream handle"}
)

// context returns the context that the command names, or else its session's.
func (cmd *command) context() (*scope.Context, error) {
	var id string
	if err := cmd.param("browserContextId", &id); err != nil {
		return nil, err
	}
	if id == "" {
		return cmd.session.context, nil
	}
	if in := cmd.conn.context(id); in != nil {
		return in, nil
	}
	return nil, errNoContext
}

// ownContext always names the context: to Chromium, an omitted one is the browser's own.
func ownContext(cmd *command) error {
	in, err := cmd.context()
	if err != nil {
		return err
	}
	cmd.set("browserContextId", in.ID)
	cmd.via, cmd.in = cmd.conn.root, in
	return nil
}

// ownTarget lets the id be omitted, which means the session's own target.
func ownTarget(cmd *command) error {
	c := cmd.conn
	var id *string
	if err := cmd.param("targetId", &id); err != nil || id == nil {
		return err
	}
	if slices.ContainsFunc(c.targets(c.reaches), func(t *scope.Target) bool { return t.ID == *id }) {
		return nil
	}
	return errNoTarget
}

// ownTargetOrBrowser also lets a browser-level session name itself, as Puppeteer does.
func ownTargetOrBrowser(cmd *command) error {
	if cmd.session.isBrowser && cmd.params.text("targetId") == parseObject(cmd.conn.browserInfo).text("targetId") {
		return nil
	}
	return ownTarget(cmd)
}

// ownSession is for Target.detachFromTarget.
func ownSession(cmd *command) error {
	var id *string
	if err := cmd.param("sessionId", &id); err != nil {
		return err
	}
	if id == nil {
		return nil
	}
	child := cmd.conn.session(*id)
	if *id == "" || child == nil {
		return errNoSession
	}
	cmd.via = &session{Session: child.Parent()} // the scope's, if it is borrowed
	return nil
}

// roomForSession counts the sessions that have been asked for too, or a burst would all find room.
func roomForSession(cmd *command) error {
	c := cmd.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.sessions)+int(c.attaching.Load()) >= maxSessions {
		return fmt.Errorf("a connection may have %d sessions: detach one first", maxSessions)
	}
	c.attaching.Add(1)
	cmd.replied = func() { c.attaching.Add(-1) }
	return nil
}

// flat refuses the old kind of session, whose messages travel inside others, unchecked.
func flat(cmd *command) error {
	var flatten bool
	if err := cmd.param("flatten", &flatten); err != nil || flatten {
		return err
	}
	if cmd.method == "Target.setAutoAttach" && string(cmd.params.get("autoAttach")) == "false" {
		return nil
	}
	return errors.New("pass flatten: true; nested sessions are not supported")
}

// learnWindow notes the window of one of the client's tabs. No window holds tabs of two contexts.
func learnWindow(cmd *command) error {
	c := cmd.conn
	cmd.onResult = func(result jsontext.Value) jsontext.Value {
		var id float64
		if json.Unmarshal(parseObject(result).get("windowId"), &id) == nil {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.windows[id] = true
		}
		return result
	}
	return nil
}

func ownWindow(cmd *command) error {
	var id float64
	if err := cmd.param("windowId", &id); err != nil {
		return err
	}
	cmd.conn.mu.Lock()
	defer cmd.conn.mu.Unlock()
	if !cmd.conn.windows[id] {
		return errNoWindow
	}
	return nil
}

// learnStream notes the stream in a result.
func learnStream(cmd *command) error {
	cmd.onResult = func(result jsontext.Value) jsontext.Value {
		if len(result) < 1024 { // a longer one is the data itself
			cmd.session.noteStream(parseObject(result))
		}
		return result
	}
	return nil
}

func (s *session) noteStream(fields object) {
	handle := fields.text("stream")
	if uuid := fields.text("uuid"); uuid != "" {
		handle = "blob:" + uuid
	}
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.streams[handle] = handle != ""
}

func ownStream(cmd *command) error {
	var handle string
	if err := cmd.param("handle", &handle); err != nil {
		return err
	}
	cmd.conn.mu.Lock()
	defer cmd.conn.mu.Unlock()
	if !cmd.session.streams[handle] {
		return errNoStream
	}
	if cmd.method == "IO.close" {
		delete(cmd.session.streams, handle)
	}
	return nil
}

// onlyOwnTargets filters the result of Target.getTargets.
func onlyOwnTargets(cmd *command) error {
	c := cmd.conn
	cmd.via = c.root
	cmd.onResult = func(result jsontext.Value) jsontext.Value {
		own := map[string]bool{}
		for _, t := range c.targets(c.reaches) {
			own[t.ID] = true
		}
		infos := keep(parseObject(result).get("targetInfos"), func(info jsontext.Value) bool { return own[parseObject(info).text("targetId")] })
		return object{{[]byte("targetInfos"), infos}}.encode()
	}
	return nil
}

// keep filters a JSON array. Anything else becomes an empty one.
func keep(array jsontext.Value, wanted func(jsontext.Value) bool) jsontext.Value {
	return encode(slices.DeleteFunc(elements(array), func(v jsontext.Value) bool { return !wanted(v) }))
}

func elements(array jsontext.Value) (all []jsontext.Value) {
	if json.Unmarshal(array, &all, lenient, jsontext.AllowDuplicateNames(true)) != nil {
		return nil
	}
	return all
}
