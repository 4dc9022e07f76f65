package site

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
)

var update = flag.Bool("update", false, "write docs/site.schema.json again")

const schemaPath = "../../docs/site.schema.json"

type schema = map[string]any

func ref(name string) schema { return schema{"$ref": "#/$defs/" + name} }

// schemaOf describes a type as the decoder reads it. Structs go into defs.
func schemaOf(t reflect.Type, defs schema) schema {
	scalar := schema{"type": []string{"string", "number", "boolean"}}
	switch t {
	case reflect.TypeFor[Duration]():
		return schema{"type": "string", "pattern": `^([0-9.]+(ms|s|m|h))+$`}
	case reflect.TypeFor[Host]():
		return schema{"type": "string", "pattern": `^[^*]+$`}
	case reflect.TypeFor[Approval]():
		return schema{"enum": []Approval{ApprovalNever, ApprovalFirst, ApprovalAlways}}
	case reflect.TypeFor[Fields]():
		return schema{"type": "object", "additionalProperties": scalar}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return schemaOf(t.Elem(), defs)
	case reflect.String:
		return scalar
	case reflect.Bool:
		return schema{"type": "boolean"}
	case reflect.Int:
		return schema{"type": "integer"}
	case reflect.Slice:
		return schema{"type": []string{"array", "string"}, "items": schemaOf(t.Elem(), defs)}
	case reflect.Map:
		return schema{"type": "object", "additionalProperties": schemaOf(t.Elem(), defs)}
	}
	properties, required := schema{}, []string{}
	def := schema{"type": "object", "additionalProperties": false, "properties": properties}
	for i, key := range keysOf(t) {
		properties[key] = schemaOf(t.Field(i).Type, defs)
		if !strings.Contains(t.Field(i).Tag.Get("json"), ",") && t != reflect.TypeFor[Attempts]() {
			required = append(required, key)
			def["required"] = required
		}
	}
	switch t {
	case reflect.TypeFor[Site]():
		properties["$schema"] = schema{"type": "string"}
	case reflect.TypeFor[Step]():
		var kinds []schema
		for _, kind := range (Step{Goto: "x", Click: "x", Fill: "x", Press: "x", WaitFor: "x", WaitURL: "x"}).kinds() {
			kinds = append(kinds, schema{"required": []string{kind}})
		}
		def["oneOf"], def["dependentRequired"] = kinds, schema{"fill": []string{"value"}, "value": []string{"fill"}}
	}
	defs[t.Name()] = def
	return ref(t.Name())
}

func TestSchemaFollowsTheTypes(t *testing.T) {
	defs := schema{}
	one := schemaOf(reflect.TypeFor[Site](), defs)
	want, err := json.MarshalIndent(schema{
		"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "usher site file", "$defs": defs,
		"anyOf": []schema{one, {"type": "array", "items": one}},
	}, "", "  ")
	same(t, err, nil)
	if want = append(want, '\n'); *update {
		same(t, os.WriteFile(schemaPath, want, 0o600), nil)
	}
	if got, _ := os.ReadFile(schemaPath); !bytes.Equal(got, want) {
		t.Fatal("docs/site.schema.json is out of date; run: go test ./internal/site -run Schema -update")
	}

	var parsed jsonschema.Schema
	same(t, json.Unmarshal(want, &parsed), nil)
	resolved, err := parsed.Resolve(nil)
	same(t, err, nil)
	full, _ := json.Marshal(parseOne(t, forge(t)))
	const base = `{"id": "a", "login_url": "https://a.example"`
	for source, valid := range map[string]bool{
		string(full): true, "[" + base + "}]": true, `{"id": "a"}`: false, base + `, "password": "x"}`: false,
		base + `, "steps": [{"fill": "a"}]}`: false, base + `, "steps": [{"click": "a", "press": "a"}]}`: false, base + `, "hosts": ["*"]}`: false,
	} {
		var value any
		same(t, json.Unmarshal([]byte(source), &value), nil)
		_, err := Parse([]byte(source), ".")
		same(t, []any{source, resolved.Validate(value) == nil, err == nil}, []any{source, valid, valid})
	}
}

func TestTheManualsExamplesApplyAndNameEveryKey(t *testing.T) {
	manual, err := os.ReadFile("../../docs/sites.md")
	same(t, err, nil)
	for _, block := range strings.Split(string(manual), "```yaml\n")[1:] {
		example, _, _ := strings.Cut(block, "```")
		if !strings.Contains(example, "login_url:") {
			example = minimal + "username: ada\n" + example
		}
		if _, err := Parse([]byte(example), "."); err != nil {
			t.Errorf("%v in\n%s", err, example)
		}
	}
	defs := schema{}
	schemaOf(reflect.TypeFor[Site](), defs)
	for name, def := range defs {
		for key := range def.(schema)["properties"].(schema) {
			if key != "$schema" && !bytes.Contains(manual, []byte(key+"`")) && !bytes.Contains(manual, []byte(key+":")) {
				t.Errorf("docs/sites.md does not name %s of %s", key, name)
			}
		}
	}
}
