package hosted_test

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"usher/internal/access"
	door "usher/internal/hosted"
	"usher/internal/outcome"
	"usher/internal/owner"
	"usher/internal/owner/ownertest"
	"usher/internal/secret"
	"usher/internal/site"
	"usher/internal/store"
	"usher/internal/vault"
	"usher/internal/vault/hosted"
	"usher/internal/vault/vaulttest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fixed(text string) hosted.Credential {
	return func() (secret.Value, error) { return secret.New([]byte(text)), nil }
}

// connect returns a vault's owner, and a function that binds and grants all its sites and returns a backend that knows them.
func connect(t *testing.T) (*owner.Owner, func() vault.Backend) {
	ctx, o, mux := t.Context(), ownertest.New(t), http.NewServeMux()
	door.Mount(mux, o.Access, slog.Default())
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	_, token, err := o.AddAgent(ctx, owner.NewAgent{Name: "bot"})
	check(t, err)
	device, err := o.Pair(ctx, &access.Device{Label: "box", Pin: "key"})
	check(t, err)
	workload, err := o.AddWorkload(ctx, &access.Workload{Name: "w", Agent: "bot", Device: "box"})
	check(t, err)
	b, err := hosted.Connect(ctx, hosted.Config{URL: server.URL, AgentID: "bot", Device: fixed(device), Person: fixed(workload), Agent: fixed(token)})
	check(t, err)
	return o, func() vault.Backend {
		entries, err := o.Vault.Sites(o.Vault.DB, o.Person)
		check(t, err)
		for _, e := range entries {
			if bound, _ := o.Vault.Binding(o.Vault.DB, o.Person, e.Site.ID); bound == nil {
				check(t, o.Bind(ctx, &vault.Binding{Site: e.Site.ID}))
				check(t, o.Grant(ctx, "bot", e.Site.ID))
			}
		}
		_, err = b.Policy(ctx, "")
		check(t, err)
		return b
	}
}

func TestConformance(t *testing.T) {
	vaulttest.Run(t, func(t *testing.T) vaulttest.Subject {
		o, follow := connect(t)
		return vaulttest.Subject{Vault: o.Vault, Backend: o.Access.Backend, Follow: follow, Events: func() ([]store.Event, error) {
			events, err := o.Events(store.Filter{})
			return slices.DeleteFunc(events, func(e store.Event) bool { return e.Action != "secret_set" }), err
		}}
	})
}

func TestABridgeCannotReplaceASecret(t *testing.T) {
	o, follow := connect(t)
	kept := secret.New([]byte("kept"))
	check(t, o.AddSite(t.Context(), site.Site{ID: "a", LoginURL: "https://a.invalid/", Username: "ada", Signup: &site.Signup{URL: "https://a.invalid/new"}}, kept))
	e, err := o.Vault.Site(o.Vault.DB, o.Person, "a")
	check(t, err)
	for _, slot := range []string{site.SlotPassword, site.SlotTOTP, vault.SlotPending, vault.SlotPasskey, vault.CaptureSlot("a")} {
		if err := follow().PutSecret(nil, e, slot, secret.New([]byte("other"))); !outcome.Is(err, outcome.PolicyDenied) {
			t.Errorf("%s: %v", slot, err)
		}
	}
	slots, _ := vault.Slots(o.Vault.DB, e)
	if now, _ := o.Vault.Secret(o.Vault.DB, e, site.SlotPassword); !now.Equal(kept) || len(slots) != 1 {
		t.Errorf("the site's secrets changed: %v", slots)
	}
}

func TestTheGenerationIsReadAgainAtConsumption(t *testing.T) {
	o, follow := connect(t)
	check(t, o.AddSite(t.Context(), site.Site{ID: "a", LoginURL: "https://a.invalid/"}, secret.New([]byte("kept"))))
	e, err := o.Vault.Site(o.Vault.DB, o.Person, "a")
	check(t, err)
	for _, readings := range [][]int64{{1, 1}, {2, 2}, {1, 2}} {
		moved := readings[1] != 1
		seen := &vault.Sighting{TabOrigin: "https://a.invalid", FrameOrigin: "https://a.invalid", ActionOrigin: "https://a.invalid", FrameID: "f", Generation: 1,
			Current: func() (now int64) { now, readings = readings[0], readings[1:]; return now }}
		value, err := follow().Secret(t.Context(), vault.Use{Action: "sign_in", ID: "a", Entry: e, Seen: seen}, site.SlotPassword)
		if outcome.Is(err, outcome.GenerationStale) != moved || value.IsZero() != moved {
			t.Errorf("moved %v: %v", moved, err)
		}
	}
}

func TestSecretsDoNotTravelInTheClear(t *testing.T) {
	for address, good := range map[string]bool{
		"https://vault.invalid/": true, "http://127.0.0.1:1": true,
		"http://vault.invalid": false, "vault.invalid": false, "https://ada:pw@vault.invalid": false, "": false,
	} {
		if _, err := hosted.NewClient(address); (err == nil) != good {
			t.Errorf("%q: %v", address, err)
		}
	}
}
