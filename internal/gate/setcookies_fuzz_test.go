package gate

import (
	"encoding/json/jsontext"
	"testing"
)

// Binding a client's cookie changes only its scheme and port.
func FuzzBindCookie(f *testing.F) {
	f.Add([]byte(`{"name":"a","value":"b","url":"http://app.example:8080/"}`))
	f.Add([]byte(`{"name":"a","domain":"app.example","secure":true,"sourceScheme":"Secure"}`))
	f.Fuzz(func(t *testing.T, cookie []byte) {
		if !jsontext.Value(cookie).IsValid() {
			return
		}
		rest := func(o object) string { return string(o.without("sourceScheme").without("sourcePort").encode()) }
		bound := binder{}.bind(parseObject(cookie))
		if len(bound) != 1 || !bound[0].encode().IsValid() || rest(bound[0]) != rest(parseObject(cookie)) {
			t.Fatalf("%s became %v", cookie, bound)
		}
	})
}
