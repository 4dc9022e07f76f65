package control

import (
	"strings"
	"testing"
)

// Only a known verb is carried out, and only the passphrase unlocks.
func FuzzRequest(f *testing.F) {
	for _, request := range []string{verbSync, verbStatus + "more", verbUnlock + passphrase + "\n", verbUnlock + passphrase, "unlock"} {
		f.Add(request)
	}
	f.Fuzz(func(t *testing.T, request string) {
		vault := &target{}
		err := (&Server{target: vault}).handle(strings.NewReader(request))
		given, unlocking := strings.CutPrefix(request, verbUnlock)
		given = strings.TrimPrefix(given, "\ufeff")
		right := unlocking && (given == passphrase+"\n" || given == passphrase+"\r\n")
		known := right || strings.HasPrefix(request, verbSync) || strings.HasPrefix(request, verbStatus)
		if right == vault.Locked() || known != (err == nil) || err != nil && vault.caughtUp.Load() > 0 {
			t.Fatalf("%q: %v; locked: %v", request, err, vault.Locked())
		}
	})
}
