package hands

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"usher/internal/cdp"
)

// maxEntries is how many console messages, and how many requests, a tab remembers.
const maxEntries = 1000

// log is what a tab has said and asked for. Entries are numbered from 1.
type log struct {
	messages []message
	requests []*request
	said     int // messages ever
	asked    int // requests ever
	// The entries after these numbers belong to the present page.
	saidBefore, askedBefore int
}

type message struct {
	number      int
	level, text string
}

type request struct {
	number                    int
	id, kind, method, url     string
	status                    int
	failure                   string
	hasBody                   bool
	sentHeaders, heardHeaders headers
	session                   *cdp.Session
}

func keep[T any](entries []T, entry T) []T {
	return append(entries[max(0, len(entries)+1-maxEntries):], entry)
}

func (l *log) say(level, text string) {
	l.said++
	l.messages = keep(l.messages, message{l.said, level, clip(text, 4000)})
}

// request returns the latest hop of the request with an id.
func (l *log) request(id string) *request {
	for _, r := range slices.Backward(l.requests) {
		if r.id == id {
			return r
		}
	}
	return &request{}
}

// add reports whether the event is a navigation turning into a download.
func (l *log) add(s *cdp.Session, m cdp.Message) (download bool) {
	switch m.Method {
	case "Network.requestWillBeSent", "Network.responseReceived", "Network.loadingFailed":
		return l.addNetwork(s, m)
	case "Runtime.consoleAPICalled", "Runtime.exceptionThrown", "Log.entryAdded":
		l.addConsole(m)
	case "Page.frameNavigated":
		var e struct {
			Frame struct {
				Parent string `json:"parentId"`
				Loader string `json:"loaderId"`
			} `json:"frame"`
		}
		if m.Decode(&e) != nil || e.Frame.Parent != "" {
			break
		}
		l.saidBefore, l.askedBefore = l.said, l.asked
		// A document's request has its loader's id, as does each redirect on the way.
		if i := slices.IndexFunc(l.requests, func(r *request) bool { return r.id == e.Frame.Loader }); i >= 0 {
			l.askedBefore = l.requests[i].number - 1
		}
	}
	return false
}

func (l *log) addConsole(m cdp.Message) {
	var e struct {
		Type   string     `json:"type"`
		Args   []remote   `json:"args"`
		Thrown *exception `json:"exceptionDetails"`
		Entry  *struct {
			Level string `json:"level"`
			Text  string `json:"text"`
			URL   string `json:"url"`
		} `json:"entry"`
	}
	switch {
	case m.Decode(&e) != nil:
	case e.Thrown != nil:
		l.say("error", e.Thrown.String())
	case e.Entry != nil:
		l.say(e.Entry.Level, strings.TrimSpace(e.Entry.Text+" "+e.Entry.URL))
	default:
		words := make([]string, len(e.Args))
		for i, arg := range e.Args {
			words[i] = arg.String()
		}
		l.say(e.Type, strings.Join(words, " "))
	}
}

func (l *log) addNetwork(s *cdp.Session, m cdp.Message) (download bool) {
	type response struct {
		Status  int     `json:"status"`
		Headers headers `json:"headers"`
	}
	var e struct {
		ID      string `json:"requestId"`
		Type    string `json:"type"`
		Failure string `json:"errorText"`
		Request *struct {
			Method  string  `json:"method"`
			URL     string  `json:"url"`
			Headers headers `json:"headers"`
			HasBody bool    `json:"hasPostData"`
		} `json:"request"`
		Response *response `json:"response"`
		Redirect *response `json:"redirectResponse"`
	}
	if m.Decode(&e) != nil {
		return false
	}
	for _, heard := range []*response{e.Redirect, e.Response} {
		if heard != nil {
			r := l.request(e.ID)
			r.status, r.heardHeaders = heard.Status, heard.Headers
		}
	}
	if e.Failure != "" {
		r := l.request(e.ID)
		r.failure = e.Failure
		return r.kind == "Document" && r.status == http.StatusOK && e.Failure == "net::ERR_ABORTED"
	}
	if sent := e.Request; sent != nil && !strings.HasPrefix(sent.URL, "data:") {
		l.asked++
		l.requests = keep(l.requests, &request{
			number: l.asked, id: e.ID, kind: e.Type, method: sent.Method, url: strings.Clone(clip(sent.URL, 2000)),
			hasBody: sent.HasBody, sentHeaders: sent.Headers, session: s,
		})
	}
	return false
}

func (r *request) String() string {
	result := "pending"
	switch {
	case r.status != 0:
		result = fmt.Sprint(r.status)
	case r.failure != "":
		result = "failed: " + r.failure
	}
	return fmt.Sprintf("%d. %s %s => %s", r.number, r.method, r.url, result)
}
