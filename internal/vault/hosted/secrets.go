package hosted

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	api "usher/internal/hostedapi"
	"usher/internal/outcome"
	"usher/internal/secret"
	"usher/internal/site"
	"usher/internal/store"
	"usher/internal/vault"
)

// known returns nothing for an entry that is no longer the account that the server has under its id.
func (b *Backend) known(e *vault.Entry) known {
	b.mu.Lock()
	defer b.mu.Unlock()
	if k := b.sites[e.Site.ID]; k.account == e.Site.Account() {
		return k
	}
	return known{}
}

func (b *Backend) bindingOf(id string) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.sites[id].binding
}

func (b *Backend) editSlots(id string, edit func([]string) []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if k, ok := b.sites[id]; ok {
		k.slots = slices.Compact(slices.Sorted(slices.Values(edit(slices.Clone(k.slots)))))
		b.sites[id] = k
	}
}

// Slots are those that the server last listed.
func (b *Backend) Slots(_ store.Reader, e *vault.Entry) ([]string, error) {
	return slices.Clone(b.known(e).slots), nil
}

// Secret has the agent's token ask for a grant, and the person's consume it.
func (b *Backend) Secret(ctx context.Context, use vault.Use, slot string) (value secret.Value, err error) {
	injected := use.Entry.Site.Inject != nil && use.Entry.Site.Inject.Slot == slot || strings.HasPrefix(slot, vault.CaptureSlot(""))
	switch {
	case !slices.Contains(b.known(use.Entry).slots, slot):
		return value, vault.ErrNoSecret
	case use.Seen == nil && (!injected || use.Action != "http_request"):
		return value, vault.ErrUnseen
	}
	err = b.inSession(ctx, func(s api.Session) error {
		var d api.Decision
		path, in, generation := api.PathKeys, any(b.wireUse(use)), func() int64 { return 0 }
		if use.Seen != nil {
			path, in, generation = api.PathFills, b.fill(s, use, slot), use.Seen.Current
		}
		if err := b.send(ctx, b.config.Agent, s, path, in, &d); err != nil {
			return err
		}
		if err := b.expect(api.KindGrant, d); err != nil {
			return err
		}
		return b.send(ctx, b.config.Person, s, api.PathConsume, api.Consume{SessionID: s.ID, GrantID: d.GrantID, Generation: new(generation())}, &value)
	})
	if err == nil && value.IsZero() {
		return value, vault.ErrNoSecret
	}
	return value, asOutcome(err)
}

func (b *Backend) fill(s api.Session, use vault.Use, slot string) api.Fill {
	seen := use.Seen
	f := api.Fill{
		SessionID: s.ID, BindingID: b.bindingOf(use.ID),
		TabOrigin: seen.TabOrigin, FrameOrigin: seen.FrameOrigin, FormActionOrigin: seen.ActionOrigin, FrameID: seen.FrameID,
		Generation: &seen.Generation, CurrentGeneration: new(seen.Current()),
		FormPath: &seen.FormPath, FieldNames: append([]string{}, seen.FieldNames...), RedirectChain: append([]string{}, seen.Redirects...),
	}
	if b.extended {
		f.Use, f.Slot = new(b.wireUse(use)), slot
	}
	return f
}

// storeLimit bounds how long the vault in memory is held up by a write to the server.
const storeLimit = 20 * time.Second

// PutSecret stores what a sign-up or a capture has made, on the server and at once: a write that
// fails later does not take it back. The server refuses all else.
func (b *Backend) PutSecret(_ *store.Tx, e *vault.Entry, slot string, value secret.Value) (err error) {
	if !b.extended {
		return fmt.Errorf("%w: this vault stores nothing for a bridge", outcome.Because(outcome.PolicyDenied))
	}
	if value.IsZero() && !slices.Contains(b.known(e).slots, slot) {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), storeLimit)
	defer cancel()
	value.Use(func(plain []byte) {
		if slot == site.SlotPassword { // the server has it already, as the pending one
			plain = nil
		}
		err = b.call(ctx, b.config.Person, api.PathSecrets, api.NewSecret{Site: e.Site.ID, Slot: slot, Value: plain}, nil)
	})
	if err != nil {
		return asOutcome(err)
	}
	b.editSlots(e.Site.ID, func(slots []string) []string {
		slots = slices.DeleteFunc(slots, func(s string) bool { return s == slot || slot == site.SlotPassword && s == vault.SlotPending })
		if value.IsZero() {
			return slots
		}
		return append(slots, slot)
	})
	return nil
}

// Audit writes to the process's log. The durable record is the server's, of each use and secret that it allows.
func (b *Backend) Audit(_ *store.Tx, e store.Event) error {
	if e.Agent != "" { // the rest only repeat the server's policy
		slog.Info("audit", "agent", e.Agent, "action", e.Action, "site", e.Site, "outcome", e.Outcome, "reason", e.Reason)
	}
	return nil
}
