package session

import (
	"bufio"
	"bytes"
	"net/http"
	"strings"
	"testing"

	"usher/internal/site"
)

// However an agent spells an address or a header, a server reads the request as one for the site, with no credential of the agent's choosing.
func FuzzRequest(f *testing.F) {
	f.Add("get", "/a b?c d#e", "Accept", "text/html")
	f.Add("POST", "https://app.example@other.example/", "X-A", "b")
	f.Add("", `//other.example\@app.example`, "cookie", "a=b")
	hosts := site.Hosts{{Name: "app.example"}}
	f.Fuzz(func(t *testing.T, method, address, name, value string) {
		r, err := NewRequest(method, address, map[string]string{name: value}, nil)
		if err != nil || r.forbidden {
			return
		}
		out, err := r.resolve(&site.Site{Hosts: hosts}, "https://app.example/login", hosts)
		var wire bytes.Buffer
		if err != nil || (&http.Request{Method: out.Method, URL: out.URL, Header: out.Header}).Write(&wire) != nil {
			return
		}
		in := bufio.NewReader(bytes.NewReader(wire.Bytes()))
		got, err := http.ReadRequest(in)
		if err != nil {
			t.Fatalf("%q: %v", &wire, err)
		}
		host := strings.TrimSuffix(strings.ToLower(strings.Split(got.Host, ":")[0]), ".")
		if out.URL.Scheme != "https" || out.URL.User != nil || host != "app.example" || got.Header.Get("Cookie")+got.Header.Get("Authorization") != "" || in.Buffered() > 0 {
			t.Fatalf("%q is sent as %q", address, &wire)
		}
	})
}
