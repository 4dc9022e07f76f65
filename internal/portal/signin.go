package portal

import (
	"errors"
	"net/http"
	"net/url"
	"strings"

	"usher/internal/access"
)

// Token returns the visit's token that a request carries, or "".
func Token(r *http.Request) string {
	// A page's WebSocket can set no header but this one.
	if token, ok := strings.CutPrefix(r.Header.Get("Sec-WebSocket-Protocol"), socketProtocol+","); ok {
		return strings.TrimSpace(token)
	}
	return r.Header.Get(visitHeader)
}

func (c *call) signInByPassword() error {
	token, err := c.Entrance.SignIn(c.ctx, c.text("name"), c.secret("password"))
	if errors.Is(err, access.ErrWrongPassword) {
		return refusal{http.StatusForbidden, err.Error()}
	}
	if err == nil {
		c.json(map[string]string{"token": token})
	}
	return err
}

// traveller is who goes to the provider: nobody yet, or someone who steps up.
func (c *call) traveller() string {
	if c.Owner == nil {
		return ""
	}
	return c.Person
}

func (c *call) departToProvider() error {
	address, held, err := c.Entrance.Depart(c.ctx, c.traveller(), c.text("purpose"))
	if err == nil {
		c.json(map[string]string{"address": address, "flow": held})
	}
	return err
}

func (c *call) returnFromProvider() error {
	answer, _ := url.ParseQuery(strings.TrimPrefix(c.text("answer"), "?")) // what cannot be read is missing, and refused
	token, err := c.Entrance.Return(c.ctx, c.traveller(), c.text("flow"), answer)
	if err == nil {
		c.json(map[string]string{"token": token})
	}
	return err
}

// confirmPerson is confirm for a named person: their own password, or a step-up
// token from the provider for this form's path. Its refusal says which they have.
func (c *call) confirmPerson() error {
	me, err := c.Me()
	if err != nil {
		return err
	}
	var ways []string
	if len(me.Password) > 0 {
		ways = append(ways, "password")
	}
	if me.Subject != "" && c.Entrance.Provider != nil {
		ways = append(ways, "provider")
	}
	c.w.Header().Set("Usher-Confirm", strings.Join(ways, " "))
	if password := c.secret("passphrase"); !password.IsZero() {
		err = c.ConfirmPassword(c.ctx, password)
	} else if err = access.ErrStepUp; c.text("step_up") != "" {
		err = c.SpendStepUp(c.ctx, c.text("step_up"), c.r.URL.EscapedPath())
	}
	switch {
	case errors.Is(err, access.ErrStepUp):
		return refusal{http.StatusPreconditionRequired, ""}
	case errors.Is(err, access.ErrWrongPassword):
		return refusal{http.StatusPreconditionRequired, "wrong password"}
	}
	return err
}
