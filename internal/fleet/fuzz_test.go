package fleet

import (
	"strings"
	"testing"
)

// The audit log gets a task's marker and nothing after it, since that may be a password.
func FuzzMarker(f *testing.F) {
	f.Add("[FILL@shop] #password = hunter2")
	f.Add("[download?] 1")
	f.Add("type hunter2")
	f.Fuzz(func(t *testing.T, instructions string) {
		var given task
		given.Instructions = instructions
		marker := given.marker()
		rest, begins := strings.CutPrefix(strings.ToUpper(strings.TrimSpace(instructions)), "["+marker)
		if marker != "free text" && (!begins || strings.IndexAny(rest, "]@") != 0 || strings.ContainsAny(marker, " =\n")) {
			t.Fatalf("%q is logged as %q", instructions, marker)
		}
	})
}
