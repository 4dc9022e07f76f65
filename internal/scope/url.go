package scope

import (
	"errors"
	"strings"
)

// ErrScheme refuses a page that would not come through the agent's proxy.
var ErrScheme = errors.New("only http, https, about:blank, data and blob pages can be opened")

var openable = []string{"http:", "https:", "data:", "blob:http:", "blob:https:", "blob:null/", "about:blank#", "about:blank?"}

// CheckURL says whether an agent may open a URL. It judges only the scheme: the
// proxy judges every host. The text must begin with the scheme, so no spelling
// that a browser would repair into another can pass.
func CheckURL(url string) error {
	url = strings.TrimLeft(url, " ")
	for _, prefix := range openable {
		if len(url) >= len(prefix) && strings.EqualFold(url[:len(prefix)], prefix) {
			return nil
		}
	}
	if strings.EqualFold(url, "about:blank") {
		return nil
	}
	return ErrScheme
}

// CheckDragged is CheckURL for the links in an item that is dragged onto a page.
func CheckDragged(mimeType, data string) error {
	for link := range strings.Lines(data) {
		if mimeType == "text/uri-list" && CheckURL(strings.TrimSpace(link)) != nil {
			return ErrScheme
		}
	}
	return nil
}

// Privileged reports whether a target shows something of the browser's or the
// machine's own. Chromium gives the URL, so it is canonical.
func Privileged(url string) bool {
	scheme, _, _ := strings.Cut(url, ":")
	switch scheme {
	case "file", "chrome", "chrome-untrusted", "chrome-extension", "chrome-search", "devtools", "view-source", "isolated-app":
		return true
	}
	return false
}
