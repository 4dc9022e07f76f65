package session

import (
	"context"
	"fmt"
	"time"

	"usher/internal/outcome"
	"usher/internal/secret"
	"usher/internal/site"
	"usher/internal/vault"
)

func (k *keys) TOTP(ctx context.Context, seen *vault.Sighting) (secret.Value, error) {
	seed, err := absentIsZero(k.run.SecretAt(site.SlotTOTP, seen))
	if err != nil || seed.IsZero() || k.run.Witnessed() {
		return seed, err
	}
	// A password manager's seed has not been through `secret set`.
	if seed, err = vault.CleanTOTP(seed); err != nil {
		return seed, fmt.Errorf("%w: %w", outcome.Because(outcome.PolicyDenied), err)
	}
	used, err := load[time.Time](k.run.Permit, vault.TOTPStep, false)
	if err != nil {
		return secret.Value{}, err
	}
	code, start, err := vault.NextCode(seed, time.Now(), used)
	if err != nil {
		return code, err
	}
	select {
	case <-time.After(time.Until(start)):
	case <-ctx.Done():
		return secret.Value{}, context.Cause(ctx)
	}
	return code, k.run.Save(ctx, blob(vault.TOTPStep, false, start))
}
