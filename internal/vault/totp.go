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
