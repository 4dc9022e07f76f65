package cli

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"usher/internal/access"
	"usher/internal/config"
	"usher/internal/secret"
	"usher/internal/server"
	"usher/internal/site"
	"usher/internal/vault/hosted"
)

// A bridge's environment. With _FILE added, a credential's variable names a file that holds it.
const (
	envDevice  = "USHER_DEVICE_CREDENTIAL"
	envPerson  = "USHER_PERSON_TOKEN"
	envAgent   = "USHER_AGENT_TOKEN"
	envAgentID = "USHER_AGENT_ID"
)

// credential is nil if neither of its variables is set.
func credential(name string) hosted.Credential {
	if path := os.Getenv(name + "_FILE"); path != "" {
		return func() (secret.Value, error) {
			value, err := readSecretFile(path)
			if err != nil {
				err = fmt.Errorf("%s_FILE: %w; point it at a file that holds the credential", name, err)
			}
			return value, err
		}
	}
	if value := secret.New([]byte(strings.TrimSpace(os.Getenv(name)))); !value.IsZero() {
		return func() (secret.Value, error) { return value, nil }
	}
	return nil
}

// openBackend opens the vault that a server is to use: its own, or one that follows a hosted vault.
func openBackend(ctx context.Context, cfg *config.Config, log *slog.Logger) (a *access.Access, closeIt func() error, err error) {
	if cfg.Vault == "" {
		if a, err = openForServer(ctx, cfg); err != nil {
			return nil, nil, err
		}
		return a, a.Close, nil
	}
	if cfg.Database != "" {
		return nil, nil, usagef("a bridge keeps no vault of its own; unset USHER_DB, or leave out --vault")
	}
	c := hosted.Config{
		URL: cfg.Vault, Unattended: cfg.Unattended, AgentID: strings.TrimSpace(os.Getenv(envAgentID)),
		Device: credential(envDevice), Person: credential(envPerson), Agent: credential(envAgent),
	}
	var missing []string
	for _, name := range []string{envDevice, envPerson, envAgent} {
		if credential(name) == nil {
			missing = append(missing, name)
		}
	}
	if c.AgentID == "" {
		missing = append(missing, envAgentID)
	}
	if len(missing) > 0 {
		return nil, nil, usagef("--vault needs %s; `usher pair` here and `usher agent add` on the server print them", strings.Join(missing, ", "))
	}
	if cfg.VaultSites != "" {
		if c.Hints, err = site.Load(cfg.VaultSites); err != nil {
			return nil, nil, err
		}
	}
	bridge, err := server.OpenBridge(ctx, c, log)
	if err != nil {
		return nil, nil, err
	}
	cfg.Unattended = true // nobody can reach a bridge's own queue
	return bridge.Access, bridge.Close, nil
}
