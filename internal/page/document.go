package page

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"strings"
	"sync"

	"usher/internal/cdp"
)

const (
	worldName     = "usher"
	notifyBinding = "usherNotify"
)

// Document is usher's isolated world in one document of a frame. Once the frame
// navigates, its calls fail with ErrGone: none can reach the next document.
type Document struct {
	Frame   *Frame
	Session *cdp.Session // the tab's, or an out-of-process frame's

	id int64
	// Plain ids repeat from one renderer to the next, so calls name this one.
	uniqueID string
	inject   sync.Once
}

// Object is a handle on a value in a Document. As an argument it is that value.
type Object string

// ScriptError is an exception thrown by a called function.
type ScriptError struct{ Text string }

func (e *ScriptError) Error() string { return e.Text }

type contextInfo struct {
	ID       int64  `json:"id"`
	UniqueID string `json:"uniqueId"`
	Name     string `json:"name"`
	Aux      struct {
		FrameID string `json:"frameId"`
	} `json:"auxData"`
}

func (p *Page) addDocument(s *cdp.Session, c contextInfo) {
	if c.Name == worldName {
		f := p.frame(c.Aux.FrameID, nil)
		f.document = &Document{Frame: f, Session: s, id: c.ID, uniqueID: c.UniqueID}
	}
}

func (p *Page) dropDocuments(gone func(*Document) bool) {
	for _, f := range p.frames {
		if f.document != nil && gone(f.document) {
			f.document = nil
		}
	}
}

// Current returns the frame's document, or nil between two.
func (f *Frame) Current() *Document {
	f.page.mu.Lock()
	defer f.page.mu.Unlock()
	return f.document
}

// Document waits until the frame has a document.
func (f *Frame) Document(ctx context.Context) (*Document, error) {
	var d *Document
	err := f.page.Wait(ctx, func() bool {
		f.page.mu.Lock()
		defer f.page.mu.Unlock()
		d = f.document
		return d != nil || f.page.frames[f.ID] != f
	})
	if err == nil && d == nil {
		err = ErrGone
	}
	return d, err
}

// Live reports whether d is still its frame's document.
func (d *Document) Live() bool { return d.Frame.Current() == d && !d.Frame.page.Closed() }

// Call runs a JavaScript function, given as source, waits for its promise if it
// returns one, and decodes the value into result, which may be nil. Arguments
// travel as values, never as source.
func (d *Document) Call(ctx context.Context, function string, result any, args ...any) error {
	returned, err := d.call(ctx, function, true, args)
	if err != nil || len(returned.Value) == 0 {
		return err
	}
	return cdp.Message{Body: returned.Value}.Decode(result)
}

// Handle is Call for a function that returns an object, such as an element.
// The handle is empty if it returns none.
func (d *Document) Handle(ctx context.Context, function string, args ...any) (Object, error) {
	returned, err := d.call(ctx, function, false, args)
	return returned.ObjectID, err
}

type remoteObject struct {
	Value       jsontext.Value `json:"value"`
	ObjectID    Object         `json:"objectId"`
	Description string         `json:"description"`
}

// Prepare starts loading the script without waiting. The first call does it otherwise.
func (d *Document) Prepare() {
	d.inject.Do(func() {
		if script := d.Frame.page.options.Script; script != "" {
			d.Session.Start("Runtime.evaluate", cdp.Params{"expression": script + ";0", "uniqueContextId": d.uniqueID})
		}
	})
}

func (d *Document) call(ctx context.Context, function string, byValue bool, args []any) (remoteObject, error) {
	d.Prepare()
	arguments := make([]cdp.Params, len(args))
	for i, arg := range args {
		if object, ok := arg.(Object); ok {
			arguments[i] = cdp.Params{"objectId": object}
		} else {
			arguments[i] = cdp.Params{"value": arg}
		}
	}
	var reply struct {
		Result remoteObject `json:"result"`
		Thrown *struct {
			Text      string       `json:"text"`
			Exception remoteObject `json:"exception"`
		} `json:"exceptionDetails"`
	}
	err := d.Session.Call(ctx, "Runtime.callFunctionOn", cdp.Params{
		"functionDeclaration": function, "arguments": arguments, "uniqueContextId": d.uniqueID,
		"returnByValue": byValue, "awaitPromise": true,
	}, &reply)
	if err == nil && reply.Thrown != nil {
		err = &ScriptError{strings.TrimSpace(reply.Thrown.Text + " " + reply.Thrown.Exception.Description)}
	}
	return reply.Result, asGone(err)
}

// asGone recognises the ways in which Chromium says that a document has ended.
func asGone(err error) error {
	failure, ok := errors.AsType[*cdp.Error](err)
	if !ok {
		return err
	}
	text := strings.ToLower(failure.Message)
	if failure.Code == cdp.CodeGone || strings.Contains(text, "context") || strings.Contains(text, "navigated or closed") {
		return fmt.Errorf("%w: %w", ErrGone, err)
	}
	return err
}

// Resolve returns a handle on the node with a backend id.
func (d *Document) Resolve(ctx context.Context, backendNodeID int64) (Object, error) {
	var resolved struct {
		Object remoteObject `json:"object"`
	}
	err := d.Session.Call(ctx, "DOM.resolveNode", cdp.Params{"backendNodeId": backendNodeID, "executionContextId": d.id}, &resolved)
	return resolved.Object.ObjectID, asGone(err)
}
