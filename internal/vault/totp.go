package vault

import (
	"errors"
	"strings"
	"time"

	"github.com/pquerna/otp"
	"github.com/pquerna/otp/totp"

	"usher/internal/secret"
)

var errTOTP = errors.New("that is not a TOTP seed; give the otpauth://totp/ link or the base32 key that the site shows beside its QR code, not a six-digit code")

// CleanTOTP checks a seed or an otpauth:// link, and takes out the spaces and
// dashes that sites put into a seed to make it readable.
func CleanTOTP(value secret.Value) (clean secret.Value, err error) {
	value.Use(func(raw []byte) {
		text := strings.TrimSpace(string(raw))
		var seed string
		if !strings.HasPrefix(strings.ToLower(text), "otpauth://") {
			text = strings.ToUpper(strings.Join(strings.Fields(strings.ReplaceAll(text, "-", " ")), ""))
			seed = text
		} else if key, err := otp.NewKeyFromURL(text); err == nil && strings.EqualFold(key.Type(), "totp") {
			seed = key.Secret()
		}
		const shortest = 10 // longer than any code
		if _, bad := totp.GenerateCode(seed, time.Now()); bad != nil || len(seed) < shortest {
			err = errTOTP
			return
		}
		clean = secret.New([]byte(text))
	})
	return clean, err
}

// codeMargin is the least time that a code must have left, to reach the site before it expires.
const codeMargin = 3 * time.Second

// NextCode returns the first code that is unused and will last, and when its period starts.
func NextCode(seed secret.Value, now time.Time, used *time.Time) (code secret.Value, start time.Time, err error) {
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
