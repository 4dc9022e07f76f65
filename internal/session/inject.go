package session

import (
	"context"
	"encoding/base64"
	"net/http"
	"strings"

	"usher/internal/access"
	"usher/internal/page"
	"usher/internal/probe"
)

// withKey sends a request with the site's or the capture's key, and no session.
func (m *Manager) withKey(ctx context.Context, p *access.Permit, r Request) (Response, error) {
	inject := p.Inject()
	// Part of an echo would slip past the mask.
	if r.header.Get(inject.Header) != "" || r.header.Get("Range") != "" {
		return Response{}, errHeader
	}
	first, err := r.resolve(&p.Site, frontPage(&p.Site, inject.Hosts), inject.Hosts)
	if err != nil {
		return Response{}, err
	}
	key, err := p.Key(ctx)
	if err != nil {
		return Response{}, err
	}
	var response Response
	key.Use(func(plain []byte) {
		value, masks := inject.Prefix+string(plain), maskKey(string(plain))
		if inject.Basic {
			value = "Basic " + base64.StdEncoding.EncodeToString([]byte(p.Site.Username+":"+string(plain)))
			masks = maskBasic(p.Site.Username, string(plain), r)
		}
		client := probe.Plain{Transport: m.line(p).transport, UserAgent: "usher"}
		answer, at, sendErr := follow(ctx, first, &p.Site, inject.Hosts, func(ctx context.Context, hop *probe.Request) (*probe.Response, error) {
			hop.Header[http.CanonicalHeaderKey(inject.Header)] = []string{strings.TrimSpace(value)}
			return client.Do(ctx, hop, &page.State{})
		})
		if err = sendErr; err == nil {
			response = reveal(answer, at, masks)
		}
	})
	return response, err
}
