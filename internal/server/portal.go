package server

import (
	"errors"
	"net/url"
	"strings"

	"usher/internal/config"
	"usher/internal/owner"
	"usher/internal/portal"
	"usher/internal/scope"
	"usher/internal/session"
)

// mountPortal serves the owner's pages, and announces approvals to the webhook.
func (s *Server) mountPortal() error {
	if s.isBridge() { // its policy is the hosted vault's to change
		return nil
	}
	hook, err := webhookURL(s.config)
	if err != nil {
		return err
	}
	entrance, err := owner.NewEntrance(s.access, s.config.Home)
	if err != nil {
		return err
	}
	if entrance.Provider, err = newProvider(s.config, s.publicURL()); err != nil {
		return err
	}
	parts := func(person string) (*session.Manager, *scope.Registry, error) {
		d, err := s.desk(person)
		if err != nil {
			return nil, nil, err
		}
		return d.sessions, d.scopes, nil
	}
	door := portal.New(portal.Config{Entrance: entrance, Desk: parts, Fleet: s.fleet, URL: s.publicURL(), Home: s.config.Home})
	s.onClose(door.Close)
	s.people.Handle("/", door)
	if hook != nil {
		s.onClose(owner.Webhook{URL: hook, Page: s.publicURL() + "/approvals", Access: s.access, Guard: s.guard, Log: s.log}.Start())
	}
	return nil
}

// webhookURL is nil if there is no webhook. Its error does not quote the address, which often holds a token.
func webhookURL(c *config.Config) (*url.URL, error) {
	if c.ApprovalWebhook == "" {
		return nil, nil
	}
	u, err := url.Parse(strings.TrimSpace(c.ApprovalWebhook))
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("approval_webhook must be a whole URL, such as https://chat.example.com/hooks/abc")
	}
	return u, nil
}
