package gate

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func plainly(t *testing.T, data []byte) (value map[string]any) {
	in := json.NewDecoder(bytes.NewReader(data))
	in.UseNumber()
	if err := in.Decode(&value); err != nil || !json.Valid(data) {
		t.Fatalf("the standard library cannot read %q: %v", data, err)
	}
	return value
}

// FuzzDecode compares the decoder with the standard library's: whatever it
// accepts must mean the same to another parser, and be safe to put in a frame.
func FuzzDecode(f *testing.F) {
	for _, seed := range []string{
		`{"id":1,"method":"Page.navigate","params":{"url":"https://a.test","n":[{"a":1.5e3}]},"sessionId":"A1"}`,
		` { "params" : { "text" : "\ud800" } , "method" : "Input.insertText" , "id" : -2 } `,
		`{"id":1,"method":"A.b","params":null,"sessionId":null}`, `{"id":1,"method":"A.b","params":{}}`,
		`{"id":1,"id":2,"method":"A.b"}`, `{"id":1,"method":"A.b","params":{"a":1,"\u0061":2}}`, `{"id":1.5,"method":"A.b"}`,
		`{"id":1,"method":"A.b","sessionId":"\"}"}`, "{\"id\":1,\"method\":\"A.b\"}\x00{}", `{"id":1,"method":"A.b","params":{`, `[]`, ``,
		"{\"id\":1,\"method\":\"A.b\",\"sessionId\":\"\xff\"}",
	} {
		f.Add([]byte(seed))
	}
	var d decoder
	f.Fuzz(func(t *testing.T, message []byte) {
		original := slices.Clone(message)
		r, err := d.decode(message)
		if !bytes.Equal(message, original) {
			t.Fatalf("decoding changed %q", original)
		}
		// Even a refusal quotes the session back.
		if reply := plainly(t, append([]byte(`{"id":0`), tailFor(r.sessionID)...)); r.sessionID != "" && reply["sessionId"] != r.sessionID {
			t.Fatalf("the session %q is quoted back as %v", r.sessionID, reply)
		}
		if err != nil {
			return
		}
		want := plainly(t, message)
		id, _ := want["id"].(json.Number).Int64()
		session, _ := want["sessionId"].(string)
		if id != r.id || want["method"] != r.method || session != r.sessionID || bytes.IndexByte(message, 0) >= 0 {
			t.Fatalf("%q was read as %+v", message, r)
		}
		params, _ := want["params"].(map[string]any)
		if params == nil && r.raw == nil {
			return
		}
		if len(params) != len(r.params) || !reflect.DeepEqual(plainly(t, r.raw), params) || !reflect.DeepEqual(plainly(t, r.params.encode()), params) {
			t.Fatalf("the params of %q were read as %s", message, r.raw)
		}
		for name := range params {
			if r.params.get(name) == nil {
				t.Fatalf("a step would not find %q in %q", name, message)
			}
		}
	})
}

func TestDecodeCopiesNoPayload(t *testing.T) {
	message := []byte(`{"id":1,"method":"A.b","params":{"body":"` + strings.Repeat("x", 1<<20) + `"}}`)
	r, err := new(decoder).decode(message)
	if err != nil {
		t.Fatal(err)
	}
	if body := r.params.get("body"); &body[0] != &message[bytes.Index(message, []byte(`"x`))] || &r.raw[len(r.raw)-1] != &message[len(message)-2] {
		t.Error("the params are a copy")
	}
}
