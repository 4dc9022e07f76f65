package egress

import (
	"crypto/tls"
	"net/http"
	"strings"
	"time"
)

// Transport makes usher's own requests under a client's rules.
type Transport struct {
	client *Client
	pool   *http.Transport
}

// Transport returns a pool of guarded connections. A nil config trusts the
// system's authorities. A refusal or failed dial is an [*Error], for [errors.As].
func (c *Client) Transport(config *tls.Config) *Transport {
	return &Transport{client: c, pool: &http.Transport{
		DialContext:         c.DialContext,
		TLSClientConfig:     config.Clone(),
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 16,
		IdleConnTimeout:     90 * time.Second,
		TLSHandshakeTimeout: dialLimit,
	}}
}

// RoundTrip sends one request and follows no redirect.
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	to, refusal := targetOf(request.URL)
	if refusal == nil && Echoes(request.Method) {
		refusal = to.fails(BadMethod, nil)
	}
	if refusal != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, t.client.note(refusal)
	}
	return t.pool.RoundTrip(request)
}

// CloseIdleConnections gives the pool's connections back to the client's budget.
func (t *Transport) CloseIdleConnections() { t.pool.CloseIdleConnections() }

// Echoes reports whether a method, or a header that overrides one, asks a server
// to repeat the request, cookies and all.
func Echoes(method string) bool {
	method = strings.ToUpper(method)
	return strings.Contains(method, "TRACE") || strings.Contains(method, "TRACK")
}
