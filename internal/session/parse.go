package session

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"usher/internal/outcome"
	"usher/internal/probe"
	"usher/internal/site"
)

// Request is an agent's HTTP request, checked as far as it can be without a site.
type Request struct {
	method string
	url    *url.URL
	header http.Header
	body   []byte
	// forbidden is set if it carries a header that only usher may send.
	forbidden bool
}

var (
	methods = []string{"GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE", "PROPFIND", "PROPPATCH", "REPORT", "MKCOL", "COPY", "MOVE"}
	// These carry a credential, choose another host, or turn the request into one that is echoed.
	forbiddenHeader = regexp.MustCompile(`(?i)^(authorization|cookie2?|host|proxy-.*|forwarded|x-forwarded-.*|x-(original|rewrite)-url|x-(http-)?method(-override)?|upgrade)$`)
	// These belong to the connection. An encoding of the agent's choice would also hide an echoed key from the mask.
	droppedHeader = regexp.MustCompile(`(?i)^(accept-encoding|accept-charset|connection|content-length|expect|keep-alive|te|trailer|transfer-encoding)$`)
)

// NewRequest checks an agent's arguments. Its errors are for the agent.
func NewRequest(method, address string, headers map[string]string, body []byte) (Request, error) {
	r := Request{method: strings.ToUpper(cmp.Or(method, http.MethodGet)), header: http.Header{}, body: body}
	if !slices.Contains(methods, r.method) {
		return r, fmt.Errorf("method must be one of %s", strings.Join(methods, ", "))
	}
	if len(body) > LargestBody {
		return r, fmt.Errorf("the body is limited to %d MiB", LargestBody>>20)
	}
	var err error
	if r.url, err = url.Parse(strings.TrimSpace(address)); err != nil {
		return r, errors.New("url must be a path or an http or https address")
	}
	r.url.Fragment, r.url.RawQuery = "", strings.ReplaceAll(r.url.RawQuery, " ", "%20")
	for name, value := range headers {
		switch {
		case !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value):
			return r, fmt.Errorf("the header %.60q has a character that HTTP does not allow", name)
		case forbiddenHeader.MatchString(name):
			r.forbidden = true
		case !droppedHeader.MatchString(name):
			r.header.Add(name, value)
		}
	}
	return r, nil
}

// safe reports whether the request can be sent again without effect.
func (r Request) safe() bool {
	return r.method == http.MethodGet || r.method == http.MethodHead || r.method == http.MethodOptions
}

var errHeader = fmt.Errorf("%w: the request has a header that only usher may send", outcome.Because(outcome.PolicyDenied))

// resolve reads a path against base, and refuses an address that is off the hosts or not secure.
func (r Request) resolve(s *site.Site, base string, hosts site.Hosts) (*probe.Request, error) {
	u := r.url
	if origin, err := url.Parse(base); err == nil {
		u = origin.ResolveReference(&url.URL{Path: "/"}).ResolveReference(u)
	}
	u, err := site.ParseURL(u.String())
	if err != nil || !hosts.Match(u) || !s.Secure(u) {
		return nil, errOffSite
	}
	return &probe.Request{Method: r.method, URL: u, Header: r.header.Clone(), Body: r.body, Limit: LargestBody}, nil
}
