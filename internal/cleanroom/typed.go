package cleanroom

import (
	"maps"
	"slices"
	"sync"

	"usher/internal/secret"
)

// typedSecrets are those that a run has put into a page.
type typedSecrets struct {
	mu  sync.Mutex
	all []secret.Value
	// drafts are what a person has in password fields now.
	drafts map[draftKey]secret.Value
}

func (t *typedSecrets) add(v secret.Value) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !v.IsZero() && !slices.ContainsFunc(t.all, v.Equal) {
		t.all = append(t.all, v)
	}
}

func (t *typedSecrets) list() []secret.Value {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.AppendSeq(slices.Clone(t.all), maps.Values(t.drafts))
}

// heldBy reports whether text holds one of them, plain or encoded. It is only
// ever asked about what the site wrote: an agent's text would make it an oracle.
func (t *typedSecrets) heldBy(text string) bool {
	return slices.ContainsFunc(t.list(), func(v secret.Value) (held bool) {
		v.Use(func(plain []byte) { held = holds([]byte(text), plain, deepestEncoding) })
		return held
	})
}
