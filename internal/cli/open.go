package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"usher/internal/access"
	"usher/internal/config"
	"usher/internal/owner"
	"usher/internal/seal"
	"usher/internal/secret"
	"usher/internal/vault"
	"usher/internal/vault/local"
)

var errNoPassphrase = errors.New("the vault's passphrase is needed; run this on a terminal, set USHER_PASSPHRASE_FILE, or put passphrase_command in config.yaml")

// opened is an unlocked vault, as an owner's command has it.
type opened struct {
	*owner.Owner
	cfg *config.Config
}

// withOwner makes the RunE of a command that needs the vault unlocked.
func withOwner(run func(ctx context.Context, o *opened, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		return useOwner(cmd.Context(), false, func(o *opened) error { return run(cmd.Context(), o, args) })
	}
}

// useOwner unlocks the vault for f. With firstUse, it makes one if there is none.
func useOwner(ctx context.Context, firstUse bool, f func(*opened) error) error {
	cfg, err := loadConfig()
	if err != nil {
		return err
	}
	v, err := unlockVault(ctx, cfg, firstUse)
	if err != nil {
		return err
	}
	a, err := access.New(v, local.New(v), access.Options{})
	if err != nil {
		return err
	}
	o, err := chosenPerson(owner.New(a, func(ctx context.Context) error { return syncServers(ctx, cfg, v) }))
	if err != nil {
		return errors.Join(err, a.Close())
	}
	return errors.Join(f(&opened{o, cfg}), a.Close())
}

// openForServer unlocks the vault, or makes it on first use. With no passphrase to be had, it is left locked.
func openForServer(ctx context.Context, cfg *config.Config) (*access.Access, error) {
	var v *vault.Vault
	err := errNoPassphrase
	// A server in the background must not stop to ask on the terminal that started it.
	if interactive() && !cfg.Unattended || passphraseSource(cfg) != "" {
		v, err = unlockVault(ctx, cfg, true)
	}
	if failed, ok := errors.AsType[commandError](err); ok && !cfg.Unattended {
		say("usher: %v", failed) // at login, the password manager may not be unlocked yet
		err = errNoPassphrase
	}
	// A replica needs the key to prove itself to the others.
	if errors.Is(err, errNoPassphrase) && cfg.Database == "" {
		v, err = vault.Open(ctx, cfg.Home)
	}
	if err != nil {
		return nil, err
	}
	return access.New(v, local.New(v), access.Options{Unattended: cfg.Unattended})
}

func loadConfig() (*config.Config, error) { return config.Load() }

func vaultExists(ctx context.Context, cfg *config.Config) (bool, error) {
	if vaultAbsent(cfg) {
		return false, nil
	}
	v, err := openVault(ctx, cfg)
	if err != nil {
		return false, err
	}
	exists, err := v.Exists()
	return exists, errors.Join(err, v.Close())
}

func unlockVault(ctx context.Context, cfg *config.Config, firstUse bool) (*vault.Vault, error) {
	if !vaultAbsent(cfg) {
		v, err := openVault(ctx, cfg)
		if err != nil {
			return nil, err
		}
		if exists, err := v.Exists(); err != nil {
			return nil, errors.Join(err, v.Close())
		} else if exists {
			if err := tryPassphrase(ctx, cfg, v.Unlock); err != nil {
				return nil, errors.Join(err, v.Close())
			}
			return v, nil
		}
		if err := v.Close(); err != nil {
			return nil, err
		}
	}
	if !firstUse {
		return nil, vault.ErrNoVault
	}
	if passphraseSource(cfg) == "" && interactive() {
		if yes, err := confirm(ctx, "There is no vault in "+vaultPlace(cfg)+" yet. Create one?", true); err != nil {
			return nil, err
		} else if !yes {
			return nil, vault.ErrNoVault
		}
	}
	v, err := createVault(ctx, cfg)
	if errors.Is(err, vault.ErrExists) { // another command was quicker
		return unlockVault(ctx, cfg, false)
	}
	return v, err
}

func createVault(ctx context.Context, cfg *config.Config) (*vault.Vault, error) {
	passphrase, err := storedPassphrase(ctx, cfg)
	if errors.Is(err, errNoPassphrase) {
		passphrase, err = choosePassphrase(ctx)
	}
	if err != nil {
		return nil, err
	}
	v, err := openVault(ctx, cfg)
	if err != nil {
		return nil, err
	}
	if err := v.Create(ctx, passphrase, seal.Standard); err != nil {
		return nil, errors.Join(err, v.Close())
	}
	say("Created the vault in %s. Nothing in it can be recovered without the passphrase.", vaultPlace(cfg))
	return v, nil
}

// passphraseSource names where the passphrase comes from, or is "" if it must be typed.
func passphraseSource(cfg *config.Config) string {
	switch {
	case os.Getenv("USHER_PASSPHRASE_FILE") != "":
		return "USHER_PASSPHRASE_FILE"
	case len(cfg.PassphraseCommand) > 0:
		return "passphrase_command"
	}
	return ""
}

// commandError is a failure of passphrase_command.
type commandError struct{ error }

func storedPassphrase(ctx context.Context, cfg *config.Config) (secret.Value, error) {
	if path := os.Getenv("USHER_PASSPHRASE_FILE"); path != "" {
		passphrase, err := readSecretFile(path)
		if err != nil {
			return passphrase, fmt.Errorf("USHER_PASSPHRASE_FILE: %w; point it at a file that holds the passphrase", err)
		}
		return passphrase, nil
	}
	if len(cfg.PassphraseCommand) == 0 {
		return secret.Value{}, errNoPassphrase
	}
	const timeForFingerprint = 2 * time.Minute
	passphrase, err := vault.FromCommand(ctx, cfg.PassphraseCommand, timeForFingerprint)
	if err != nil && ctx.Err() == nil {
		err = commandError{fmt.Errorf("passphrase_command: %w", err)}
	}
	return passphrase, err
}

// readSecretFile's errors leave the path out, in case the secret itself was given in its place.
func readSecretFile(path string) (secret.Value, error) {
	var value secret.Value
	f, err := os.Open(path)
	if err == nil {
		defer f.Close()
		value, err = secret.Read(transform.NewReader(f, unicode.BOMOverride(transform.Nop))) // PowerShell writes UTF-16
	}
	if cause, ok := errors.AsType[*os.PathError](err); ok {
		err = cause.Err
	}
	if err == nil && value.IsZero() {
		err = errors.New("the file is empty")
	}
	return value, err
}

// getPassphrase takes the passphrase from its file or command, or else asks for it.
func getPassphrase(ctx context.Context, cfg *config.Config) (secret.Value, error) {
	passphrase, err := storedPassphrase(ctx, cfg)
	if errors.Is(err, errNoPassphrase) {
		if passphrase, err = askHidden(ctx, "Vault passphrase: "); errors.Is(err, errNoTerminal) {
			err = errNoPassphrase
		}
	}
	return passphrase, err
}

func tryPassphrase(ctx context.Context, cfg *config.Config, unlock func(secret.Value) error) error {
	passphrase, err := getPassphrase(ctx, cfg)
	if err != nil {
		return err
	}
	err = unlock(passphrase)
	if source := passphraseSource(cfg); source != "" && errors.Is(err, vault.ErrPassphrase) {
		return fmt.Errorf("wrong passphrase from %s; have it give this vault's current one, with no space or empty line around it", source)
	}
	return err
}

// choosePassphrase asks twice, since a slip here would lock the vault for good.
func choosePassphrase(ctx context.Context) (secret.Value, error) {
	first, err := askHidden(ctx, "Choose a passphrase: ")
	if errors.Is(err, errNoTerminal) {
		return first, errNoPassphrase
	}
	if err != nil {
		return first, err
	}
	if first.IsZero() {
		return first, vault.ErrEmptyPassphrase
	}
	again, err := askHidden(ctx, "Type it again: ")
	if err == nil && !again.Equal(first) {
		err = errors.New("the two passphrases differ, and nothing was changed; try again")
	}
	return first, err
}
