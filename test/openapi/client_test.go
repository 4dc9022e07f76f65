package openapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

type object = map[string]any

// client holds every request that succeeds, and every answer, to the document.
type client struct {
	*document
	t       *testing.T
	url     string
	headers []string        // pairs of name and value
	unseen  map[string]bool // the operations that have not succeeded yet
}

func newClient(t *testing.T, url string) client {
	c := client{document: loadDocument(t), t: t, url: url, unseen: map[string]bool{}}
	for route := range c.operations {
		c.unseen[route] = true
	}
	return c
}

func (c client) with(headers ...string) client {
	c.headers = append(c.headers[:len(c.headers):len(c.headers)], headers...)
	return c
}

func (c client) as(token string) client { return c.with("Authorization", "Bearer "+token) }

type answer struct {
	*http.Response
	object
}

func (a answer) text(key string) string { return fmt.Sprint(a.object[key]) }

// send takes a string as the body's bytes, and anything else as JSON.
func (c client) send(status int, route string, body any) answer {
	c.t.Helper()
	request, sent := c.request(route, body)
	response, err := http.DefaultClient.Do(request)
	check(c.t, err)
	defer response.Body.Close()
	var got []byte
	if endless := status == http.StatusSwitchingProtocols || response.Header.Get("Content-Type") == "text/event-stream" && strings.HasPrefix(route, "GET"); !endless {
		got, err = io.ReadAll(response.Body)
		check(c.t, err)
	}
	if response.StatusCode != status {
		c.t.Fatalf("%s: %d %s, want %d", route, response.StatusCode, got, status)
	}
	_, pattern := c.routes.Handler(request)
	err = c.checkAnswer(pattern, status, response.Header.Get("Content-Type"), got)
	if status < http.StatusBadRequest {
		err = errors.Join(err, c.checkRequest(pattern, request, sent))
		delete(c.unseen, pattern)
	}
	if err != nil {
		c.t.Errorf("%s: %d %.500s\n%v", route, status, got, err)
	}
	a := answer{Response: response}
	_ = json.Unmarshal(got, &a.object) // not every answer is an object
	return a
}

func (c client) request(route string, body any) (*http.Request, []byte) {
	text, raw := body.(string)
	if !raw && body != nil {
		encoded, err := json.Marshal(body)
		check(c.t, err)
		text = string(encoded)
	}
	method, path, _ := strings.Cut(route, " ")
	r, err := http.NewRequestWithContext(c.t.Context(), method, c.url+path, strings.NewReader(text))
	check(c.t, err)
	if body != nil {
		r.Header.Set("Content-Type", "application/json")
	}
	for i := 0; i < len(c.headers); i += 2 {
		r.Header.Set(c.headers[i], c.headers[i+1])
	}
	return r, []byte(text)
}
