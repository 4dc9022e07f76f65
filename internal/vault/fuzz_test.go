package vault

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"usher/internal/seal"
	"usher/internal/secret"
)

// A seed that is accepted gives a code, without a long wait, at every sign-in.
func FuzzTOTP(f *testing.F) {
	const link = "otpauth://totp/x?secret=GEZDGNBVGY3TQOJQ"
	for _, seed := range []string{"gezd gnbv-gy3t qojq", link, link + "&digits=8&period=60&algorithm=SHA256", link + "&encoder=steam&digits=5",
		link + "&digits=0", link + "&digits=64", link + "&period=0", link + "&period=18446744073709551615", link + "&algorithm=MD5"} {
		f.Add(seed, uint32(1_800_000_000))
	}
	f.Fuzz(func(t *testing.T, text string, seconds uint32) {
		seed, err := CleanTOTP(value(text))
		if err != nil {
			return
		}
		if again, err := CleanTOTP(seed); err != nil || !again.Equal(seed) {
			t.Fatalf("%q changes when it is cleaned again: %v", text, err)
		}
		now := time.Unix(int64(seconds), 0)
		code, start, err := NextCode(seed, now, nil)
		code.Use(func(digits []byte) {
			if err != nil || len(digits) < 4 || len(digits) > 10 || start.After(now.Add(codeMargin)) || now.Sub(start) > time.Hour {
				t.Fatalf("%q gives %q from %v: %v", text, digits, start, err)
			}
		})
	})
}

// A backup with any bytes replaced is refused, and leaves nothing behind.
func FuzzBackup(f *testing.F) {
	home, file := f.TempDir(), filepath.Join(f.TempDir(), "backup")
	v, err := Open(f.Context(), home)
	if err != nil {
		f.Fatal(err)
	}
	defer v.Close()
	if err := v.Create(f.Context(), value("p"), seal.Cheap); err != nil {
		f.Fatal(err)
	}
	if err := v.Backup(f.Context(), home, file); err != nil {
		f.Fatal(err)
	}
	good, err := os.ReadFile(file)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(uint(0), uint(0), []byte{})
	f.Add(uint(headerSize-1), uint(1), []byte{0})
	f.Add(uint(headerSize), uint(len(good)), []byte{})
	f.Fuzz(func(t *testing.T, at, length uint, with []byte) {
		at %= uint(len(good) + 1)
		changed := slices.Concat(good[:at], with, good[at+min(length, uint(len(good))-at):])
		if cost := len(backupMagic) + 1; len(changed) > cost && seal.Cost(changed[cost]) > seal.Cheap {
			changed[cost] = byte(seal.Cheap + 1) // as wrong as a higher one, and quick
		}
		target := t.TempDir()
		_, err := Restore(t.Context(), target, bytes.NewReader(changed), func() (secret.Value, error) { return value("p"), nil })
		left, _ := os.ReadDir(target)
		if whole := bytes.Equal(changed, good); whole != (err == nil) || whole != (len(left) > 0) {
			t.Fatalf("unchanged: %v; %v, leaving %v", whole, err, left)
		}
	})
}
