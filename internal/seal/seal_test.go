package seal

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"usher/internal/secret"
)

func value(s string) secret.Value { return secret.New([]byte(s)) }

func TestOpensOnlyUnchangedAndInItsPlace(t *testing.T) {
	key, other := NewKey(), NewKey()
	place := rapid.SliceOfN(rapid.StringMatching(`[a\x00\x01]{0,2}`), 0, 3)
	rapid.Check(t, func(t *rapid.T) {
		plain, here, there := rapid.SliceOf(rapid.Byte()).Draw(t, "plain"), place.Draw(t, "here"), place.Draw(t, "there")
		sealed := key.Seal(plain, here...)
		if got, err := key.Open(sealed, here...); err != nil || !bytes.Equal(got, plain) {
			t.Fatalf("got %x, %v", got, err)
		}
		if _, err := key.Open(sealed, there...); (err == nil) != slices.Equal(here, there) {
			t.Fatalf("elsewhere: %v", err)
		}
		if _, err := other.Open(sealed, here...); !errors.Is(err, ErrBroken) {
			t.Fatalf("another key: %v", err)
		}
		sealed[rapid.IntRange(0, len(sealed)-1).Draw(t, "at")] ^= 1
		if _, err := key.Open(sealed, here...); !errors.Is(err, ErrBroken) {
			t.Fatalf("changed: %v", err)
		}
	})
}

func TestWrap(t *testing.T) {
	key := NewKey()
	wrapped := key.Wrap(value("caf\u00e9"), Cheap)
	again, cost, err := Unwrap(wrapped, value("cafe\u0301"))
	if err != nil || cost != Cheap || again.Hash(value("x"), "p") != key.Hash(value("x"), "p") {
		t.Fatalf("cost %d, %v", cost, err)
	}
	if _, _, err := Unwrap(wrapped, value("cafe")); !errors.Is(err, ErrPassphrase) {
		t.Errorf("wrong passphrase: %v", err)
	}
	for _, at := range []int{0, 1, 2, 3, 4, headerSize, WrappedSize - 1} {
		changed := slices.Clone(wrapped)
		changed[at]++
		if _, _, err := Unwrap(changed, value("caf\u00e9")); err == nil {
			t.Errorf("opened with byte %d changed", at)
		}
	}
	for _, cost := range []Cost{0, Cheap - 1, maxCost + 1, 255} {
		wrapped[1] = byte(cost)
		if _, _, err := Unwrap(wrapped, value("x")); !errors.Is(err, ErrFormat) {
			t.Errorf("cost %d: %v", cost, err)
		}
	}
}

func TestHashDependsOnKeyPlaceAndValue(t *testing.T) {
	key := NewKey()
	sums := []string{key.Hash(value("a"), "p"), key.Hash(value("b"), "p"), key.Hash(value("a"), "q"), key.Hash(value(""), "p", "a"), NewKey().Hash(value("a"), "p")}
	if len(slices.Compact(slices.Sorted(slices.Values(sums)))) != len(sums) {
		t.Error(sums)
	}
}
