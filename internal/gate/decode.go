package gate

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"unicode/utf8"
)

// lenient accepts the lone surrogates that page text may carry.
var lenient = jsontext.AllowInvalidUTF8(true)

// maxDepth is a little below the nesting at which Chromium drops a command unanswered.
const maxDepth = 290

// request is a client's command. Its slices point into the message.
type request struct {
	id        int64
	hasID     bool
	method    string
	sessionID string
	raw       []byte // the params, or nil
	params    object
}

// decoder reads commands in one pass, copying no value. It accepts only JSON
// that Chromium cannot read in another way: valid, with no name twice at any
// depth and none of the names that matter spelled with an escape.
type decoder struct {
	input  bytes.Buffer
	tokens jsontext.Decoder
}

func (d *decoder) decode(message []byte) (request, error) {
	r, err := d.read(message, false)
	if errors.Is(err, jsontext.ErrDuplicateName) {
		r, _ = d.read(message, true) // only to address the refusal
	}
	switch {
	case err != nil:
	case !utf8.Valid(message):
		err = errors.New("the message is not UTF-8")
	case !r.hasID:
		err = errors.New(`the message needs an integer "id"`)
	case r.method == "":
		err = errors.New(`the message needs a string "method"`)
	case d.tooDeep(r.raw):
		err = fmt.Errorf("the params are nested more than %d deep", maxDepth)
	}
	return r, err
}

func (d *decoder) reset(data []byte, duplicates bool) *jsontext.Decoder {
	d.input = *bytes.NewBuffer(data) // the one reader that is decoded in place
	d.tokens.Reset(&d.input, lenient, jsontext.AllowDuplicateNames(duplicates))
	return &d.tokens
}

func (d *decoder) read(message []byte, duplicates bool) (r request, err error) {
	in := d.reset(message, duplicates)
	var wrong error // reading goes on after it, to learn the id and session
	err = eachMember(in, func(name []byte) error {
		if string(name) == "params" && in.PeekKind() == '{' {
			start := in.InputOffset()
			start += int64(bytes.IndexByte(message[start:], '{'))
			r.params, err = readObject(in)
			r.raw = message[start:max(start, in.InputOffset())]
			return err
		}
		value, err := in.ReadValue()
		if err == nil && !r.set(name, value) {
			wrong = fmt.Errorf("%.40q is not one of an integer id, a string method, an object params and a string sessionId", name)
		}
		return err
	})
	if err != nil {
		return r, err
	}
	if _, err := in.ReadToken(); !errors.Is(err, io.EOF) {
		return r, errors.New("there is text after the command")
	}
	if slices.ContainsFunc(r.params, func(m member) bool { return bytes.IndexByte(m.name, '\\') >= 0 }) {
		wrong = errors.New("the name of a parameter has an escape in it")
	}
	return r, wrong
}

func (r *request) set(name []byte, value jsontext.Value) (ok bool) {
	switch string(name) {
	case "id":
		id, err := strconv.ParseInt(string(value), 10, 64)
		r.id, r.hasID = id, err == nil
		return r.hasID
	case "method":
		r.method, ok = plainString(value)
	case "sessionId":
		r.sessionID, ok = plainString(value)
		ok = ok || value.Kind() == 'n'
	case "params":
		ok = value.Kind() == 'n'
	}
	return ok
}

// plainString reads a short string with no escapes, which can be quoted back as it is.
func plainString(value jsontext.Value) (string, bool) {
	if value.Kind() != '"' || len(value) > 200 || bytes.IndexByte(value, '\\') >= 0 || !utf8.Valid(value) {
		return "", false
	}
	return string(value[1 : len(value)-1]), true
}

func (d *decoder) tooDeep(params []byte) bool {
	if len(params) < 2*maxDepth || bytes.Count(params, []byte("{"))+bytes.Count(params, []byte("[")) <= maxDepth {
		return false
	}
	in := d.reset(params, true)
	for in.StackDepth() <= maxDepth {
		if _, err := in.ReadToken(); err != nil {
			return false
		}
	}
	return true
}

// object is a JSON object's members, in order and unparsed.
type object []member

type member struct {
	name  []byte // as written, without its quotes
	value jsontext.Value
}

// eachMember calls read with each name of the next object; read consumes the value.
func eachMember(in *jsontext.Decoder, read func(name []byte) error) error {
	if open, err := in.ReadToken(); err != nil || open.Kind() != '{' {
		return errors.New("it is not a JSON object")
	}
	for in.PeekKind() != '}' {
		name, err := in.ReadValue()
		if err == nil {
			err = read(name[1 : len(name)-1])
		}
		if err != nil {
			return err
		}
	}
	_, err := in.ReadToken()
	return err
}

func readObject(in *jsontext.Decoder) (o object, err error) {
	err = eachMember(in, func(name []byte) error {
		value, err := in.ReadValue()
		o = append(o, member{name, value})
		return err
	})
	return o, err
}

// parseObject splits an object that Chromium wrote. Anything else has no members.
func parseObject(data []byte) object {
	o, err := readObject(jsontext.NewDecoder(bytes.NewBuffer(data), lenient, jsontext.AllowDuplicateNames(true)))
	if err != nil {
		return nil
	}
	return o
}

func (o object) get(name string) jsontext.Value {
	for _, m := range o {
		if string(m.name) == name {
			return m.value
		}
	}
	return nil
}

// text returns a string member, or "".
func (o object) text(name string) (s string) {
	_ = json.Unmarshal(o.get(name), &s, lenient)
	return s
}

func (o object) without(name string) object {
	return slices.DeleteFunc(o, func(m member) bool { return string(m.name) == name })
}

func (o object) with(name string, value any) object {
	return append(o.without(name), member{[]byte(name), encode(value)})
}

func (o object) encode() jsontext.Value {
	data := []byte{'{'}
	for i, m := range o {
		if i > 0 {
			data = append(data, ',')
		}
		data = append(append(append(append(data, '"'), m.name...), '"', ':'), m.value...)
	}
	return append(data, '}')
}

// encode marshals one of the gate's own values, all of which can be.
func encode(value any) jsontext.Value {
	data, err := json.Marshal(value, lenient, jsontext.AllowDuplicateNames(true))
	if err != nil {
		return jsontext.Value("{}")
	}
	return data
}
