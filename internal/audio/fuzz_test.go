package audio

import (
	"bytes"
	"io"
	"testing"
	"testing/synctest"
)

// However the network cuts an uplink's body, its whole samples are played, in order.
func FuzzUplink(f *testing.F) {
	f.Add([]byte("abcdefg"), []byte{1, 0, 3})
	f.Fuzz(func(t *testing.T, pcm, cuts []byte) {
		withCall(t, func(t *testing.T, r *rig) {
			var chunks []io.Reader
			rest := pcm
			for _, size := range cuts {
				n := min(int(size), len(rest))
				chunks, rest = append(chunks, bytes.NewReader(rest[:n])), rest[n:]
			}
			err := r.play(t.Context(), io.MultiReader(append(chunks, bytes.NewReader(rest))...))
			synctest.Wait()
			r.lock.Lock()
			defer r.lock.Unlock()
			if err != nil || !bytes.Equal(r.spoken, pcm[:len(pcm)/sampleSize*sampleSize]) {
				t.Fatalf("%q was played as %q: %v", pcm, r.spoken, err)
			}
		})
	})
}
