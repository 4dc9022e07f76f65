package access_test

import (
	"context"
	"path"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"usher/internal/access"
	"usher/internal/owner"
	"usher/internal/seal"
	"usher/test/postgres"
)

// TestOnPostgres runs the tests again, but for those that use SQLite's files or triggers
// or turn a fake clock, which PostgreSQL would not follow.
func TestOnPostgres(t *testing.T) {
	for _, test := range []func(*testing.T){
		TestAPausedRun, TestUnattendedNeverWaits, TestWhoMayDoWhat, TestAnotherProcessIsSeenByTheNextCall,
		TestWatchersHaveActedWhenCatchUpReturns, TestABackendRefusesButNeverWidens, TestLocked,
		TestViaUsesTheProvidersSecretsAndBudget, TestWhatDropsASession, TestARunCannotUndoALogout,
		TestEditedRowsCannotRedirectAPassword, TestEditedRowsCannotAddAGrant, TestEditedRowsCannotApprove,
		TestARejectedPasswordIsNotTriedAgain, TestOneRunAtATimeAcrossProcesses, TestAPendingPassword, TestACapturedKeyIsOnlyInjected,
	} {
		t.Run(path.Ext(runtime.FuncForPC(reflect.ValueOf(test).Pointer()).Name())[1:], test)
	}
}

func wantsPostgres(t *testing.T) bool { return strings.HasPrefix(t.Name(), "TestOnPostgres/") }

func onPostgres(t *testing.T, oneProcess bool) *world {
	w := &world{T: t, url: postgres.Database(t), tokens: map[string]string{}}
	w.must(w.locked(access.Options{}).Vault.Create(t.Context(), value("p"), seal.Cheap))
	w.server = w.unlocked()
	if oneProcess {
		w.owner = owner.New(w.server, w.server.CatchUp)
	} else {
		w.owner = owner.New(w.unlocked(), func(context.Context) error { return nil })
	}
	return w
}
