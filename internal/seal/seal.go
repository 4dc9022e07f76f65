// Package seal encrypts data under a vault's data key, and wraps that key under
// a passphrase.
//
// Every ciphertext is bound to a place, a list of strings that names where it
// belongs, and opens nowhere else. The package stores nothing, and cannot tell
// an old ciphertext for a place from the newest.
package seal

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"

	"usher/internal/secret"
)

const keySize = 32

// Overhead is how much longer a ciphertext is: a nonce and a tag.
const Overhead = 12 + 16

// ErrBroken means that a ciphertext was changed, moved, or made under another key.
var ErrBroken = errors.New("sealed data was changed or damaged")

// Key is a data key, safe for concurrent use.
type Key struct {
	root secret.Value
	mac  secret.Value
	aead cipher.AEAD
}

// NewKey makes a random key.
func NewKey() *Key { return keyFrom(random(keySize)) }

// keyFrom wipes root.
func keyFrom(root []byte) *Key {
	return &Key{
		aead: gcm(must(hkdf.Expand(sha256.New, root, "usher seal", keySize))),
		mac:  secret.New(must(hkdf.Expand(sha256.New, root, "usher mac", keySize))),
		root: secret.New(root),
	}
}

// Seal encrypts plain with AES-256-GCM for one place.
func (k *Key) Seal(plain []byte, place ...string) []byte {
	return k.aead.Seal(nil, nil, plain, join(place))
}

// Open decrypts what Seal made for the same place.
func (k *Key) Open(sealed []byte, place ...string) ([]byte, error) {
	plain, err := k.aead.Open(nil, nil, sealed, join(place))
	if err != nil {
		return nil, ErrBroken
	}
	return plain, nil
}

// Hash is a keyed hash of v for one place. It lets a value be recognised later
// without giving anyone who lacks the key a way to guess it.
func (k *Key) Hash(v secret.Value, place ...string) (sum string) {
	k.mac.Use(func(key []byte) {
		h := hmac.New(sha256.New, key)
		h.Write(join(place))
		v.Use(func(b []byte) { h.Write(b) })
		sum = hex.EncodeToString(h.Sum(nil))
	})
	return sum
}

// join counts the parts and their lengths, so that no two places encode alike.
func join(place []string) []byte {
	b := binary.AppendUvarint(make([]byte, 0, 128), uint64(len(place)))
	for _, part := range place {
		b = append(binary.AppendUvarint(b, uint64(len(part))), part...)
	}
	return b
}

// gcm wipes key.
func gcm(key []byte) cipher.AEAD {
	defer clear(key)
	return must(cipher.NewGCMWithRandomNonce(must(aes.NewCipher(key))))
}

func random(n int) []byte {
	b := make([]byte, n)
	must(rand.Read(b))
	return b
}

// must is for calls that fail only on a size that this package fixes.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
