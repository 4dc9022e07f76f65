package site

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
)

type shape int

const (
	empty  shape = iota
	text         // a quoted or plain string
	bare         // a number or a boolean, as it was spelled
	list         // items
	object       // items, each with a key
)

// A node is a value of a YAML or JSON file. Scalars stay text until their use is known, so 0123 keeps its zero.
type node struct {
	shape shape
	line  int
	key   string
	text  string
	items []node
}

// yamlFaults turn the parser's messages, which may quote the file, into advice that does not.
var yamlFaults = [][2]string{
	{"already defined", "this key appears twice; remove one, or separate sites with a line of ---"},
	{"quoted text", "a quote is not closed"},
	{"escape", `a backslash in double quotes starts an escape; use single quotes`},
	{"tab character", "a tab is used to indent; use spaces"},
	{"'\t'", "a tab is used to indent; use spaces"},
}

func yamlFault(err error, source string) *Error {
	fault := &Error{Problem: `this is not valid YAML or JSON; check the indentation and brackets, and quote values that hold #, {, * or ": "`}
	if strings.Contains(source, "```") || strings.ContainsRune(source, '\u00a0') {
		fault.Problem = "this is not valid YAML or JSON; remove the ``` lines or no-break spaces that came from copying it"
	}
	if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
		fault.Line = syntax.GetToken().Position.Line
		for _, known := range yamlFaults {
			if strings.Contains(syntax.GetMessage(), known[0]) {
				fault.Problem = known[1]
				break
			}
		}
	}
	return fault
}

// documents reads each document of a file.
func documents(data []byte) ([]node, error) {
	if jsontext.Value(data).IsValid() {
		return []node{jsonTree(data)}, nil
	}
	var docs []node
	for _, part := range splitDocuments(string(data)) {
		file, err := parser.ParseBytes([]byte(part.text), 0)
		if err != nil {
			fault := yamlFault(err, part.text)
			fault.Line += part.line
			return nil, fault
		}
		for _, doc := range file.Docs {
			r := yamlReader{anchors: map[string]node{}, offset: part.line}
			docs = append(docs, r.read(doc.Body))
			if r.fault != nil {
				return nil, r.fault
			}
		}
	}
	return docs, nil
}

// splitDocuments cuts at each "---", because the parser drops what follows an empty document. A part's line is the
// number of lines before it.
func splitDocuments(source string) []node {
	var parts []node
	start, first, offset, number := 0, 0, 0, 0
	for line := range strings.Lines(source) {
		if strings.HasPrefix(line, "---") && strings.Fields(line)[0] == "---" {
			parts = append(parts, node{text: source[start:offset], line: first})
			start, first = offset, number
		}
		offset, number = offset+len(line), number+1
	}
	parts = append(parts, node{text: source[start:], line: first})
	return slices.DeleteFunc(parts, func(part node) bool { return strings.HasPrefix(part.text, "%YAML") })
}

type yamlReader struct {
	anchors map[string]node
	offset  int
	fault   *Error
}

func (r *yamlReader) refuse(line int, problem string) {
	if r.fault == nil {
		r.fault = &Error{Line: line, Problem: problem}
	}
}

func (r *yamlReader) read(source ast.Node) node {
	if source == nil || source.GetToken() == nil {
		return node{}
	}
	n := node{line: source.GetToken().Position.Line + r.offset}
	switch source := source.(type) {
	case *ast.NullNode, *ast.CommentGroupNode:
	case *ast.StringNode:
		n.shape, n.text = text, source.Value
	case *ast.LiteralNode:
		n.shape, n.text = text, source.Value.Value
	case *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode, *ast.InfinityNode, *ast.NanNode:
		n.shape, n.text = bare, source.GetToken().Value
	case *ast.SequenceNode:
		n.shape = list
		for _, value := range source.Values {
			n.items = append(n.items, r.read(value))
		}
	case *ast.MappingNode:
		n.shape, n.items = object, r.pairs(source.Values)
	case *ast.AnchorNode:
		n = r.read(source.Value)
		r.anchors[source.Name.GetToken().Value] = n
	case *ast.AliasNode:
		anchored, ok := r.anchors[source.Value.GetToken().Value]
		if !ok {
			r.refuse(n.line, `a value that starts with "*" must name an anchor; if it is text, quote it (a host cannot be "*")`)
		}
		return anchored
	default:
		r.refuse(n.line, `a value that starts with "!", "?" or "<<" must be quoted`)
	}
	return n
}

// pairs reads a mapping. Keys merged in with "<<" yield to those written in place.
func (r *yamlReader) pairs(pairs []*ast.MappingValueNode) []node {
	var items, merged []node
	for _, pair := range pairs {
		value := r.read(pair.Value)
		if pair.Key.IsMergeKey() && value.shape == object {
			merged = append(merged, value.items...)
			continue
		}
		key := r.read(pair.Key)
		value.key, value.line = key.text, key.line
		items = append(items, value)
	}
	for _, value := range merged {
		if !slices.ContainsFunc(items, func(own node) bool { return own.key == value.key }) {
			items = append(items, value)
		}
	}
	return items
}

// jsonTree reads valid JSON.
func jsonTree(data []byte) node {
	dec := jsontext.NewDecoder(bytes.NewReader(data))
	line, counted := 1, int64(0)
	var read func() node
	read = func() node {
		token, _ := dec.ReadToken()
		line += bytes.Count(data[counted:dec.InputOffset()], []byte("\n"))
		counted = dec.InputOffset()
		n := node{line: line}
		switch token.Kind() {
		case 'n':
		case '"':
			n.shape, n.text = text, token.String()
		case '[':
			for n.shape = list; dec.PeekKind() != ']'; {
				n.items = append(n.items, read())
			}
			_, _ = dec.ReadToken()
		case '{':
			for n.shape = object; dec.PeekKind() != '}'; {
				key, value := read(), read()
				value.key, value.line = key.text, key.line
				n.items = append(n.items, value)
			}
			_, _ = dec.ReadToken()
		default:
			n.shape, n.text = bare, token.String()
		}
		return n
	}
	return read()
}
