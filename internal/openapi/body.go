package openapi

import (
	"encoding/json"
	"encoding/json/jsontext"
	"fmt"
	"maps"
	"reflect"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"usher/internal/outcome"
)

// Body describes a request's or an answer's body. It is one of the types in this
// file, or else any value of the Go type that is encoded there as JSON.
type Body = any

type (
	// Raw is the media type of a body that is not JSON.
	Raw string
	// Schema is a JSON Schema that is already written.
	Schema jsontext.Value
	// AnyOf is a JSON body that has one of several shapes.
	AnyOf []Body
	// Either is a body that has one of several media types.
	Either []Body
	// Problem is JSON that is sent as application/problem+json.
	Problem struct{ Body Body }
	// Loose is an object that has the members of Shape that Required names, and any others.
	Loose struct {
		Shape    Body
		Required []string
	}
)

// Needs returns a [Loose].
func Needs(shape Body, required ...string) Loose { return Loose{shape, required} }

// components are the schemas of named types.
type components map[string]*jsonschema.Schema

func (c components) content(body Body) (object, error) {
	media, content := "application/json", object{}
	switch b := body.(type) {
	case Raw:
		return object{string(b): object{}}, nil
	case Problem:
		media, body = "application/problem+json", b.Body
	case Either:
		for _, one := range b {
			part, err := c.content(one)
			if err != nil {
				return nil, err
			}
			maps.Copy(content, part)
		}
		return content, nil
	}
	schema, err := c.schema(body)
	content[media] = object{"schema": schema}
	return content, err
}

func (c components) schema(body Body) (any, error) {
	switch b := body.(type) {
	case Schema:
		return jsontext.Value(b), nil
	case AnyOf:
		shapes := make([]any, len(b))
		for i := range b {
			var err error
			if shapes[i], err = c.schema(b[i]); err != nil {
				return nil, err
			}
		}
		return object{"anyOf": shapes}, nil
	case Loose:
		s, err := infer(b.Shape)
		if err == nil {
			s.Required, s.AdditionalProperties = b.Required, nil
		}
		return s, err
	}
	s, err := infer(body)
	name := reflect.TypeOf(body).Name()
	if err != nil || name == "" {
		return s, err
	}
	name = strings.ToUpper(name[:1]) + name[1:]
	if earlier := c[name]; earlier != nil && !reflect.DeepEqual(earlier, s) {
		return nil, fmt.Errorf("two types are called %s", name)
	}
	c[name] = s
	return object{"$ref": "#/components/schemas/" + name}, nil
}

func infer(value any) (*jsonschema.Schema, error) {
	return jsonschema.ForType(reflect.TypeOf(value), &jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[time.Time]():       {Type: "string", Format: "date-time"},
		reflect.TypeFor[[]byte]():          {Type: "string", ContentEncoding: "base64"},
		reflect.TypeFor[json.RawMessage](): {Type: "object"},
		reflect.TypeFor[outcome.Status](): {Type: "string", Enum: []any{
			outcome.Filled, outcome.Registered, outcome.Captured, outcome.OK,
			outcome.AwaitingApproval, outcome.Denied, outcome.Rejected, outcome.Error,
		}},
	}})
}
