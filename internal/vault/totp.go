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

var errTOTPSettings = errors.New("that otpauth:// link asks for codes that usher cannot make; it needs 4 to 10 digits, a period of 1 to 3600 seconds, and SHA1, SHA256 or SHA512")

func isLink(text string) bool { return strings.HasPrefix(strings.ToLower(text), "otpauth://") }

// parseTOTP reads a bare seed, or an otpauth:// link with its settings.
func parseTOTP(text string) (seed string, options totp.ValidateOpts, err error) {
	if !isLink(text) {
		return text, totp.ValidateOpts{Period: 30, Digits: otp.DigitsSix}, nil
	}
	key, err := otp.NewKeyFromURL(text)
	if err != nil || !strings.EqualFold(key.Type(), "totp") {
		return "", options, errTOTP
	}
	// An MD5 sum is too short for the standard's way of cutting a code from it.
	if key.Digits() < 4 || key.Digits() > 10 || key.Period() < 1 || key.Period() > 3600 || key.Algorithm() == otp.AlgorithmMD5 {
		return "", options, errTOTPSettings
	}
	return key.Secret(), totp.ValidateOpts{Period: uint(key.Period()), Digits: key.Digits(), Algorithm: key.Algorithm(), Encoder: key.Encoder()}, nil
}

// CleanTOTP checks a seed or an otpauth:// link, and takes out the spaces and
// dashes that sites put into a seed to make it readable.
func CleanTOTP(value secret.Value) (clean secret.Value, err error) {
	value.Use(func(raw []byte) {
		text := strings.TrimSpace(string(raw))
		if !isLink(text) {
			text = strings.ToUpper(strings.Join(strings.Fields(strings.ReplaceAll(text, "-", " ")), ""))
		}
		var seed string
		if seed, _, err = parseTOTP(text); err != nil {
			return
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
		text, options, bad := parseTOTP(strings.TrimSpace(string(plain)))
		if err = bad; err != nil {
			return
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
