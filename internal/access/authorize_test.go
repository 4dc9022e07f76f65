package access_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"usher/internal/access"
	"usher/internal/outcome"
	"usher/internal/site"
	"usher/internal/vault"
)

func TestWhoMayDoWhat(t *testing.T) {
	w := inMemory(t)
	w.site("forge", withCapture)
	w.site("other", `"signup": {"url": "/join", "email": "ada@example.invalid"}`)
	full, keyOnly := w.agent("full", "forge"), w.agent("key-only", "key")
	for _, c := range []struct {
		agent  *access.Agent
		action access.Action
		id     string
		may    bool
	}{
		{full, access.SignIn, "forge", true}, {full, access.HTTPRequest, "forge", true}, {full, access.Capture, "key", true},
		{full, access.Browse, "", true}, {keyOnly, access.Capture, "key", true}, {keyOnly, access.HTTPRequest, "key", true},

		{full, access.SignIn, "other", false}, {full, access.SignIn, "absent", false}, {full, access.SignIn, "", false},
		{full, access.SignIn, "\x1b[2J", false}, {full, access.SignUp, "forge", false}, {full, access.SignUp, "other", false},
		{full, access.SignIn, "key", false}, {full, access.Capture, "forge", false}, {full, access.Fleet, "", false},
		{full, "made_up", "forge", false}, {keyOnly, access.SignIn, "forge", false}, {keyOnly, access.HTTPRequest, "forge", false},
		{nil, access.SignIn, "forge", false},
		{&access.Agent{ID: keyOnly.ID, Sites: []string{"forge"}}, access.SignIn, "forge", false},
	} {
		// Every refusal is the same value, with no text behind it.
		if err := w.try(c.agent, c.action, c.id); c.may && err != nil || !c.may && err != error(outcome.Because(outcome.PolicyDenied)) { //nolint:errorlint // identity is the point
			t.Errorf("%+v: %v", c, err)
		}
	}
	offers, err := w.server.Offers(keyOnly.ID)
	w.must(err)
	same(t, offers, access.Offers{Capture: true, HTTPRequest: true})
}

func TestAnotherProcessIsSeenByTheNextCall(t *testing.T) {
	w, ctx := onDisk(t), t.Context()
	w.site("forge", withCapture)
	bot := w.agent("bot", "forge")
	before := w.permit(bot, access.HTTPRequest, "key")

	w.apply("forge", `"pin_form": true`)
	same(t, w.permit(bot, access.SignIn, "forge").Site.PinForm, true)
	w.want(w.try(bot, access.HTTPRequest, "key"), outcome.PolicyDenied)
	w.want(before.Check(ctx), outcome.PolicyDenied)

	w.must(w.owner.Revoke(ctx, "bot", "forge"))
	w.want(w.try(bot, access.SignIn, "forge"), outcome.PolicyDenied)
	w.must(w.owner.Grant(ctx, "bot", "forge"))
	run := w.begin(bot, access.SignIn, "forge")
	w.holds("forge password")(run.Secret("password"))
	_, err := w.server.Authenticate(w.tokens["bot"])
	w.must(err)

	w.must(w.owner.RemoveAgent(ctx, "bot"))
	_, err = run.Secret("password")
	w.want(err, outcome.PolicyDenied)
	_, err = w.server.Authenticate(w.tokens["bot"])
	same(t, errors.Is(err, access.ErrUnknownAgent), true)
	same(t, errors.Is(w.server.SaveState(ctx, bot, []byte("x")), access.ErrUnknownAgent), true)
}

func TestWatchersHaveActedWhenCatchUpReturns(t *testing.T) {
	w := onDisk(t)
	bot := w.agent("bot")
	w.must(w.server.CatchUp(t.Context()))
	seen := make(chan access.Change, 10)
	defer w.server.Watch(func(c access.Change) { seen <- c })()
	w.must(w.owner.RemoveAgent(t.Context(), "bot"))
	w.must(w.server.CatchUp(t.Context()))
	same(t, len(seen), 1)
	same(t, <-seen, access.Change{Person: bot.Person, Kind: access.AgentChanged, Name: bot.ID})
	w.site("forge")
	same(t, (<-seen).Name, "forge") // with no word from the other process

	var many []site.Site
	for i := range 50 {
		many = append(many, site.Site{ID: fmt.Sprint("s", i), LoginURL: "https://s.invalid/"})
	}
	_, err := w.owner.Apply(t.Context(), many)
	w.must(errors.Join(err, w.server.CatchUp(t.Context())))
	same(t, <-seen, access.Change{Person: bot.Person, Kind: access.SiteChanged})
	same(t, len(seen), 0)
}

func TestNothingHappensWithoutItsAuditRow(t *testing.T) {
	w, ctx := inMemory(t), t.Context()
	w.site("forge", `"inject": {"slot": "password"}`)
	bot := w.agent("bot", "forge")
	uses := map[string]func() error{
		"attempt":   func() error { return w.submit(bot, "forge", "") },
		"hand-over": func() error { return w.permit(bot, access.SignIn, "forge").HandOver(ctx, nil) },
		"success":   func() error { return w.permit(bot, access.SignIn, "forge").Done(ctx, nil) },
		"request":   func() error { return w.try(bot, access.HTTPRequest, "forge") },
		"browser":   func() error { return w.try(bot, access.Browse, "") },
	}
	w.sql(`CREATE TRIGGER full BEFORE INSERT ON audit BEGIN SELECT RAISE(FAIL, 'no room'); END`)
	for name, use := range uses {
		if err := use(); !outcome.Is(err, outcome.BackendUnavailable) {
			t.Errorf("%s with no audit log: %v", name, err)
		}
	}
	w.sql(`DROP TRIGGER full`)
	for name, use := range uses {
		if err := use(); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestRequestsShareOneDurableRow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := inMemory(t)
		w.site("forge")
		bot := w.agent("bot", "forge")
		for range 3 {
			w.must(w.permit(bot, access.HTTPRequest, "forge").Done(t.Context(), nil))
			w.want(w.try(bot, access.SignIn, "not an id"), outcome.PolicyDenied)
		}
		same(t, w.log("bot"), "http_request forge allowed")
		time.Sleep(5 * time.Minute)
		const batched = "http_request forge allowed; http_request forge ok++; sign_in denied policy_denied++"
		same(t, w.log("bot"), batched)
		w.permit(bot, access.HTTPRequest, "forge")
		same(t, w.log("bot"), batched+"; http_request forge allowed")
	})
}

type refusing struct{ vault.Backend }

func (refusing) Capabilities() vault.Capabilities { return vault.Capabilities{} }

func (refusing) Agree(_ context.Context, use vault.Use) error {
	if use.Action == string(access.HTTPRequest) {
		return outcome.Because(outcome.VelocityExceeded)
	}
	return nil
}

func TestABackendRefusesButNeverWidens(t *testing.T) {
	w := inMemory(t)
	w.site("forge", withCapture)
	bot, stranger := w.agent("bot", "forge"), w.agent("stranger")
	w.server.Backend = refusing{w.server.Backend}
	w.want(w.try(bot, access.SignIn, "forge"), "")
	w.want(w.try(bot, access.HTTPRequest, "forge"), outcome.VelocityExceeded)
	w.want(w.try(bot, access.Capture, "key"), outcome.PolicyDenied)
	w.want(w.try(stranger, access.SignIn, "forge"), outcome.PolicyDenied)
}

func TestLocked(t *testing.T) {
	w, ctx := onDisk(t), t.Context()
	w.site("forge")
	w.agent("bot", "forge")
	w.server = w.locked(access.Options{Unattended: true})
	bot, err := w.server.Authenticate(w.tokens["bot"])
	w.must(err)
	same(t, bot.Unverified && !bot.Granted("forge"), true)
	w.want(w.try(bot, access.SignIn, "forge"), outcome.BackendUnavailable)

	w.server = w.locked(access.Options{})
	offers, err := w.server.Offers(bot.ID)
	same(t, err == nil && offers.SignIn && !offers.Fleet, true)
	w.want(w.try(bot, access.SignIn, "absent"), outcome.VaultLocked)
	id := w.want(w.try(bot, access.SignIn, "forge"), outcome.VaultLocked).ApprovalID
	_, err = w.server.Await(ctx, bot, id, 0)
	w.want(err, outcome.VaultLocked)

	go func() { _ = w.server.Unlock(value("p")) }()
	req, err := w.server.Await(ctx, bot, id, time.Minute)
	w.must(err)
	_, err = w.server.Authorize(ctx, req)
	w.must(err)
	same(t, req.ID, "forge")
}

func TestViaUsesTheProvidersSecretsAndBudget(t *testing.T) {
	w := inMemory(t)
	w.site("idp", `"attempts": {"per_hour": 2}`)
	w.apply("wiki", `"via": "idp"`)
	w.apply("chat", `"via": "idp"`)
	bot := w.agent("bot", "wiki", "chat")
	w.want(w.try(bot, access.SignIn, "idp"), outcome.PolicyDenied)

	run := w.begin(bot, access.SignIn, "wiki")
	same(t, run.Holder.ID, "idp")
	w.holds("idp password")(run.Secret("password"))
	run.Submitted()
	w.must(run.End(access.Result{}, access.Blob{Kind: vault.Provider, Data: []byte("sso")}))
	shared, err := w.permit(bot, access.SignIn, "chat").Load(vault.Provider, false)
	w.must(err)
	same(t, string(shared), "sso")
	w.want(w.submit(bot, "chat", ""), "")
	w.want(w.submit(bot, "wiki", ""), outcome.VelocityExceeded)

	w.apply("idp", `"approval": "first"`)
	w.want(w.try(bot, access.SignIn, "wiki"), outcome.Policy)
}

func TestWhatDropsASession(t *testing.T) {
	const hosts = "landed.invalid https://forge.invalid"
	for name, c := range map[string]struct {
		change   func(w *world)
		kept     bool
		unwanted string
	}{
		"another setting": {func(w *world) { w.apply("forge", `"pin_form": true`) }, true, ""},
		"reset":           {func(w *world) { w.must(w.owner.Reset(w.Context(), "forge")) }, true, ""},
		"approval needed": {func(w *world) { w.apply("forge", `"approval": "first"`); w.apply("forge") }, true, hosts},
		"user name":       {func(w *world) { w.apply("forge", `"username": "grace"`) }, false, hosts},
		"hosts":           {func(w *world) { w.apply("forge", `"hosts": [".forge.invalid"]`) }, false, hosts},
		"logout":          {func(w *world) { w.must(w.owner.Logout(w.Context(), "forge")) }, false, hosts},
		"removal": {func(w *world) {
			w.must(w.owner.RemoveSite(w.Context(), "forge"))
			w.site("forge")
			w.must(w.owner.Grant(w.Context(), "bot", "forge"))
		}, false, hosts},
	} {
		t.Run(name, func(t *testing.T) {
			w := inMemory(t)
			w.site("forge")
			bot := w.agent("bot", "forge")
			w.want(w.submit(bot, "forge", ""), "")
			w.must(w.permit(bot, access.SignIn, "forge").HandOver(t.Context(), site.Hosts{{Name: "landed.invalid"}}))
			c.change(w)
			session, err := w.permit(bot, access.SignIn, "forge").Load(vault.Session, false)
			w.must(err)
			same(t, session != nil, c.kept)
			same(t, w.unwanted(bot), c.unwanted)
			same(t, w.unwanted(bot), "")
			w.holds("forge password")(w.begin(bot, access.SignIn, "forge").Secret("password"))
		})
	}
}

func TestARunCannotUndoALogout(t *testing.T) {
	w := inMemory(t)
	w.site("forge")
	bot := w.agent("bot", "forge")
	run := w.begin(bot, access.SignIn, "forge")
	w.must(w.owner.Logout(t.Context(), "forge"))
	w.want(run.End(access.Result{}, access.Blob{Kind: vault.Session, Data: []byte("late")}), outcome.GenerationStale)
	session, err := w.begin(bot, access.SignIn, "forge").Load(vault.Session, false)
	same(t, session == nil && err == nil, true)
}
