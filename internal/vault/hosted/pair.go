package hosted

import (
	"context"
	"errors"
	"net/http"
	"strings"

	api "usher/internal/hostedapi"
	"usher/internal/secret"
)

// Person is someone at the keyboard, who can confirm who they are.
type Person struct {
	*Client
	Token, Password secret.Value
}

func reveal(value secret.Value) (text string) {
	value.Use(func(plain []byte) { text = string(plain) })
	return text
}

// Login sets Token, and returns it to be shown.
func (p *Person) Login(ctx context.Context, name string) (string, error) {
	var token api.Token
	err := p.do(ctx, http.MethodPost, api.PathToken, nil, api.Login{Email: name, Password: reveal(p.Password)}, &token)
	p.Token = secret.New([]byte(token.AccessToken))
	return token.AccessToken, err
}

// confirmed posts with a fresh step-up token.
func (p *Person) confirmed(ctx context.Context, purpose, path string, in, out any) error {
	with := headers{authorization: p.Token}
	var answer map[string]any // 1Claw publishes the token's prefix, but not its key
	err := p.do(ctx, http.MethodPost, api.PathStepUp, with, api.StepUp{Method: "password", Purpose: purpose, Password: reveal(p.Password)}, &answer)
	if err != nil {
		return err
	}
	for _, value := range answer {
		if token, _ := value.(string); strings.HasPrefix(token, api.StepUpPrefix) {
			with[api.HeaderConfirm] = secret.New([]byte(token))
			return p.do(ctx, http.MethodPost, path, with, in, out)
		}
	}
	return errors.New("the vault gave no step-up token; check the URL")
}

// Pair adds a device.
func (p *Person) Pair(ctx context.Context, pairing api.Pairing) (paired api.Paired, err error) {
	err = p.confirmed(ctx, api.PurposePair, api.PathDevices, pairing, &paired)
	return paired, err
}

// AddWorkload makes a workload credential, which only usher's own server can.
func (p *Person) AddWorkload(ctx context.Context, w api.Workload) (made api.Workload, err error) {
	err = p.confirmed(ctx, api.PurposeWorkload, api.PathWorkloads, w, &made)
	return made, err
}
