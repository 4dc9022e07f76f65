package tools_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"usher/internal/access"
	"usher/internal/outcome"
	"usher/internal/tools"
)

// world is a table of made-up tools behind a server whose tokens are agents' ids.
type world struct {
	*tools.Table
	handler         http.Handler
	began, finished chan string

	mu     sync.Mutex
	offers map[string]access.Offers
}

type echo struct {
	Word  string   `json:"word"`
	Count int      `json:"count,omitzero"`
	Mood  string   `json:"mood,omitzero" enum:"calm|keen"`
	Tags  []string `json:"tags,omitzero"`
	Note  string   `json:"note,omitzero" hidden:""`
	Inner *struct {
		On bool `json:"on"`
	} `json:"inner,omitzero"`
}

func newWorld(t *testing.T) *world {
	w := &world{offers: map[string]access.Offers{"a": {}, "b": {}}, began: make(chan string, 9), finished: make(chan string, 9)}
	w.Table = tools.NewTable(w.offersTo, slog.New(slog.DiscardHandler))
	t.Cleanup(w.Close)
	w.Add(
		tools.New(tools.Spec{Name: "echo", ReadOnly: true}, func(_ context.Context, _ *tools.Call, e echo) (echo, error) { return e, nil }),
		tools.New(tools.Spec{Name: "prose"}, func(context.Context, *tools.Call, struct{}) (tools.Text, error) {
			return tools.Text{Status: outcome.OK, Text: "only-once"}, nil
		}),
		tools.New(tools.Spec{Name: "fleet", Offered: func(o access.Offers) bool { return o.Fleet }},
			func(context.Context, *tools.Call, struct{}) (outcome.Outcome, error) {
				return outcome.Outcome{Status: outcome.OK}, nil
			}),
		tools.New(tools.Spec{Name: "break"}, func(_ context.Context, _ *tools.Call, e echo) (outcome.Outcome, error) {
			switch e.Word {
			case "panic":
				panic("inside-text")
			case "outcome":
				return outcome.Outcome{}, fmt.Errorf("inside-text: %w", outcome.Because(outcome.WrongCredentials))
			}
			return outcome.Outcome{}, errors.New("inside-text")
		}),
		tools.New(tools.Spec{Name: "hang"}, func(ctx context.Context, c *tools.Call, _ struct{}) (outcome.Outcome, error) {
			w.began <- c.Agent.ID
			<-ctx.Done()
			w.finished <- c.Agent.ID
			return outcome.Outcome{}, ctx.Err()
		}),
	)
	mux := http.NewServeMux()
	for pattern, serve := range map[string]func(http.ResponseWriter, *http.Request, *access.Agent){
		"/mcp": w.ServeMCP, "GET /v1/tools": w.ServeList, "POST /v1/tools/{name}": w.ServeCall,
	} {
		mux.HandleFunc(pattern, func(rw http.ResponseWriter, r *http.Request) {
			id := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
			if _, err := w.offersTo(id); err != nil {
				tools.Refuse(rw, http.StatusUnauthorized, "unknown")
				return
			}
			serve(rw, r, &access.Agent{ID: id})
		})
	}
	w.handler = mux
	return w
}

func (w *world) offersTo(id string) (access.Offers, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if o, ok := w.offers[id]; ok {
		return o, nil
	}
	return access.Offers{}, access.ErrUnknownAgent
}

func (w *world) change(f func(map[string]access.Offers)) {
	w.mu.Lock()
	f(w.offers)
	w.mu.Unlock()
	w.Refresh()
}

func (w *world) post(path, body string) (int, string) {
	r := httptest.NewRequest(http.MethodPost, path, strings.NewReader(body))
	r.Header.Set("Authorization", "Bearer a")
	rw := httptest.NewRecorder()
	w.handler.ServeHTTP(rw, r)
	answer, _ := io.ReadAll(rw.Body)
	return rw.Code, strings.TrimSpace(string(answer))
}

func TestREST(t *testing.T) {
	w := newWorld(t)
	for _, c := range []struct {
		tool, body string
		code       int
		want       string
	}{
		{"echo", `{"word":"hi","count":2.0,"mood":null,"note":"n"}`, 200, `{"word":"hi","count":2,"note":"n"}`},
		{"echo", "\ufeff{\"word\":\"\\ud800\"}\r\n", 200, "{\"word\":\"\ufffd\"}"},
		{"prose", ``, 200, `{"status":"ok","text":"only-once"}`},
		{"prose", `null`, 200, `only-once`},
		{"prose", `{"url":"x"}`, 400, `unknown argument \"url\"; it takes none`},
		{"echo", `{"word":"hi","Word":"x"}`, 400, `unknown argument \"Word\"; it takes count, inner, mood, tags, word`},
		{"echo", `{"word":"hi","extra":null}`, 400, `unknown argument`},
		{"echo", `{"word":"hi","inner":{"on":true,"x":1}}`, 400, `unknown argument \"inner.x\"`},
		{"echo", `{"word":"hi","inner":{}}`, 400, `inner.on is required`},
		{"echo", `{"word":"a","word":"b"}`, 400, `given twice`},
		{"echo", `{}`, 400, `word is required`},
		{"echo", `{"word":1}`, 400, `word must be of type string, not number`},
		{"echo", `{"word":"","count":1.5}`, 400, `count must be of type integer`},
		{"echo", `{"word":"","count":1e30}`, 400, `count is out of range`},
		{"echo", `{"word":"","tags":["a",null]}`, 400, `tags[1] must be of type string`},
		{"echo", `{"word":"","mood":"odd"}`, 400, `mood must be one of calm, keen`},
		{"echo", `[]`, 400, `must be a JSON object`},
		{"echo", `{"word":""} {}`, 400, `not valid JSON`},
		{"echo", strings.Repeat(" ", tools.MaxRequest+1), 413, `16 MiB`},
		{"nothing", `{}`, 404, `unknown tool \"nothing\"`},
		{"fleet", `{}`, 404, `unknown tool \"fleet\"`},
		{"break", `{"word":"error"}`, 200, `{"status":"error","reason":"browser_error"}`},
		{"break", `{"word":"panic"}`, 200, `{"status":"error","reason":"browser_error"}`},
		{"break", `{"word":"outcome"}`, 200, `{"status":"rejected","reason":"wrong_credentials"}`},
	} {
		if code, got := w.post("/v1/tools/"+c.tool, c.body); code != c.code || !strings.Contains(got, c.want) {
			t.Errorf("%s %.60s: got %d %s, want %d %s", c.tool, c.body, code, got, c.code, c.want)
		}
	}
}

func TestAnyBodyIsAnsweredOrRefused(t *testing.T) {
	w := newWorld(t)
	value := rapid.SampledFrom([]string{`"calm"`, `1`, `-1.5`, `1e99`, `null`, `true`, `[]`, `["a"]`, `[[1]]`, `{}`, `{"on":false}`, `"`})
	name := rapid.SampledFrom([]string{"word", "count", "mood", "tags", "note", "inner", "other"})
	rapid.Check(t, func(t *rapid.T) {
		var members []string
		for range rapid.IntRange(0, 3).Draw(t, "members") {
			members = append(members, fmt.Sprintf("%q:%s", name.Draw(t, "name"), value.Draw(t, "value")))
		}
		body := "{" + strings.Join(members, ",") + "}"
		code, got := w.post("/v1/tools/echo", body)
		answered := code == 200 && strings.HasPrefix(got, `{"word":`) && !strings.Contains(body, "other")
		if !answered && code != 400 {
			t.Fatalf("%s: %d %s", body, code, got)
		}
	})
}
