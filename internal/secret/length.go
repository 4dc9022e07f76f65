package secret

import "unicode/utf8"

// Characters is the secret's length, for a rule about how long a new one must be.
func (v Value) Characters() (n int) {
	v.Use(func(b []byte) { n = utf8.RuneCount(b) })
	return n
}
