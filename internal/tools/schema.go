package tools

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"

	"usher/internal/outcome"
)

// schema is the part of JSON Schema that the tools need. It is written as
// briefly as the standard allows, because a model pays for every byte.
type schema struct {
	Type        string             `json:"type,omitempty"`
	Description string             `json:"description,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	Properties  map[string]*schema `json:"properties,omitzero"`
	Required    []string           `json:"required,omitempty"`
	// Others is false for a struct, and the values' schema for a map.
	Others any `json:"additionalProperties,omitzero"`

	hidden map[string]*schema
}

func schemaOf(t reflect.Type) *schema {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[jsontext.Value](), kind == reflect.Interface:
		return &schema{}
	case kind == reflect.Pointer:
		return schemaOf(t.Elem())
	case kind == reflect.String, t == reflect.TypeFor[[]byte]():
		return &schema{Type: "string"}
	case kind == reflect.Bool:
		return &schema{Type: "boolean"}
	case kind == reflect.Float64:
		return &schema{Type: "number"}
	case kind == reflect.Slice:
		return &schema{Type: "array", Items: schemaOf(t.Elem())}
	case kind == reflect.Map:
		return &schema{Type: "object", Others: schemaOf(t.Elem())}
	case kind == reflect.Struct:
		return structSchema(t)
	case reflect.Zero(t).CanInt():
		return &schema{Type: "integer"}
	}
	panic("tools: no schema for " + t.String())
}

func structSchema(t reflect.Type) *schema {
	s := &schema{Type: "object", Others: false, Properties: map[string]*schema{}, hidden: map[string]*schema{}}
	for _, f := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		if name == "" || name == "-" {
			continue
		}
		field := schemaOf(f.Type)
		field.Description = f.Tag.Get("help")
		if values := f.Tag.Get("enum"); values != "" {
			limited := field
			if field.Items != nil {
				limited = field.Items
			}
			limited.Enum = strings.Split(values, "|")
		}
		if _, hidden := f.Tag.Lookup("hidden"); hidden {
			s.hidden[name] = field
			continue
		}
		s.Properties[name] = field
		if !strings.Contains(options, "omit") {
			s.Required = append(s.Required, name)
		}
	}
	return s
}

// admitHidden stops a schema from telling a host that checks calls to refuse the
// arguments that are not listed. decode still refuses those that are unknown.
func (s *schema) admitHidden() {
	if len(s.hidden) > 0 {
		s.Others = nil
	}
	for _, field := range s.Properties {
		if field.Items != nil {
			field.Items.admitHidden()
		}
	}
}

// resultSchema describes a result's top level. Any tool may answer with an
// outcome instead, so nothing is required and other members are allowed. Of an
// outcome only the status and the reason are listed.
func resultSchema(t reflect.Type) *schema {
	s := &schema{Type: "object", Properties: map[string]*schema{}}
	outcomes := structSchema(reflect.TypeFor[outcome.Outcome]()).Properties
	for name, field := range schemaOf(t).Properties {
		if outcomes[name] == nil || name == "status" || name == "reason" {
			s.Properties[name] = &schema{Type: field.Type}
		}
	}
	return s
}

// decode checks arguments against s and stores them in args.
func (s *schema) decode(raw jsontext.Value, args any) error {
	var value any
	if len(strings.TrimSpace(string(raw))) > 0 {
		if err := json.Unmarshal(raw, &value, lenient); err != nil {
			if errors.Is(err, jsontext.ErrDuplicateName) {
				return errors.New("an argument is given twice")
			}
			return errors.New("the arguments are not valid JSON")
		}
	}
	if value == nil {
		value = map[string]any{}
	}
	if err := s.check(value, ""); err != nil {
		return err
	}
	// Going through value again reads 2.0 as the integer that it is.
	plain, err := json.Marshal(value, lenient)
	if err == nil {
		err = json.Unmarshal(plain, args, lenient)
	}
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok {
		return fmt.Errorf("%s is out of range or malformed", wrong.JSONPointer.LastToken())
	}
	return err
}

// lenient replaces the lone surrogates that a page's or a model's text may carry.
var lenient = jsontext.AllowInvalidUTF8(true)

func (s *schema) check(value any, path string) error {
	is := "null"
	switch v := value.(type) {
	case string:
		is = "string"
		if s.Enum != nil && !slices.Contains(s.Enum, v) {
			return fmt.Errorf("%s must be one of %s", path, strings.Join(s.Enum, ", "))
		}
	case bool:
		is = "boolean"
	case float64:
		if is = "number"; s.Type == "integer" && v == math.Trunc(v) {
			is = "integer"
		}
	case []any:
		is = "array"
		for i := 0; s.Items != nil && i < len(v); i++ {
			if err := s.Items.check(v[i], fmt.Sprintf("%s[%d]", path, i)); err != nil {
				return err
			}
		}
	case map[string]any:
		if is = "object"; s.Type == is {
			return s.checkMembers(v, path)
		}
	}
	switch {
	case s.Type == "" || s.Type == is:
		return nil
	case path == "":
		return errors.New("the arguments must be a JSON object")
	}
	return fmt.Errorf("%s must be of type %s, not %s", path, s.Type, is)
}

func (s *schema) checkMembers(members map[string]any, path string) error {
	if path != "" {
		path += "."
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		member, _ := s.Others.(*schema)
		for _, known := range []*schema{s.Properties[name], s.hidden[name]} {
			if known != nil {
				member = known
			}
		}
		switch {
		case member == nil && len(s.Properties) == 0:
			return fmt.Errorf("unknown argument %.60q; it takes none", path+name)
		case member == nil:
			return fmt.Errorf("unknown argument %.60q; it takes %s", path+name, strings.Join(slices.Sorted(maps.Keys(s.Properties)), ", "))
		case members[name] == nil:
			continue // some hosts send null for what the model left out
		}
		if err := member.check(members[name], path+name); err != nil {
			return err
		}
	}
	for _, name := range s.Required {
		if members[name] == nil {
			return fmt.Errorf("%s%s is required", path, name)
		}
	}
	return nil
}
