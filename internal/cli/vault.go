package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"usher/internal/control"
	"usher/internal/secret"
	"usher/internal/vault"
)

func init() {
	root.AddCommand(
		&cobra.Command{Use: "init", Short: "Create the vault", Args: takes, RunE: runInit},
		&cobra.Command{Use: "unlock", Short: "Give the running server the passphrase", Args: takes, RunE: runUnlock},
		&cobra.Command{Use: "backup FILE", Short: "Write the whole vault to one sealed file", Args: takes, RunE: withOwner(runBackup)},
		restoreCommand(),
	)
	group("passphrase", "Manage the vault's passphrase").AddCommand(&cobra.Command{
		Use:   "change",
		Short: "Change the passphrase; the new one comes from the prompt or stdin",
		Args:  takes,
		RunE:  withOwner(runPassphraseChange),
	})
}

// done reports a change: a sentence for a person, or result under --json.
func done(result any, format string, args ...any) error {
	return show(result, func() { say(format, args...) })
}

func runInit(cmd *cobra.Command, _ []string) error {
	ctx := cmd.Context()
	cfg, err := loadConfig()
	if err != nil {
		return err
	}
	if exists, err := vaultExists(ctx, cfg); err != nil {
		return err
	} else if exists {
		return vault.ErrExists
	}
	v, err := createVault(ctx, cfg)
	if err != nil {
		return err
	}
	if err := v.Close(); err != nil {
		return err
	}
	return done(map[string]string{"home": cfg.Home}, "Next: usher site add ID --url LOGIN_URL --username NAME")
}

func runUnlock(cmd *cobra.Command, _ []string) error {
	ctx := cmd.Context()
	cfg, err := loadConfig()
	if err != nil {
		return err
	}
	status, err := control.Ask(ctx, cfg.Home)
	if err != nil {
		return err
	}
	if !status.Locked {
		return done(status, "The server at %s is unlocked already.", status.URL)
	}
	if exists, err := vaultExists(ctx, cfg); err != nil {
		return err
	} else if !exists {
		return vault.ErrNoVault
	}
	unlock := func(passphrase secret.Value) error {
		status, err = control.Unlock(ctx, cfg.Home, passphrase)
		return err
	}
	err = tryPassphrase(ctx, cfg, unlock)
	if errors.Is(err, errNoPassphrase) {
		if passphrase, _ := readSecret(ctx, ""); !passphrase.IsZero() {
			err = unlock(passphrase)
		}
	}
	if err != nil {
		return err
	}
	return done(status, "Unlocked the server at %s.", status.URL)
}

func runPassphraseChange(ctx context.Context, o *opened, _ []string) (err error) {
	var passphrase secret.Value
	if isTerminal(os.Stdin) {
		passphrase, err = choosePassphrase(ctx)
	} else {
		passphrase, err = readSecret(ctx, "")
	}
	if err != nil {
		return err
	}
	if err := o.ChangePassphrase(ctx, passphrase); err != nil {
		return err
	}
	if source := passphraseSource(o.cfg); source != "" {
		say("Update %s to give the new passphrase.", source)
	}
	return done(map[string]bool{"changed": true}, "Changed the passphrase. Earlier backups still open with the old one.")
}

func runBackup(ctx context.Context, o *opened, args []string) error {
	if err := o.Backup(ctx, o.cfg.Home, args[0]); err != nil {
		return err
	}
	return done(map[string]string{"file": args[0]}, "Wrote %s. It opens with the vault's current passphrase.", args[0])
}

func restoreCommand() *cobra.Command {
	var replace bool
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Make a backup this home's vault",
		Args:  takes,
		RunE:  func(cmd *cobra.Command, args []string) error { return runRestore(cmd.Context(), args[0], replace) },
	}
	cmd.Flags().BoolVar(&replace, "replace", false, "move a vault that is there aside")
	return cmd
}

func runRestore(ctx context.Context, path string, replace bool) error {
	cfg, err := loadConfig()
	if err != nil {
		return err
	}
	backup, err := os.Open(path)
	if err != nil {
		return err
	}
	defer backup.Close()
	if _, err := control.Ask(ctx, cfg.Home); !errors.Is(err, control.ErrNoServer) {
		return errors.New("a server is running on this vault; stop it, then restore")
	}
	if exists, err := vaultExists(ctx, cfg); cfg.Database != "" && err != nil {
		return err
	} else if cfg.Database != "" && exists && !replace {
		return fmt.Errorf("%s has a vault already; add --replace to move it aside, or name an empty database", vaultPlace(cfg))
	} else if !replace && (exists || err != nil) {
		return fmt.Errorf("%s has a vault already; add --replace to move it aside, or set USHER_HOME to a new folder", cfg.Home)
	}
	passphrase := func() (secret.Value, error) { return getPassphrase(ctx, cfg) }
	var aside string
	if cfg.Database != "" {
		aside, err = vault.RestoreShared(ctx, cfg.Home, cfg.Database, backup, passphrase)
	} else {
		aside, err = vault.Restore(ctx, cfg.Home, backup, passphrase)
	}
	if err != nil {
		return err
	}
	if aside != "" {
		say("The vault that was there is now in %s.", aside)
	}
	return done(map[string]string{"home": cfg.Home, "replaced": aside}, "Restored the vault in %s.", vaultPlace(cfg))
}
