package seal

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

// A row opens only as it was sealed, and only in its place.
func FuzzOpen(f *testing.F) {
	key := NewKey()
	f.Add([]byte("row"), "a/b", "a/b", uint(0), byte(0))
	f.Add([]byte("row"), "ab/c", "a/bc", uint(0), byte(0))
	f.Add([]byte{}, "a", "a", uint(27), byte(1))
	f.Fuzz(func(t *testing.T, plain []byte, here, there string, at uint, flip byte) {
		if _, err := key.Open(plain, here); err == nil {
			t.Fatalf("%q opens, and was never sealed", plain)
		}
		sealed := key.Seal(slices.Clone(plain), strings.Split(here, "/")...)
		sealed[at%uint(len(sealed))] ^= flip
		got, err := key.Open(sealed, strings.Split(there, "/")...)
		if same := here == there && flip == 0; same != (err == nil) || same && !bytes.Equal(got, plain) {
			t.Fatalf("sealed for %q and opened for %q, it gives %q, %v", here, there, got, err)
		}
	})
}
