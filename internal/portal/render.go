package portal

import (
	"bytes"
	"embed"
	"encoding/base64"
	"encoding/json"
	"html/template"
	"net/http"
	"strings"
	"sync"
	"time"

	"usher/internal/owner"
)

//go:embed pages/*.html
var pageFiles embed.FS

// pages are parsed on first use, so that no other command pays for them.
var pages = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"ago":     ago,
		"until":   func(t time.Time) string { return owner.Roughly(time.Until(t)) },
		"stamp":   func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
		"plain":   owner.Plain,
		"join":    func(items []string) string { return strings.Join(items, ", ") },
		"list":    func(items ...any) []any { return items },
		"initial": func(name string) string { return strings.ToUpper(name[:min(1, len(name))]) },
		"png": func(data []byte) template.URL {
			return template.URL("data:image/png;base64," + base64.StdEncoding.EncodeToString(data))
		},
		"badge": badgeOf, "state": stateBadge, "last": lastOutcome, "asks": asks, "wants": wants, "host": hostOf,
	}).ParseFS(pageFiles, "pages/*.html"))
})

// data is what a template is given.
type data = map[string]any

// show answers with a page, for the script to put in the shell.
func (c *call) show(name string, d data) error { return c.send(http.StatusOK, name, d) }

func (c *call) send(status int, name string, d data) error {
	var page bytes.Buffer
	if err := pages().ExecuteTemplate(&page, name, d); err != nil {
		return refusal{http.StatusInternalServerError, err.Error()}
	}
	c.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	c.w.WriteHeader(status)
	_, _ = page.WriteTo(c.w) // a client that has left needs no answer
	return nil
}

func (c *call) json(v any) {
	c.w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(c.w).Encode(v)
}
