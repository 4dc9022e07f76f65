package owner

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"usher/internal/site"
)

// TrustOrigins lists origins as providers, so that their own session stays behind.
func (o *Owner) TrustOrigins(ctx context.Context, id string, origins []string) error {
	info, _, err := o.Site(ctx, id)
	if err != nil {
		return err
	}
	s := info.Policy
	for _, origin := range origins {
		u, err := url.Parse(origin)
		if err != nil {
			return err
		}
		// Within the site's own domain it is more often a login host, whose cookie the app shares.
		if site.SameSite(u.Hostname(), s.URL().Hostname()) && !site.IsLoopback(u.Hostname()) {
			s.AppHosts, s.Hosts = s.Apps(), s.Hosts.With(site.HostOf(u))
		} else {
			s.SSOHosts = s.SSOHosts.With(site.HostOf(u))
		}
	}
	if err := s.Normalize(); err != nil {
		return err
	}
	_, err = o.Apply(ctx, []site.Site{s})
	return err
}

// ParseAddress reads an address for [Owner.Allow].
func ParseAddress(text string) (site.Host, error) {
	address, err := site.ParseHost(text)
	if err != nil {
		return address, fmt.Errorf("the address %w", err)
	}
	if address.Port == 0 && address.Scheme == "" || address.Subdomains {
		return address, errors.New("the address must be one host and its port, such as localhost:3000")
	}
	return address, nil
}
