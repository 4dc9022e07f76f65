package seal

import (
	"crypto/cipher"
	"errors"
	"runtime/debug"

	"golang.org/x/crypto/scrypt"
	"golang.org/x/text/unicode/norm"

	"usher/internal/secret"
)

// Cost is the base-2 logarithm of scrypt's N.
type Cost byte

// The costs. A stored cost outside Cheap to maxCost is refused before any work is done.
const (
	Standard Cost = 17 // 128 MiB
	Cheap    Cost = 10 // for tests; no flag or setting selects it
	maxCost  Cost = 20 // 1 GiB
)

// A wrapped key is: format, cost, r, p, the salt, then the data key under
// AES-256-GCM with all that comes before it as associated data.
const (
	format     = 1
	blockSize  = 8
	lanes      = 1
	saltSize   = 16
	headerSize = 4 + saltSize

	// WrappedSize is the length of every wrapped key.
	WrappedSize = headerSize + keySize + Overhead
)

// Errors of Unwrap.
var (
	ErrPassphrase = errors.New("wrong passphrase")
	ErrFormat     = errors.New("the key is damaged or was made by a newer usher; upgrade usher or restore a backup")
)

// Wrap encrypts the key under a passphrase.
func (k *Key) Wrap(passphrase secret.Value, cost Cost) (wrapped []byte) {
	header := append([]byte{format, byte(cost), blockSize, lanes}, random(saltSize)...)
	aead := stretch(passphrase, header)
	k.root.Use(func(root []byte) { wrapped = append(header, aead.Seal(nil, nil, root, header)...) })
	return wrapped
}

// Unwrap recovers a key from what Wrap made, and reports the cost that it had.
func Unwrap(wrapped []byte, passphrase secret.Value) (*Key, Cost, error) {
	if len(wrapped) != WrappedSize {
		return nil, 0, ErrFormat
	}
	header, cost := wrapped[:headerSize], Cost(wrapped[1])
	if header[0] != format || cost < Cheap || cost > maxCost || header[2] != blockSize || header[3] != lanes {
		return nil, 0, ErrFormat
	}
	root, err := stretch(passphrase, header).Open(nil, nil, wrapped[headerSize:], header)
	if err != nil {
		return nil, 0, ErrPassphrase
	}
	return keyFrom(root), cost, nil
}

func stretch(passphrase secret.Value, header []byte) (aead cipher.AEAD) {
	// An idle server would otherwise keep scrypt's table resident for minutes.
	defer debug.FreeOSMemory()
	passphrase.Use(func(typed []byte) {
		// Keyboards differ in how they encode an accented letter.
		composed := norm.NFC.Bytes(typed)
		defer clear(composed)
		aead = gcm(must(scrypt.Key(composed, header[4:], 1<<header[1], blockSize, lanes, keySize)))
	})
	return aead
}
