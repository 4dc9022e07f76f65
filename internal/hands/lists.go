package hands

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"usher/internal/cdp"
)

// severity orders console levels; any other counts as info.
var severity = map[string]int{"error": 2, "assert": 2, "warning": 1, "debug": -1, "verbose": -1, "trace": -1}

// Console lists the current tab's messages of at least a level, since it loaded its page or ever.
func (d *Driver) Console(ctx context.Context, level string, all bool) (string, error) {
	return d.list(ctx, "No messages.", func(l *log) (lines []string) {
		for _, m := range l.messages {
			if (all || m.number > l.saidBefore) && severity[m.level] >= severity[level] {
				lines = append(lines, fmt.Sprintf("[%s] %s", m.level, m.text))
			}
		}
		return lines
	})
}

// Requests lists the current tab's requests whose URLs match. Unless static is
// set, it leaves out images, scripts and the like that loaded well.
func (d *Driver) Requests(ctx context.Context, filter *regexp.Regexp, static, all bool) (string, error) {
	return d.list(ctx, "No requests.", func(l *log) (lines []string) {
		for _, r := range l.requests {
			notable := r.kind == "Document" || r.kind == "XHR" || r.kind == "Fetch" || r.failure != "" || r.status >= 400
			if (all || r.number > l.askedBefore) && (static || notable) && filter.MatchString(r.url) {
				lines = append(lines, r.String())
			}
		}
		return lines
	})
}

func (d *Driver) list(ctx context.Context, none string, read func(*log) []string) (string, error) {
	t, err := d.tab(ctx)
	if err != nil {
		return "", err
	}
	var lines []string
	t.locked(func() { lines = read(&t.log) })
	return cmp.Or(strings.Join(lines, "\n"), none), nil
}

// credentialHeaders are named in a request's details, never shown.
var credentialHeaders = []string{"cookie", "set-cookie", "authorization", "proxy-authorization"}

type headers map[string]string

func (h headers) String() string {
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(h)) {
		value := h[name]
		if slices.Contains(credentialHeaders, strings.ToLower(name)) {
			value = "(withheld)"
		}
		lines = append(lines, name+": "+value)
	}
	return strings.Join(lines, "\n")
}

// Request describes the request with a number from Requests. part is empty for a
// summary, or request-headers, request-body, response-headers or response-body.
func (d *Driver) Request(ctx context.Context, number int, part string) (string, error) {
	t, err := d.tab(ctx)
	if err != nil {
		return "", err
	}
	var r request
	var latest bool
	t.locked(func() {
		if i := slices.IndexFunc(t.log.requests, func(r *request) bool { return r.number == number }); i >= 0 {
			r = *t.log.requests[i]
			latest = t.log.request(r.id).number == number
		}
	})
	if r.session == nil {
		return "", fail(NoMatch, "there is no request %d; browser_network_requests lists them", number)
	}
	method := "Network.getResponseBody"
	switch part {
	case "":
		return fmt.Sprintf("%s\n\nRequest headers:\n%s\n\nResponse headers:\n%s", &r, r.sentHeaders, r.heardHeaders), nil
	case "request-headers":
		return r.sentHeaders.String(), nil
	case "response-headers":
		return r.heardHeaders.String(), nil
	case "request-body":
		method, latest = "Network.getRequestPostData", r.hasBody
	}
	var got struct {
		Sent   string `json:"postData"`
		Heard  string `json:"body"`
		Base64 bool   `json:"base64Encoded"`
	}
	if !latest || r.session.Call(ctx, method, cdp.Params{"requestId": r.id}, &got) != nil {
		return "", cmp.Or(context.Cause(ctx), fail(NoMatch, "request %d has no %s, or the browser has let go of it", number, part))
	}
	if got.Base64 {
		return "base64: " + got.Sent + got.Heard, nil
	}
	return got.Sent + got.Heard, nil
}
