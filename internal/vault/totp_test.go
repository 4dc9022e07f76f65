package vault

import (
	"testing"
	"time"

	"usher/internal/secret"
)

func TestCodesAreFreshAndUnused(t *testing.T) {
	const link = "otpauth://totp/x?digits=8&secret=GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ" // RFC 6238's seed
	at := func(seconds int64) *time.Time { moment := time.Unix(seconds, 0); return &moment }
	for name, c := range map[string]struct {
		now   int64
		used  *time.Time
		start int64
	}{
		"the present one":     {now: 45, start: 30},
		"not one that ends":   {now: 28, start: 30},
		"not one that's used": {now: 5, used: at(0), start: 30},
	} {
		code, start, err := NextCode(secret.New([]byte(link)), *at(c.now), c.used)
		if err != nil || start.Unix() != c.start || !code.Equal(secret.New([]byte("94287082"))) {
			t.Errorf("%s: it starts at %d (%v)", name, start.Unix(), err)
		}
	}
}
