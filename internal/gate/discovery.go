package gate

import (
	"net/http"
	"net/url"

	"usher/internal/scope"
)

func withSite(endpoint, siteID string) string {
	if siteID == "" {
		return endpoint
	}
	return endpoint + "?site=" + url.QueryEscape(siteID)
}

func serveVersion(w http.ResponseWriter, r *http.Request, endpoint string, s *scope.Scope) {
	in, err := s.Default(r.Context())
	if err != nil {
		fail(w, err)
		return
	}
	writeJSON(w, http.StatusOK, map[string]string{
		"Browser":              in.Browser.Product,
		"Protocol-Version":     "1.3",
		"User-Agent":           in.Browser.UserAgent,
		"webSocketDebuggerUrl": endpoint,
	})
}

// serveList lists the default context's tabs. With ?site= there are none: that
// context exists only once a client connects.
func serveList(w http.ResponseWriter, siteID string, s *scope.Scope) {
	tabs := []map[string]string{}
	for _, in := range s.Contexts() {
		if !in.IsDefault || siteID != "" {
			continue
		}
		for _, tab := range in.Tabs() {
			tabs = append(tabs, map[string]string{"id": tab.ID, "type": tab.Type, "title": tab.Title(), "url": tab.URL(), "description": ""})
		}
	}
	writeJSON(w, http.StatusOK, tabs)
}
