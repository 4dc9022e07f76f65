package access_test

import (
	"testing"
	"testing/synctest"
	"time"

	"usher/internal/access"
	"usher/internal/outcome"
	"usher/internal/secret"
)

func (w *world) ask(agent *access.Agent, id string) string {
	w.Helper()
	return w.want(w.try(agent, access.SignIn, id), outcome.Policy).ApprovalID
}

func (w *world) answer(id string, yes bool) error {
	_, err := w.owner.Answer(w.Context(), id, yes, secret.Value{})
	return err
}

func (w *world) await(agent *access.Agent, id string, wait time.Duration) error {
	_, err := w.server.Await(w.Context(), agent, id, wait)
	return err
}

func (w *world) queued() int {
	w.Helper()
	queue, err := w.owner.Approvals()
	w.must(err)
	return len(queue)
}

func TestAYesIsForOneAgentAndOnePolicy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := inMemory(t)
		w.site("forge", `"approval": "first"`)
		bot, other := w.agent("bot", "forge"), w.agent("other", "forge")
		id := w.ask(bot, "forge")
		same(t, w.ask(bot, "forge"), id)
		same(t, w.want(w.try(bot, access.HTTPRequest, "forge"), outcome.Policy).ApprovalID, id)
		w.want(w.await(other, id, 0), outcome.PolicyDenied)
		w.must(w.answer(id, true))
		same(t, w.queued(), 0)

		time.Sleep(1000 * time.Hour)
		w.apply("forge", `"approval": "first"`) // unchanged
		w.want(w.try(bot, access.SignIn, "forge"), "")
		waiting := w.ask(other, "forge")

		w.apply("forge", `"approval": "first"`, `"export_session": true`)
		same(t, w.queued(), 0)
		same(t, w.answer(waiting, true) != nil, true)
		w.want(w.await(other, waiting, 0), outcome.GenerationStale)
		w.must(w.answer(w.ask(bot, "forge"), true))

		w.must(w.owner.Revoke(t.Context(), "bot", "forge"))
		w.must(w.owner.Grant(t.Context(), "bot", "forge"))
		w.ask(bot, "forge")
	})
}

func TestApprovalsExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := inMemory(t)
		w.site("forge", `"approval": "always"`)
		bot := w.agent("bot", "forge")
		id := w.ask(bot, "forge")
		time.Sleep(access.ApprovalTime)
		same(t, w.queued(), 0)
		same(t, w.answer(id, true) != nil, true)
		w.want(w.await(bot, id, 0), outcome.SessionExpired)

		w.must(w.answer(w.ask(bot, "forge"), true))
		time.Sleep(access.ApprovalTime - time.Second)
		held := w.permit(bot, access.SignIn, "forge")
		w.must(held.HandOver(t.Context(), nil))
		w.must(w.server.CatchUp(t.Context()))
		same(t, w.unwanted(bot), "")

		time.Sleep(time.Second)
		w.want(held.HandOver(t.Context(), nil), outcome.SessionExpired)
		w.must(w.server.CatchUp(t.Context()))
		same(t, w.unwanted(bot), "https://forge.invalid")
		w.ask(bot, "forge")
	})
}

func TestAwaitReturnsWhenThePersonActs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := onDisk(t)
		w.site("forge", `"approval": "first"`)
		bot := w.agent("bot", "forge")
		var id string
		for _, yes := range []bool{false, true} {
			id = w.ask(bot, "forge")
			w.want(w.await(bot, id, time.Second), outcome.Policy)
			acted := time.Now().Add(1234 * time.Millisecond)
			time.AfterFunc(time.Until(acted), func() {
				_ = w.answer(id, yes)
				_ = w.server.CatchUp(t.Context()) // as the control socket does
			})
			err := w.await(bot, id, time.Minute)
			same(t, time.Since(acted), 0)
			same(t, err == nil, yes)
			synctest.Wait()
		}
		w.must(w.answer(id, false))
		same(t, w.unwanted(bot), "https://forge.invalid")
		w.ask(bot, "forge")
	})
}

func TestAPausedRun(t *testing.T) {
	w, ctx := onDisk(t), t.Context()
	w.site("forge")
	bot := w.agent("bot", "forge")
	p := w.permit(bot, access.SignIn, "forge")
	pause, err := p.Pause(ctx, outcome.CodeNeeded)
	w.must(err)
	id := pause.Outcome.ApprovalID
	same(t, w.queued(), 1)
	go func() { _, _ = w.owner.Answer(ctx, id, true, value("123456")) }()
	w.holds("123456")(pause.Wait(ctx))
	w.want(w.await(bot, id, 0), outcome.CodeNeeded)
	filled := outcome.Outcome{Status: outcome.Filled, BindingID: "forge"}
	w.must(pause.Settle(ctx, filled))
	same(t, outcome.Of(w.await(bot, id, time.Minute), ""), filled)

	pause, err = p.Pause(ctx, outcome.Captcha)
	w.must(err)
	again, err := p.Pause(ctx, outcome.CodeNeeded)
	w.must(err)
	w.must(pause.Settle(ctx, again.Outcome))
	same(t, outcome.Of(w.await(bot, pause.Outcome.ApprovalID, time.Hour), ""), again.Outcome)

	pause = again
	w.must(w.answer(pause.Outcome.ApprovalID, false))
	_, err = pause.Wait(ctx)
	w.want(err, outcome.PolicyDenied)
}

func TestUnattendedNeverWaits(t *testing.T) {
	w := onDisk(t)
	w.site("guarded", `"approval": "first"`)
	w.site("forge")
	bot := w.agent("bot", "guarded", "forge")
	w.server = w.locked(access.Options{Unattended: true})
	w.must(w.server.Unlock(value("p")))
	w.want(w.try(bot, access.SignIn, "guarded"), outcome.PolicyDenied)
	_, err := w.permit(bot, access.SignIn, "forge").Pause(t.Context(), outcome.Captcha)
	w.want(err, outcome.PolicyDenied)
	same(t, w.queued(), 0)
}
