package probe

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"usher/internal/page"
)

// Request is a call to a site. Its cookies come from a state.
type Request struct {
	Method string
	URL    *url.URL
	Header http.Header
	Body   []byte
	Limit  int // how much of the answer's body to read
}

// Response is a site's answer. Redirects are never followed.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
	Cut    bool // the body went on past the limit
}

// Client calls a site with a state's cookies, and puts those that the site sets into it.
type Client interface {
	Do(ctx context.Context, r *Request, state *page.State) (*Response, error)
}

// Plain is a Client that needs no browser.
type Plain struct {
	Transport http.RoundTripper
	// UserAgent is the browser's, since a site may bind a session to it.
	UserAgent string
}

// Do implements Client.
func (p Plain) Do(ctx context.Context, r *Request, state *page.State) (*Response, error) {
	request, err := http.NewRequestWithContext(ctx, r.Method, r.URL.String(), bytes.NewReader(r.Body))
	if err != nil {
		return nil, err
	}
	request.Header = r.Header.Clone()
	// net/http would send such a request again if its connection broke, but only under this spelling.
	for _, name := range []string{"Idempotency-Key", "X-Idempotency-Key"} {
		if values := request.Header[name]; values != nil {
			request.Header.Del(name)
			request.Header[strings.ToLower(name)] = values
		}
	}
	if request.Header.Get("User-Agent") == "" {
		request.Header.Set("User-Agent", p.UserAgent)
	}
	if cookies := cookieHeader(state.Cookies, r.URL, time.Now()); cookies != "" {
		request.Header.Set("Cookie", cookies)
	}
	response, err := p.Transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	state.Cookies = Apply(state.Cookies, setCookies(r.URL, response.Header.Values("Set-Cookie"), time.Now()))
	// The transport undoes the one encoding that it asks for. Under any other, nothing could be masked.
	if encoding := response.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" && r.Method != http.MethodHead {
		return nil, errors.New("the answer is in an encoding that was not asked for")
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, int64(r.Limit)+1))
	if err != nil {
		return nil, err
	}
	return &Response{response.StatusCode, response.Header, body[:min(len(body), r.Limit)], len(body) > r.Limit}, nil
}
