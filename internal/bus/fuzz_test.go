package bus

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"usher/internal/fleet"
)

// A frame that is accepted can be answered, and another JSON reader finds the same in the answer.
func FuzzFrame(f *testing.F) {
	f.Add(`["1","2","work:a","phx_join",{"role":"executor"}]`)
	f.Add(`[null, 1e3 ,"\u00e9","heartbeat",[]]`)
	f.Fuzz(func(t *testing.T, frame string) {
		m, ok := parse([]byte(frame))
		if !ok {
			return
		}
		read := func(text string) (parts []any) {
			in := json.NewDecoder(strings.NewReader(text))
			in.UseNumber()
			if err := in.Decode(&parts); err != nil || len(parts) != 5 {
				t.Fatalf("%q: %v", text, err)
			}
			for _, i := range []int{2, 3} {
				parts[i], _ = parts[i].(string) // null is no name
			}
			return parts
		}
		echo := slices.Concat(head(m.joinRef, m.ref, m.topic, m.event), m.payload, []byte("]"))
		if !reflect.DeepEqual(read(frame), read(string(echo))) {
			t.Fatalf("%q came back as %q", frame, echo)
		}
	})
}

// A body is refused as a bad request, or else can be stored and read again.
func FuzzBody(f *testing.F) {
	f.Add([]byte("\ufeff" + `{"task_id":"a","output":{"b":[1,"\ud800"]}}`))
	f.Add([]byte(`null`))
	f.Fuzz(func(t *testing.T, body []byte) {
		var first, second fleet.Object
		if err := decode(body, &first); err != nil {
			if !errors.As(err, new(*fleet.Refusal)) {
				t.Fatalf("%q: %v", body, err)
			}
			return
		}
		if err := decode(fleet.Encode(first), &second); err != nil || first == nil || len(second) != len(first) || second.Text("task_id") != first.Text("task_id") {
			t.Fatalf("%q came back as %v, %v", body, second, err)
		}
	})
}
