// Package secret holds a credential so that it cannot be printed, logged or
// marshalled by accident.
//
// Wrap bytes with [New] as soon as they are read, pass the [Value] around
// freely, and open it with [Value.Use] at the one place that needs the bytes.
// The package does not lock memory, and cannot erase copies that a caller of
// Use makes.
package secret

import (
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"log/slog"
)

const placeholder = "[secret]"

// ErrMarshal is what every marshaller returns for a Value.
var ErrMarshal = errors.New("a secret cannot be marshalled")

// Value is an immutable secret, safe for concurrent use. The zero Value is empty.
type Value struct {
	// A closure is opaque to reflection, so even a printer that walks
	// unexported fields finds only an address.
	open func() []byte
}

// New takes the bytes of b and wipes b.
func New(b []byte) Value {
	if len(b) == 0 {
		return Value{}
	}
	// Masking keeps the plain bytes out of the heap between uses.
	pad, masked := make([]byte, len(b)), make([]byte, len(b))
	_, _ = rand.Read(pad) // never fails
	subtle.XORBytes(masked, b, pad)
	clear(b)
	return Value{open: func() []byte {
		plain := make([]byte, len(pad))
		subtle.XORBytes(plain, masked, pad)
		return plain
	}}
}

// Use calls f with a copy of the bytes, and zeroes that copy when f returns or panics.
func (v Value) Use(f func([]byte)) {
	var plain []byte
	if v.open != nil {
		plain = v.open()
	}
	defer clear(plain)
	f(plain)
}

// IsZero reports whether v is empty.
func (v Value) IsZero() bool { return v.open == nil }

// Equal reports whether v and w hold the same bytes, in constant time for equal lengths.
func (v Value) Equal(w Value) (same bool) {
	v.Use(func(a []byte) {
		w.Use(func(b []byte) { same = subtle.ConstantTimeCompare(a, b) == 1 })
	})
	return same
}

// String returns a placeholder.
func (Value) String() string { return placeholder }

// Format prints a placeholder for every verb.
func (Value) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, placeholder) }

// LogValue gives slog a placeholder.
func (Value) LogValue() slog.Value { return slog.StringValue(placeholder) }

// MarshalJSON always fails.
func (Value) MarshalJSON() ([]byte, error) { return nil, ErrMarshal }

// MarshalText always fails, which also stops XML and YAML encoders.
func (Value) MarshalText() ([]byte, error) { return nil, ErrMarshal }

// MarshalBinary always fails, which also stops gob.
func (Value) MarshalBinary() ([]byte, error) { return nil, ErrMarshal }
