package cleanroom

import (
	"strings"
	"testing"
)

func TestWhatAPersonTypesIsWithheld(t *testing.T) {
	// Each value is the field's at one moment. One that ends in ! is followed by Enter or a click.
	for _, c := range []struct{ name, values, held, free string }{
		{"not yet sent", "t tr tru true true1", "true1", "true"},
		{"a slip is rubbed out", "t tr trx tr t _ hunter2!", "hunter2", "trx"},
		{"a near miss was sent", "hunter1! hunter hunter2!", "hunter1 hunter2", "hunter"},
		{"the page sends and clears it", "1 12 123 1234 _", "1234", "123"},
		{"and the person types on", "1 12 123 1234 5 _", "1234", "5"},
		{"a click after one letter", "a! ab abcd!", "abcd", "ab"},
	} {
		var typed typedSecrets
		for value := range strings.FieldsSeq(c.values) {
			typed.revise(draftKey{}, strings.Trim(value, "_!"), strings.HasSuffix(value, "!"))
		}
		for text := range strings.FieldsSeq(c.held) {
			if !typed.heldBy(text) {
				t.Errorf("%s: %q would reach an agent", c.name, text)
			}
		}
		if typed.heldBy(c.free) {
			t.Errorf("%s: a cookie that holds %q would be lost", c.name, c.free)
		}
	}
}
