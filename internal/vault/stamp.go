package vault

import "crypto/sha256"

// Stamp changes whenever the passphrase does, and tells nothing about it.
func (v *Vault) Stamp() ([sha256.Size]byte, error) {
	_, wrapped, err := wrappedKey(v.DB)
	return sha256.Sum256(wrapped), err
}
