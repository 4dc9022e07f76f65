package session

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/pquerna/otp"
	"github.com/pquerna/otp/totp"

	"usher/internal/outcome"
	"usher/internal/secret"
	"usher/internal/site"
	"usher/internal/vault"
)

// codeMargin is the least time that a code must have left, to reach the site before it expires.
const codeMargin = 3 * time.Second

func (k *keys) TOTP(ctx context.Context) (secret.Value, error) {
	seed, err := absentIsZero(k.run.Secret(site.SlotTOTP))
	if err != nil || seed.IsZero() {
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
	code, start, err := nextCode(seed, time.Now(), used)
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

// nextCode returns the first code that is unused and will last, and when its period starts.
func nextCode(seed secret.Value, now time.Time, used *time.Time) (code secret.Value, start time.Time, err error) {
	seed.Use(func(plain []byte) {
		text, options := string(plain), totp.ValidateOpts{Period: 30, Digits: otp.DigitsSix}
		if key, err := otp.NewKeyFromURL(text); err == nil && strings.Contains(text, "://") {
			text, options = key.Secret(), totp.ValidateOpts{Period: uint(max(1, key.Period())), Digits: key.Digits(), Algorithm: key.Algorithm(), Encoder: key.Encoder()}
		}
		seconds := int64(options.Period)
		period := time.Duration(seconds) * time.Second
		start = time.Unix(now.Add(min(codeMargin, period/2)).Unix()/seconds*seconds, 0)
		if used != nil && start.Equal(*used) {
			start = start.Add(period)
		}
		text, err = totp.GenerateCodeCustom(text, start, options)
		code = secret.New([]byte(text))
	})
	return code, start, err
}
