package openapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
)

// document is docs/openapi.json, as far as it takes to judge an exchange.
type document struct {
	operations map[string]operation // by "METHOD /path"
	routes     *http.ServeMux
	schemas    map[string]*jsonschema.Schema
}

type operation struct {
	Security    []object
	Parameters  []parameter
	RequestBody message
	Responses   map[string]message
}

type parameter struct {
	In, Name string
	Required bool
}

type message struct {
	Content map[string]struct{ Schema *jsonschema.Schema }
}

func loadDocument(t *testing.T) *document {
	var file struct {
		Paths      map[string]map[string]operation
		Components struct{ Schemas map[string]*jsonschema.Schema }
	}
	check(t, json.Unmarshal(bytes.ReplaceAll(read(t, "docs/openapi.json"), []byte("#/components/schemas/"), []byte("#/$defs/")), &file))
	d := &document{operations: map[string]operation{}, routes: http.NewServeMux(), schemas: file.Components.Schemas}
	for path, operations := range file.Paths {
		for method, o := range operations {
			route := strings.ToUpper(method) + " " + path
			d.operations[route] = o
			d.routes.Handle(route, http.NotFoundHandler())
		}
	}
	return d
}

func (d *document) checkAnswer(route string, status int, contentType string, body []byte) error {
	for _, key := range []string{strconv.Itoa(status), fmt.Sprint(status/100, "XX")} {
		if answer, listed := d.operations[route].Responses[key]; listed {
			return d.checkBody(answer, contentType, body)
		}
	}
	return errors.New("the route or the status is not described")
}

func (d *document) checkRequest(route string, r *http.Request, body []byte) error {
	o := d.operations[route]
	if len(o.Security) > 0 != (r.Header.Get("Authorization") != "") {
		return errors.New("whether it needs a token is described wrongly")
	}
	for _, p := range o.Parameters {
		if p.In == "header" && p.Required && r.Header.Get(p.Name) == "" {
			return fmt.Errorf("it works without %s", p.Name)
		}
	}
	for name := range r.URL.Query() {
		if !slices.Contains(o.Parameters, parameter{In: "query", Name: name}) {
			return fmt.Errorf("?%s is not described", name)
		}
	}
	return d.checkBody(o.RequestBody, r.Header.Get("Content-Type"), body)
}

func (d *document) checkBody(m message, contentType string, body []byte) error {
	media, _, _ := mime.ParseMediaType(contentType)
	content, listed := m.Content[media]
	switch {
	case len(m.Content) == 0 && len(body) == 0, listed && content.Schema == nil:
		return nil
	case !listed:
		return fmt.Errorf("a body of type %q is not described", media)
	}
	resolved, err := (&jsonschema.Schema{AllOf: []*jsonschema.Schema{content.Schema}, Defs: d.schemas}).Resolve(nil)
	var value any
	if err = errors.Join(err, json.Unmarshal(body, &value)); err != nil {
		return err
	}
	return resolved.Validate(value)
}
