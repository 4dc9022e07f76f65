package tools

import (
	"encoding/json/v2"
	"reflect"
	"slices"
	"testing"
)

// Arguments that are accepted keep to the schema, and are accepted again as they were read.
func FuzzArguments(f *testing.F) {
	type args struct {
		Target string            `json:"target"`
		Button string            `json:"button,omitzero" enum:"left|right"`
		Index  *int              `json:"index,omitzero"`
		Names  map[string]string `json:"names,omitzero" hidden:""`
		Fields []struct {
			Value string `json:"value"`
		} `json:"fields,omitzero"`
	}
	s := schemaOf(reflect.TypeFor[args]())
	f.Add([]byte(`{"target":"\ud800","button":"left","index":2.0,"names":{"a":null},"fields":[{"value":""}]}`))
	f.Fuzz(func(t *testing.T, raw []byte) {
		var first, second args
		if s.decode(raw, &first) != nil {
			return
		}
		again, _ := json.Marshal(first)
		if err := s.decode(again, &second); err != nil || !reflect.DeepEqual(first, second) || !slices.Contains([]string{"", "left", "right"}, first.Button) {
			t.Fatalf("%s is read as %+v, and then %+v, %v", raw, first, second, err)
		}
	})
}
