package importer

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"

	"golang.org/x/crypto/scrypt"
)

var errClawDamaged = errors.New("this 1Claw vault is damaged; restore it from a copy")

// openClaw decrypts a 1Claw vault file.
func openClaw(data []byte, options Options) (plain []byte, err error) {
	var envelope struct {
		Format                 int
		KDF                    json.RawMessage
		Salt                   string
		Nonce, Ciphertext, Tag []byte
	}
	var kdf struct{ N, R, P, KeyLen int }
	if json.Unmarshal(data, &envelope) != nil || json.Unmarshal(envelope.KDF, &kdf) != nil {
		return nil, errClawDamaged
	}
	salt, err := base64.StdEncoding.DecodeString(envelope.Salt)
	const maxWork = 1 << 23 // eight times 1Claw's own: at most 1 GiB and some seconds
	switch {
	case envelope.Format != 1:
		return nil, errors.New("this 1Claw vault has a format other than 1, which usher cannot read")
	case err != nil || len(envelope.Nonce) != 12 || kdf.KeyLen != 32 || kdf.R < 1 || kdf.P < 1:
		return nil, errClawDamaged
	case kdf.N > maxWork/kdf.R/kdf.P:
		return nil, errors.New("this 1Claw vault asks for far more memory and time than 1Claw uses; save it again with 1Claw")
	}
	passphrase, err := options.Passphrase()
	if err != nil {
		return nil, err
	}
	if passphrase.IsZero() {
		return nil, errors.New("a 1Claw vault needs its passphrase; type it at the prompt or pipe it to stdin")
	}
	var key []byte
	passphrase.Use(func(p []byte) { key, err = scrypt.Key(p, salt, kdf.N, kdf.R, kdf.P, kdf.KeyLen) })
	defer clear(key)
	if err != nil {
		return nil, errClawDamaged
	}
	block, _ := aes.NewCipher(key) // the key has 32 bytes
	gcm, _ := cipher.NewGCM(block)
	var parameters bytes.Buffer // authenticated in the file's own key order
	_ = json.Compact(&parameters, envelope.KDF)
	header := fmt.Appendf(nil, `{"format":1,"kdf":%s,"salt":"%s"}`, &parameters, envelope.Salt)
	if plain, err = gcm.Open(nil, envelope.Nonce, append(envelope.Ciphertext, envelope.Tag...), header); err != nil {
		return nil, errors.New("wrong passphrase for this 1Claw vault, or the file was changed; give 1Claw's passphrase, not usher's")
	}
	return plain, nil
}
