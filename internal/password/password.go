// Package password makes passwords for sign-ups.
//
// Generate honours the owner's policy and what the form's field declares. It does not store a password or judge one
// that a person chose.
package password

import (
	"bytes"
	"cmp"
	crand "crypto/rand"
	"errors"
	"math/rand/v2"
	"slices"

	"usher/internal/secret"
	"usher/internal/site"
)

// A Field is what a password input declares. Zero values and negative lengths mean that it says nothing.
type Field struct {
	MinLength, MaxLength int
	Rules                string // the passwordrules attribute
	Pattern              string // the pattern attribute
}

// ErrImpossible means that the policy and the field leave no password.
var ErrImpossible = errors.New("no password satisfies both signup.password and the form's own rules; loosen signup.password")

// shapes are tried in turn for a site that refuses a password without saying why.
var shapes = []struct {
	length  int
	symbols string
}{{24, "!@#$%^&*-_=+"}, {16, "!@#$"}, {16, ""}, {12, "!"}, {32, "-_."}, {10, ""}}

const maxLength = 256

// Generate returns a random password. try counts from 0; later tries differ in length and symbols, as far as the
// policy and the field leave those open.
func Generate(policy site.PasswordPolicy, field Field, try int) (secret.Value, error) {
	shape := shapes[try%len(shapes)]
	pat := parsePattern(field.Pattern)
	r := rules{min: max(field.MinLength, 1), max: tighter(maxLength, field.MaxLength), maxConsecutive: 2, allowed: pat.alphabet}
	r.narrow(field.Rules)
	r.narrow(policy.Rules)
	r.obey(policy)
	if r.min > r.max {
		return secret.Value{}, ErrImpossible
	}
	var seed [32]byte
	_, _ = crand.Read(seed[:])
	random := rand.New(rand.NewChaCha8(seed)) //nolint:gosec // ChaCha8 with a random seed is a cryptographic generator
	clear(seed[:])
	if policy.Symbols != nil {
		shape.symbols = *policy.Symbols
	}
	for _, length := range r.lengths(cmp.Or(policy.Length, shape.length)) {
		for _, symbols := range []string{shape.symbols, special} {
			candidate := make([]byte, length)
			alphabet, sets := r.plan(symbols, length)
			if len(sets) > length || slices.Contains(sets, "") || alphabet == "" {
				continue
			}
			for range 200 {
				r.draw(random, candidate, alphabet, sets)
				if !r.repeats(candidate) && pat.accepts(candidate) {
					return secret.New(candidate), nil
				}
			}
		}
	}
	return secret.Value{}, ErrImpossible
}

func (r *rules) obey(policy site.PasswordPolicy) {
	allowed := special
	if policy.Symbols != nil {
		if allowed = only(special, *policy.Symbols); allowed != "" {
			r.required = append(r.required, allowed)
		}
	}
	for class, wanted := range map[string]*bool{lower: policy.Lower, upper: policy.Upper, digits: policy.Digits} {
		if wanted == nil || *wanted {
			allowed += class
		}
		if wanted != nil && *wanted {
			r.required = append(r.required, class)
		}
	}
	r.allowed = only(r.allowed, allowed)
}

// lengths lists the permitted lengths, nearest to the wanted one first.
func (r *rules) lengths(wanted int) []int {
	var lengths []int
	for n := r.min; n <= min(r.max, max(r.min, wanted)+40); n++ {
		lengths = append(lengths, n)
	}
	distance := func(n int) int { return max(n-wanted, wanted-n) }
	slices.SortStableFunc(lengths, func(a, b int) int { return distance(a) - distance(b) })
	return lengths
}

// plan returns the characters to draw from, and the sets that each give one. Every class in use gives one if there is
// room, since sites demand more than they declare.
func (r *rules) plan(symbols string, length int) (alphabet string, sets []string) {
	alphabet = cmp.Or(only(r.allowed, lower+upper+digits+symbols), r.allowed)
	for _, set := range r.required {
		sets = append(sets, cmp.Or(only(set, alphabet), only(set, r.allowed)))
	}
	for _, class := range []string{lower, upper, digits, special} {
		if set := only(class, alphabet); set != "" && len(sets) < length && !slices.Contains(sets, set) {
			sets = append(sets, set)
		}
	}
	return alphabet, sets
}

// draw fills candidate. It avoids a character that would make a run, so that a small alphabet still succeeds.
func (r *rules) draw(random *rand.Rand, candidate []byte, alphabet string, sets []string) {
	for i, n := range random.Perm(len(candidate)) {
		set := alphabet
		if n < len(sets) {
			set = sets[n]
		}
		for range 10 {
			if candidate[i] = set[random.IntN(len(set))]; !r.repeats(candidate[max(0, i-r.maxConsecutive) : i+1]) {
				break
			}
		}
	}
}

// repeats reports a run such as aaa, abc or 321 that is longer than the rules allow. Sites count all three.
func (r *rules) repeats(candidate []byte) bool {
	for i := r.maxConsecutive; i < len(candidate); i++ {
		run := candidate[i-r.maxConsecutive : i+1]
		step := int(run[1]) - int(run[0])
		if bytes.Count(run, run[:1]) == len(run) || step*step == 1 && int(run[len(run)-1])-int(run[len(run)-2]) == step {
			return true
		}
	}
	return false
}
