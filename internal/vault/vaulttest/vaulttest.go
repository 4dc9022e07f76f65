// Package vaulttest is the conformance suite that every vault.Backend must pass.
package vaulttest

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/pquerna/otp/totp"

	"usher/internal/secret"
	"usher/internal/site"
	"usher/internal/store"
	"usher/internal/vault"
)

// Subject is a backend over a new, unlocked vault.
type Subject struct {
	Vault   *vault.Vault
	Backend vault.Backend
	// Follow is set if the backend under test is a witness, which reads what Backend stores from
	// afar. It returns that backend once it has heard of all changes.
	Follow func() vault.Backend
	// Events reads back what the backend has audited.
	Events func() ([]store.Event, error)
}

type suite struct {
	*testing.T
	Subject
}

// reader returns the backend that gives secrets out.
func (s suite) reader() vault.Backend {
	if s.Follow != nil {
		return s.Follow()
	}
	return s.Backend
}

const origin = "https://site.invalid"

// useOf is the use to which a slot is put.
func useOf(e *vault.Entry, slot string) vault.Use {
	if id, ok := strings.CutPrefix(slot, vault.CaptureSlot("")); ok {
		return vault.Use{Action: "http_request", ID: id, Entry: e}
	}
	return vault.Use{Action: "sign_in", ID: e.Site.ID, Entry: e, Seen: &vault.Sighting{
		TabOrigin: origin, FrameOrigin: origin, ActionOrigin: origin, FrameID: "top", FormPath: "/login",
		FieldNames: []string{"password"}, Redirects: []string{"site.invalid"}, Generation: 1, Current: func() int64 { return 1 },
	}}
}

// Run checks the backends that open makes, one for each rule.
func Run(t *testing.T, open func(*testing.T) Subject) {
	for name, rule := range map[string]func(suite){
		"a secret comes back byte for byte":         suite.roundTrip,
		"slots and sites are kept apart":            suite.apart,
		"a change of policy keeps the secrets":      suite.policyChange,
		"a removed site leaves no secret":           suite.removal,
		"secrets and audit commit with their write": suite.atomic,
		"an ordinary use is agreed to":              suite.agrees,
		"only a witness keeps seeds and passkeys":   suite.factors,
	} {
		t.Run(name, func(t *testing.T) { rule(suite{t, open(t)}) })
	}
}

func (s suite) write(f func(*store.Tx) error) {
	s.Helper()
	if err := s.Vault.DB.Write(s.Context(), f); err != nil {
		s.Fatal(err)
	}
}

func (s suite) site(id, username string, old *vault.Entry) (e *vault.Entry) {
	s.Helper()
	policy := site.Site{ID: id, LoginURL: origin + "/login", Username: username,
		Captures: []site.Capture{{ID: id + "-key", URL: origin + "/keys", Value: site.Value{Selector: "#key"}}}}
	s.write(func(tx *store.Tx) (err error) {
		if err = policy.Normalize(); err == nil {
			e, err = s.Vault.PutSite(tx, s.Vault.Person(), policy, old)
		}
		return err
	})
	return e
}

func (s suite) put(e *vault.Entry, slot, text string) {
	s.Helper()
	s.write(func(tx *store.Tx) error { return s.Backend.PutSecret(tx, e, slot, secret.New([]byte(text))) })
}

// want checks a slot's value; "" is an empty slot.
func (s suite) want(e *vault.Entry, slot, text string) {
	s.Helper()
	reader := s.reader()
	got, err := reader.Secret(s.Context(), useOf(e, slot), slot)
	if !got.Equal(secret.New([]byte(text))) || (text == "") != errors.Is(err, vault.ErrNoSecret) {
		s.Errorf("%s of %s is not %q: %v", slot, e.Site.ID, text, err)
	}
	if slots, err := reader.Slots(s.Vault.DB, e); err != nil || slices.Contains(slots, slot) != (text != "") || !slices.IsSorted(slots) {
		s.Errorf("slots of %s: %v, %v", e.Site.ID, slots, err)
	}
}

func (s suite) roundTrip() {
	e := s.site("a", "ada", nil)
	s.want(e, "password", "")
	for _, text := range []string{"plain", " spaces \r\n", "\x00\xff\"'é", string(make([]byte, secret.MaxSize)), ""} {
		s.put(e, "password", text)
		s.want(e, "password", text)
	}
}

func (s suite) apart() {
	a, b := s.site("a", "ada", nil), s.site("b", "ada", nil)
	slots := []string{"password", vault.SlotPending, vault.CaptureSlot("a-key")}
	for _, slot := range slots {
		s.put(a, slot, "a's "+slot)
	}
	for _, slot := range slots {
		s.want(a, slot, "a's "+slot)
		s.want(b, slot, "")
	}
}

func (s suite) factors() {
	const seed = "JBSWY3DPEHPK3PXP"
	e := s.site("a", "ada", nil)
	s.put(e, site.SlotTOTP, seed)
	s.put(e, vault.SlotPasskey, "private key")
	if !s.reader().Capabilities().Witness {
		s.want(e, site.SlotTOTP, seed)
		s.want(e, vault.SlotPasskey, "private key")
		return
	}
	s.want(e, vault.SlotPasskey, "")
	code, err := s.reader().Secret(s.Context(), useOf(e, site.SlotTOTP), site.SlotTOTP)
	code.Use(func(digits []byte) {
		if !totp.Validate(string(digits), seed) {
			s.Errorf("%q is not the seed's code: %v", digits, err)
		}
	})
}

func (s suite) policyChange() {
	before := s.site("a", "ada", nil)
	s.put(before, "password", "kept")
	s.want(s.site("a", "grace", before), "password", "kept")
	if _, err := s.reader().Secret(s.Context(), useOf(before, "password"), "password"); err == nil {
		s.Error("the old policy still opens the password")
	}
}

func (s suite) removal() {
	e := s.site("a", "ada", nil)
	s.put(e, "password", "gone")
	s.write(func(tx *store.Tx) error { return s.Vault.RemoveSite(tx, e) })
	s.want(s.site("a", "ada", nil), "password", "")
}

func (s suite) atomic() {
	e, failure := s.site("a", "ada", nil), errors.New("the write fails")
	for _, result := range []error{failure, nil} {
		s.want(e, "password", "")
		err := s.Vault.DB.Write(s.Context(), func(tx *store.Tx) error {
			return errors.Join(result,
				s.Backend.PutSecret(tx, e, "password", secret.New([]byte("new"))),
				s.Backend.Audit(tx, store.Event{Person: e.Person, Action: "secret_set", Site: "a"}))
		})
		if !errors.Is(err, result) {
			s.Fatal(err)
		}
	}
	s.want(e, "password", "new")
	if events, err := s.Events(); len(events) != 1 || events[0].Site != "a" {
		s.Errorf("audited %v, %v", events, err)
	}
}

func (s suite) agrees() {
	use := useOf(s.site("a", "ada", nil), "password")
	if err := s.reader().Agree(s.Context(), use); err != nil {
		s.Error(err)
	}
}
