package access_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"usher/internal/access"
	"usher/internal/outcome"
	"usher/internal/vault"
)

func TestTheBudgetBelongsToTheAccount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, ctx := onDisk(t), t.Context()
		const limit = `"attempts": {"per_hour": 2}`
		w.site("forge", limit)
		w.site("again", limit, `"login_url": "https://FORGE.invalid/other"`, `"username": "Ada"`)
		w.site("grace", limit, `"login_url": "https://forge.invalid/login"`, `"username": "grace"`)
		bot := w.agent("bot", "forge", "again", "grace")

		w.want(w.submit(bot, "forge", ""), "")
		time.Sleep(20 * time.Minute)
		w.want(w.submit(bot, "again", ""), "")
		same(t, w.want(w.submit(bot, "forge", ""), outcome.VelocityExceeded).RetryAfterMs, (40 * time.Minute).Milliseconds())
		w.want(w.submit(bot, "grace", ""), "")

		w.must(w.owner.Logout(ctx, "forge"))
		w.must(w.owner.RemoveSite(ctx, "forge"))
		w.site("forge", limit)
		w.want(w.try(bot, access.SignIn, "forge"), outcome.PolicyDenied) // the grant went with the site
		w.must(w.owner.Grant(ctx, "bot", "forge"))
		w.server = w.unlocked()
		w.want(w.submit(bot, "forge", ""), outcome.VelocityExceeded)
		own, err := w.server.Authorize(ctx, access.Request{Person: bot.Person, Action: access.SignIn, ID: "forge"})
		w.must(err)
		_, err = own.Begin(ctx)
		w.want(err, outcome.VelocityExceeded)

		time.Sleep(40 * time.Minute)
		w.want(w.submit(bot, "forge", ""), "")
		w.want(w.submit(bot, "forge", ""), outcome.VelocityExceeded)
		w.must(w.owner.Reset(ctx, "again"))
		w.want(w.submit(bot, "forge", ""), "")
	})
}

func TestNoHourHoldsMoreThanTheBudget(t *testing.T) {
	type step struct {
		pause  time.Duration
		submit bool
		answer outcome.Reason
	}
	steps := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) step {
		return step{
			time.Duration(rapid.IntRange(0, 12).Draw(t, "pause")) * time.Minute, rapid.Bool().Draw(t, "submit"),
			rapid.SampledFrom([]outcome.Reason{"", "", outcome.Timeout}).Draw(t, "answer"),
		}
	}), 200, 200).Example(1)
	synctest.Test(t, func(t *testing.T) {
		w := inMemory(t)
		w.site("forge", `"attempts": {"per_hour": 3, "cooldown": "10m"}`)
		bot := w.agent("bot", "forge")
		var sent []time.Time
		var cooled time.Time
		for i, s := range steps {
			time.Sleep(s.pause)
			free := !time.Now().Before(cooled) && (len(sent) < 3 || time.Since(sent[len(sent)-3]) >= time.Hour)
			run, err := w.permit(bot, access.SignIn, "forge").Begin(t.Context())
			if free != (err == nil) {
				t.Fatalf("step %d: %v", i, err)
			}
			if !free {
				continue
			}
			if s.submit {
				run.Submitted()
				if sent = append(sent, time.Now()); s.answer != "" {
					cooled = time.Now().Add(10 * time.Minute)
				}
			}
			w.must(run.End(access.Result{Outcome: outcome.Because(s.answer)}))
		}
		same(t, len(sent) > 10, true)
	})
}

func TestCooldownAndLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, ctx := inMemory(t), t.Context()
		w.site("forge")
		bot := w.agent("bot", "forge")
		w.must(w.permit(bot, access.HTTPRequest, "forge").DeadOnFirstUse(ctx))
		time.Sleep(time.Minute)
		w.must(w.permit(bot, access.SignIn, "forge").HandOver(ctx, nil))
		w.site("forge", `"pin_form": true`) // the same password again
		same(t, w.want(w.submit(bot, "forge", ""), outcome.Cooldown).RetryAfterMs, (9 * time.Minute).Milliseconds())

		run, err := w.permit(bot, access.SignIn, "forge").Hold(ctx)
		w.must(err)
		_, err = run.Secret("password")
		w.want(err, outcome.Cooldown)
		w.must(run.End(access.Result{}))

		w.must(w.owner.Reset(ctx, "forge"))
		w.want(w.submit(bot, "forge", outcome.AccountLocked), "")
		time.Sleep(48 * time.Hour)
		w.want(w.submit(bot, "forge", ""), outcome.AccountLocked)
		w.must(w.owner.Reset(ctx, "forge"))
		w.want(w.submit(bot, "forge", ""), "")
	})
}

func TestARejectedPasswordIsNotTriedAgain(t *testing.T) {
	w, ctx := inMemory(t), t.Context()
	manager := filepath.Join(t.TempDir(), "password")
	w.site("stored")
	w.apply("managed", fmt.Sprintf(`"secrets": {"password": {"command": ["cat", %q]}}`, manager))
	bot := w.agent("bot", "stored", "managed")
	for id, set := range map[string]func(string) error{
		"stored":  func(s string) error { return w.owner.SetSecret(ctx, "stored", "password", value(s)) },
		"managed": func(s string) error { return os.WriteFile(manager, []byte(s), 0o600) },
	} {
		w.must(set("wrong"))
		w.want(w.submit(bot, id, outcome.WrongCredentials), "")
		w.must(set("wrong"))
		w.must(w.owner.Logout(ctx, id))
		w.want(w.submit(bot, id, ""), outcome.WrongCredentials)
		info, _, err := w.owner.Site(ctx, id)
		w.must(err)
		same(t, info.State, access.StateRejected)

		w.must(set("right"))
		w.want(w.submit(bot, id, ""), "")
		w.must(set("wrong"))
		w.want(w.submit(bot, id, ""), outcome.WrongCredentials)
		w.must(w.owner.Reset(ctx, id))
		w.want(w.submit(bot, id, ""), "")
		info, _, err = w.owner.Site(ctx, id)
		same(t, err == nil && info.Last.Reconnected, true)
	}
}

func TestOneRunAtATimeAcrossProcesses(t *testing.T) {
	w := onDisk(t)
	w.site("forge", `"attempts": {"per_hour": 5}`)
	bot := w.agent("bot", "forge")
	var inside, sent atomic.Int32
	var all sync.WaitGroup
	for i := range 12 {
		all.Go(func() {
			a := []*access.Access{w.server, w.owner.Access}[i%2]
			p, err := a.Authorize(t.Context(), access.Request{Agent: bot, Action: access.SignIn, ID: "forge"})
			if err != nil {
				t.Error(err)
				return
			}
			run, err := p.Begin(t.Context())
			if err != nil {
				return
			}
			if inside.Add(1) > 1 {
				t.Error("two runs at once")
			}
			if _, err := run.Secret("password"); err == nil {
				run.Submitted()
				sent.Add(1)
			}
			inside.Add(-1)
			_ = run.End(access.Result{})
		})
	}
	all.Wait()
	same(t, sent.Load(), 5)
}

func TestAKilledRunStillCountsAndSoonFreesTheAccount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := onDisk(t)
		w.site("forge", `"attempts": {"per_hour": 2}`)
		bot := w.agent("bot", "forge")
		w.begin(bot, access.SignIn, "forge")
		same(t, w.log("bot"), "sign_in forge allowed")
		killed := w.server
		time.AfterFunc(time.Minute, func() { _ = killed.Vault.Close() })

		w.server = w.unlocked()
		start := time.Now()
		w.want(w.submit(bot, "forge", ""), "")
		if waited := time.Since(start); waited < time.Minute || waited > time.Minute+6*time.Second {
			t.Errorf("waited %v on the test's clock", waited)
		}
		w.want(w.submit(bot, "forge", ""), outcome.VelocityExceeded)
	})
}

func TestARunThatLostItsLeaseGetsNoSecret(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := inMemory(t)
		w.site("forge")
		run := w.begin(w.agent("bot", "forge"), access.SignIn, "forge")
		w.holds("forge password")(run.Secret("password"))
		w.sql(`UPDATE leases SET fence = fence + 1`)
		time.Sleep(5 * time.Second)
		_, err := run.Secret("password")
		w.want(err, outcome.GenerationStale)
		same(t, run.Context().Err() != nil, true)
	})
}

func TestAPendingPassword(t *testing.T) {
	w, ctx := inMemory(t), t.Context()
	w.apply("forge", `"signup": {"url": "/join", "email": "ada@example.invalid"}`)
	bot := w.agent("bot", "forge")
	is := func(err, want error) { t.Helper(); same(t, errors.Is(err, want), true) }

	run := w.begin(bot, access.SignUp, "forge")
	w.must(run.SetPending(value("refused")))
	w.must(run.Discard())
	w.must(run.SetPending(value("typed")))
	_, err := run.Secret("password")
	is(err, vault.ErrNoSecret)
	w.must(run.End(access.Result{}))

	run = w.begin(bot, access.SignUp, "forge")
	is(run.SetPending(value("another")), access.ErrOccupied)
	w.holds("typed")(run.Pending())
	w.must(w.owner.SetSecret(ctx, "forge", "password", value("the owner's")))
	is(run.Promote(), access.ErrOccupied)
	w.must(w.owner.RemoveSecret(ctx, "forge", "password"))
	w.must(w.owner.RemoveAgent(ctx, "bot"))
	w.must(run.Promote()) // the account exists, whoever asked for it
	_ = run.End(access.Result{})

	run = w.begin(w.agent("next", "forge"), access.SignUp, "forge")
	w.holds("typed")(run.Secret("password"))
	is(run.SetPending(value("another")), access.ErrOccupied)
}

func TestACapturedKeyIsOnlyInjected(t *testing.T) {
	w, ctx := inMemory(t), t.Context()
	w.site("forge", withCapture)
	bot := w.agent("bot", "key")
	run := w.begin(bot, access.Capture, "key")
	w.holds("forge password")(run.Secret("password"))
	w.want(run.HandOver(ctx, nil), outcome.PolicyDenied)
	w.must(run.StoreKey(value("minted")))
	same(t, errors.Is(run.StoreKey(value("second")), access.ErrOccupied), true)
	for _, slot := range []string{"key", vault.CaptureSlot("key")} {
		_, err := run.Secret(slot)
		w.want(err, outcome.PolicyDenied)
	}
	_, err := run.Key(ctx)
	w.want(err, outcome.PolicyDenied)

	request := w.permit(bot, access.HTTPRequest, "key")
	w.holds("minted")(request.Key(ctx))
	_, err = request.Begin(ctx)
	w.want(err, outcome.PolicyDenied)
}
