package cdp

import (
	"bytes"
	"encoding/json/v2"
	"fmt"
	"testing"
)

// Whatever a page puts into a body, the envelope around it reads back as it was written.
func FuzzEnvelope(f *testing.F) {
	f.Add(int64(7), `x"},"sessionId":"OTHER`, []byte(`{"id":1,"result":{},"sessionId":"A"}`))
	f.Add(int64(0), `","params":{`, []byte(`{"method":"A.b","params":{}}`))
	f.Fuzz(func(t *testing.T, id int64, text string, raw []byte) {
		if m, ok := split(raw); ok && !bytes.Contains(raw, m.Body) {
			t.Fatalf("%q has no body %q", raw, m.Body)
		}
		body, _ := json.Marshal(map[string]any{"a": Params{text: 1}, "id": id, "sessionId": text}, lenient, json.Deterministic(true))
		for session, tail := range map[string]string{"": "}", "AB12": `,"sessionId":"AB12"}`} {
			for head, want := range map[string]Message{
				fmt.Sprintf(`{"id":%d,"result":`, id): {ID: id},
				fmt.Sprintf(`{"id":%d,"error":`, id):  {ID: id, Failed: true},
				`{"method":"Page.event","params":`:    {Method: "Page.event"},
			} {
				frame := head + string(body) + tail
				got, ok := split([]byte(frame))
				if !ok || got.ID != want.ID || got.Method != want.Method || got.Failed != want.Failed || got.Session != session || !bytes.Equal(got.Body, body) {
					t.Fatalf("%s was read as %+v, %v", frame, got, ok)
				}
			}
		}
	})
}
