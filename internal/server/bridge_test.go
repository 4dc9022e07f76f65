package server_test

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"

	"usher/internal/access"
	door "usher/internal/hosted"
	"usher/internal/outcome"
	"usher/internal/owner"
	"usher/internal/owner/ownertest"
	"usher/internal/secret"
	"usher/internal/server"
	"usher/internal/site"
	"usher/internal/vault"
	"usher/internal/vault/hosted"
	"usher/test/harness"
)

func TestABridgeFollowsItsVault(t *testing.T) {
	ctx, far, mux := t.Context(), ownertest.New(t), http.NewServeMux()
	do := func(errs ...error) {
		t.Helper()
		if err := errors.Join(errs...); err != nil {
			t.Fatal(err)
		}
	}
	door.Mount(mux, far.Access, slog.Default())
	web := httptest.NewServer(mux)
	defer web.Close()
	fixed := func(text string, err error) hosted.Credential {
		return func() (secret.Value, error) { return secret.New([]byte(text)), err }
	}
	do(far.AddSite(ctx, site.Site{ID: "idp", LoginURL: "https://idp.invalid/", Username: "ada"}, secret.New([]byte("the provider's"))),
		far.AddSite(ctx, site.Site{ID: "app", LoginURL: "https://app.invalid/", Via: "idp"}, secret.Value{}),
		far.Bind(ctx, &vault.Binding{Site: "app"}))
	_, token, err := far.AddAgent(ctx, owner.NewAgent{Name: "bot", Sites: []string{"app"}})
	do(err)
	bridge, err := server.OpenBridge(ctx, hosted.Config{
		URL: web.URL, AgentID: "bot", Agent: fixed(token, nil),
		Device: fixed(far.Pair(ctx, &access.Device{Label: "box", Pin: "key"})),
		Person: fixed(far.AddWorkload(ctx, &access.Workload{Name: "w", Agent: "bot", Device: "box"})),
	}, slog.New(slog.DiscardHandler))
	do(err)
	defer func() { do(bridge.Close()) }()
	near := bridge.Access
	agent, err := near.Authenticate(token)
	do(err)
	has := func(want string) {
		t.Helper()
		harness.Eventually(t, want, func() bool {
			var ids []string
			entries, _ := near.Vault.Sites(near.Vault.DB, agent.Person)
			for _, e := range entries {
				ids = append(ids, e.Site.ID)
			}
			return fmt.Sprint(ids) == want
		})
	}

	if _, err := near.Authorize(ctx, access.Request{Agent: agent, Action: access.SignIn, ID: "idp"}); !outcome.Is(err, outcome.PolicyDenied) {
		t.Errorf("the provider, which is not granted: %v", err)
	}
	permit, err := near.Authorize(ctx, access.Request{Agent: agent, Action: access.SignIn, ID: "app"})
	do(err)
	run, err := permit.Begin(ctx)
	do(err)
	// The second place is refused although the run has had the password.
	for i, origin := range []string{"https://idp.invalid", "https://app.invalid"} {
		value, err := run.SecretAt(site.SlotPassword, &vault.Sighting{
			TabOrigin: origin, FrameOrigin: origin, ActionOrigin: origin, FrameID: "top", Current: func() int64 { return 0 },
		})
		if value.Equal(secret.New([]byte("the provider's"))) != (i == 0) || outcome.Is(err, outcome.FrameOriginMismatch) != (i == 1) {
			t.Errorf("at %s: %v", origin, err)
		}
	}
	do(run.End(access.Result{}), far.Logout(ctx, "app"))
	harness.Eventually(t, "the logout", func() bool { return outcome.Is(permit.Check(ctx), outcome.GenerationStale) })

	do(far.Unbind(ctx, "app"))
	has("[]")
	do(far.Bind(ctx, &vault.Binding{Site: "app"}))
	has("[app idp]")
	_, err = far.Apply(ctx, []site.Site{{ID: "app", LoginURL: "https://app.invalid/"}})
	do(err)
	has("[app]")

	do(far.RemoveWorkload(ctx, "w"))
	has("[]")
	harness.Eventually(t, "the agent to be cut off", func() bool {
		_, err := near.Authenticate(token)
		return errors.Is(err, access.ErrUnknownAgent)
	})
}
