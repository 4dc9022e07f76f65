package server

import (
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"testing"

	"usher/internal/config"
)

func TestWhoMayUsePlainHTTP(t *testing.T) {
	transport, err := newTransport(&config.Config{
		Listen: ":7717", PublicURL: "https://usher.example.test",
		TrustedProxy: config.List{"192.0.2.1"}, AllowHTTPFrom: config.List{"198.51.100.0/24"}, MetricsFrom: config.List{"192.0.2.0/28"},
	}, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		from, proto, client      string
		tls, served, seesFigures bool
	}{
		{from: "127.0.0.1:1", served: true, seesFigures: true},
		{from: "[::1]:1", served: true, seesFigures: true},
		{from: "127.0.0.1:1", proto: "https", served: true},
		{from: "203.0.113.9:1"},
		{from: "203.0.113.9:1", tls: true, served: true},
		{from: "203.0.113.9:1", proto: "https", client: "127.0.0.1"},
		{from: "198.51.100.7:1", served: true},
		{from: "[::ffff:198.51.100.7]:1", served: true},
		{from: "192.0.2.1:1", seesFigures: true},
		{from: "192.0.2.1:1", proto: "https", client: "203.0.113.9", served: true},
		{from: "192.0.2.1:1", proto: "http", client: "203.0.113.9"},
		{from: "192.0.2.1:1", proto: "https, http", client: "127.0.0.1, 203.0.113.9"},
		{from: "192.0.2.1:1", proto: "http", client: "198.51.100.7", served: true},
		{from: "192.0.2.1:1", proto: "http"},
		{from: "not an address"},
	} {
		r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "http://localhost/", nil)
		r.RemoteAddr, r.Header = c.from, http.Header{"X-Forwarded-Proto": {c.proto}, "X-Forwarded-For": {c.client}}
		if c.tls {
			r.TLS = &tls.ConnectionState{}
		}
		if served, sees := transport.private(transport.peerOf(r)), transport.mayScrape(r); served != c.served || sees != c.seesFigures {
			t.Errorf("%+v: served %v, sees the figures %v", c, served, sees)
		}
	}
}
