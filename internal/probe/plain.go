package probe

import (
	"bytes"
	"context"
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

// Identity is what a browser says of itself in every request. A site may bind a session to it.
type Identity struct {
	UserAgent string `json:"userAgent"`
	Language  string `json:"language,omitzero"`
	Encoding  string `json:"encoding,omitzero"`
}

// Plain is a Client that needs no browser.
type Plain struct {
	Transport http.RoundTripper
	Identity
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
	if request.Header.Get("Range") != "" { // a part of a compressed body cannot be read
		p.Encoding = ""
	}
	for name, value := range map[string]string{"User-Agent": p.UserAgent, "Accept-Language": p.Language, "Accept-Encoding": p.Encoding} {
		if request.Header.Get(name) == "" && value != "" {
			request.Header.Set(name, value)
		}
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
	plain, err := decoded(request.Method, response)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(io.LimitReader(plain, int64(r.Limit)+1))
	if err != nil {
		return nil, err
	}
	return &Response{response.StatusCode, response.Header, body[:min(len(body), r.Limit)], len(body) > r.Limit}, nil
}
