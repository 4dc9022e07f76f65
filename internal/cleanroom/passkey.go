package cleanroom

import (
	"context"
	"encoding/json/v2"
	"maps"
	"time"

	"usher/internal/cdp"
	"usher/internal/probe"
	"usher/internal/secret"
	"usher/internal/view"
)

// credential is a passkey as Chromium's virtual authenticator holds it.
type credential struct {
	ID         []byte `json:"credentialId"`
	Resident   bool   `json:"isResidentCredential"`
	Party      string `json:"rpId"`
	PrivateKey []byte `json:"privateKey"`
	UserHandle []byte `json:"userHandle,omitempty"`
	SignCount  int    `json:"signCount"`
}

// passkeyDevice is a built-in authenticator. It is empty while one is being enrolled.
type passkeyDevice struct {
	held *credential
	made chan credential
}

var (
	// An empty security key makes a passkey prompt fail at once, and gives a site no reason to offer making one.
	emptyKey = cdp.Params{"protocol": "ctap2", "transport": "usb"}
	builtIn  = cdp.Params{"protocol": "ctap2", "transport": "internal", "hasResidentKey": true, "hasUserVerification": true, "isUserVerified": true}
)

// addAuthenticator gives a session the cell's device, in place of any that it has, without waiting.
func (c *cell) addAuthenticator(s *cdp.Session) <-chan struct{} {
	c.mu.Lock()
	device, old := c.passkey, c.authenticators[s]
	c.mu.Unlock()
	options, done := emptyKey, make(chan struct{})
	if device != nil {
		options = builtIn
	}
	s.Start("WebAuthn.enable", cdp.Params{"enableUI": false})
	if old != "" {
		s.Start("WebAuthn.removeVirtualAuthenticator", cdp.Params{"authenticatorId": old})
	}
	params, _ := json.Marshal(cdp.Params{"options": options}) // plain values
	s.Send("WebAuthn.addVirtualAuthenticator", params, func(m cdp.Message) {
		defer close(done)
		var added struct {
			ID string `json:"authenticatorId"`
		}
		if m.Decode(&added) != nil {
			return
		}
		c.mu.Lock()
		c.authenticators[s] = added.ID
		c.mu.Unlock()
		if device != nil && device.held != nil {
			s.Start("WebAuthn.addCredential", cdp.Params{"authenticatorId": added.ID, "credential": device.held})
		}
	})
	return done
}

func (c *cell) plugIn(ctx context.Context, device *passkeyDevice) error {
	c.mu.Lock()
	c.passkey = device
	sessions := maps.Clone(c.authenticators)
	c.mu.Unlock()
	sessions[c.main.Session] = ""
	for s := range sessions {
		select {
		case <-c.addAuthenticator(s):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

func (c *cell) onPasskeyEvent(m cdp.Message) {
	var e struct {
		Credential credential `json:"credential"`
	}
	if m.Method == "WebAuthn.credentialAsserted" {
		c.wake()
	}
	if m.Method != "WebAuthn.credentialAdded" || m.Decode(&e) != nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.passkey != nil {
		select {
		case c.passkey.made <- e.Credential:
			c.wake()
		default:
		}
	}
}

// usesPerRun is how far the stored counter is moved on before a run. A site
// takes a counter that has not risen for a clone, and usher may die mid-run.
const usesPerRun = 16

// offerPasskey puts the account's passkey, if it has one, where the site can ask for it.
// Chromium lets only pages of the passkey's own domain do so.
func (r *run) offerPasskey(ctx context.Context) error {
	stored, err := r.job.Keys.Passkey(ctx)
	if err != nil || stored.IsZero() {
		return err
	}
	held := &credential{}
	if stored.Use(func(text []byte) { err = json.Unmarshal(text, held) }); err != nil {
		return err
	}
	next := *held
	next.SignCount += usesPerRun
	if err := r.storePasskey(next); err != nil {
		return err
	}
	r.hints.Passkey = true
	return r.cell.plugIn(ctx, &passkeyDevice{held: held})
}

func (r *run) storePasskey(c credential) error {
	text, err := json.Marshal(c)
	if err != nil {
		return err
	}
	return r.job.Keys.StorePasskey(secret.New(text))
}

// passkeyPatience is how long a passkey gets to work before the password is tried.
const passkeyPatience = 2 * time.Second

// tryPasskey reports whether the run should wait for a passkey to do its work.
func (r *run) tryPasskey(ctx context.Context, tab *view.Tab) (bool, error) {
	if !r.hints.Passkey {
		return false, nil
	}
	if asserted := r.traffic.last().asserted; !asserted.IsZero() {
		if !r.signing.tried["passkey"] {
			r.signing.tried["passkey"] = true
			r.job.Keys.Submitted()
			r.note("answer with the passkey")
		}
		return tab.Asks() && !r.quiet(tab, passkeyPatience), nil
	}
	// A page may ask for it unprompted, as soon as it has loaded.
	if tab.Asks() && !r.quiet(tab, probe.Grace/2) {
		return true, nil
	}
	frame := tab.Find(func(f *view.Frame) bool { return f.Passkey != nil })
	if frame == nil {
		return false, nil
	}
	moved, err := r.follow(ctx, frame, frame.Passkey, "use the passkey")
	return moved || r.signing.last == nil && !r.quiet(tab, passkeyPatience), err
}
