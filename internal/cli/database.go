package cli

import (
	"context"

	"usher/internal/config"
	"usher/internal/control"
	"usher/internal/vault"
)

// openVault opens the vault, locked, in PostgreSQL or else under the home.
func openVault(ctx context.Context, cfg *config.Config) (*vault.Vault, error) {
	if cfg.Database != "" {
		return vault.OpenShared(ctx, cfg.Database)
	}
	return vault.Open(ctx, cfg.Home)
}

// vaultAbsent reports whether opening the vault would make a file.
func vaultAbsent(cfg *config.Config) bool { return cfg.Database == "" && vault.Absent(cfg.Home) }

// vaultPlace names where the vault is, for a message.
func vaultPlace(cfg *config.Config) string {
	if cfg.Database != "" {
		return "the database of USHER_DB"
	}
	return cfg.Home
}

// syncServers returns once every server of the vault has acted on all changes.
func syncServers(ctx context.Context, cfg *config.Config, v *vault.Vault) error {
	if v.DB.Shared() {
		return v.DB.SyncReplicas(ctx)
	}
	return control.Sync(ctx, cfg.Home)
}
