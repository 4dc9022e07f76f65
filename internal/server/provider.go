package server

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"usher/internal/config"
	"usher/internal/owner"
	"usher/internal/site"
)

// newProvider returns the OpenID provider for a server at base, or nil if there is none.
func newProvider(c *config.Config, base string) (*owner.Provider, error) {
	if c.OIDCIssuer+c.OIDCClientID+c.OIDCSecretFile == "" {
		return nil, nil
	}
	u, err := url.Parse(c.OIDCIssuer)
	if err != nil || u.Hostname() == "" || u.Scheme != "https" && (u.Scheme != "http" || !site.IsLoopback(u.Hostname())) {
		return nil, fmt.Errorf("--oidc-issuer is %q; write the provider's https URL, such as https://id.example.com", c.OIDCIssuer)
	}
	if c.OIDCClientID == "" {
		return nil, errors.New("--oidc-issuer needs --oidc-client-id; register usher with the provider to get one")
	}
	p := &owner.Provider{Issuer: c.OIDCIssuer, ClientID: c.OIDCClientID, Callback: base + "/oidc/callback"}
	if c.OIDCSecretFile != "" {
		text, err := os.ReadFile(c.OIDCSecretFile)
		if err != nil { // the path is left out, in case it is the secret itself
			return nil, fmt.Errorf("--oidc-secret-file cannot be read (%w); name a file that holds the client's secret", errors.Unwrap(err))
		}
		p.ClientSecret = strings.Trim(string(text), "\ufeff \t\r\n")
	}
	return p, nil
}
