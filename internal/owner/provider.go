package owner

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"usher/internal/access"
)

const (
	// flowLife is how long a person has at the provider.
	flowLife = 10 * time.Minute
	// clockSkew is how far the provider's clock may be behind.
	clockSkew = 30 * time.Second
)

var errFlow = errors.New("that sign-in was not started on this page, or took too long; start it again")

// Provider is the OpenID provider through which people sign in, by the code flow with PKCE.
type Provider struct {
	Issuer, ClientID, ClientSecret string
	// Callback is where the provider sends the browser back.
	Callback string

	found atomic.Pointer[oidc.Provider] // on first use, so that a provider which is down stops nothing else
}

// flow is a trip to the provider. The browser that started it holds it, sealed, so
// it can end on any replica, and nobody can have another's browser finish theirs.
type flow struct {
	State, Nonce, Verifier string
	Started                time.Time
	Person, Purpose        string // of a step-up
}

func (p *Provider) client(ctx context.Context) (context.Context, *oauth2.Config, error) {
	if p == nil {
		return nil, nil, errors.New("this server has no OpenID provider; sign in with a password")
	}
	ctx = oidc.ClientContext(ctx, &http.Client{Timeout: 20 * time.Second})
	if p.found.Load() == nil {
		found, err := oidc.NewProvider(ctx, p.Issuer)
		if err != nil {
			return nil, nil, fmt.Errorf("the OpenID provider cannot be used (%.200v); ask an admin to check oidc_issuer", err)
		}
		p.found.Store(found)
	}
	endpoint := p.found.Load().Endpoint()
	if p.ClientSecret == "" {
		endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	return ctx, &oauth2.Config{ClientID: p.ClientID, ClientSecret: p.ClientSecret, Endpoint: endpoint, RedirectURL: p.Callback, Scopes: []string{oidc.ScopeOpenID}}, nil
}

// Depart starts a trip to the provider: to sign in, or with a person and a purpose to step
// up. The browser goes to address, and keeps held for [Entrance.Return].
func (e *Entrance) Depart(ctx context.Context, person, purpose string) (address, held string, err error) {
	key, err := e.access.Vault.Key()
	if err != nil {
		return "", "", err
	}
	_, client, err := e.Provider.client(ctx)
	if err != nil {
		return "", "", err
	}
	f := flow{rand.Text(), rand.Text(), oauth2.GenerateVerifier(), time.Now(), person, purpose}
	options := []oauth2.AuthCodeOption{oidc.Nonce(f.Nonce), oauth2.S256ChallengeOption(f.Verifier)}
	if person != "" {
		options = append(options, oauth2.SetAuthURLParam("prompt", "login"), oauth2.SetAuthURLParam("max_age", "0"))
	}
	plain, err := json.Marshal(f)
	return client.AuthCodeURL(f.State, options...), base64.RawURLEncoding.EncodeToString(key.Seal(plain, "oidc flow")), err
}

// Return ends a trip with the query that the provider sent back. It gives a visit's token,
// or for a step-up a step-up token. Person is the one that Depart was given.
func (e *Entrance) Return(ctx context.Context, person, held string, answer url.Values) (token string, err error) {
	key, err := e.access.Vault.Key()
	if err != nil {
		return "", err
	}
	var f flow
	sealed, _ := base64.RawURLEncoding.DecodeString(held) // what is not base64 does not open either
	plain, err := key.Open(sealed, "oidc flow")
	if err != nil || json.Unmarshal(plain, &f) != nil || f.State != answer.Get("state") || f.Person != person || time.Since(f.Started) > flowLife {
		return "", errFlow
	}
	subject, signedIn, err := e.Provider.identify(ctx, f, answer)
	if err != nil {
		return "", err
	}
	people, err := e.access.People(e.access.Vault.DB)
	if err != nil {
		return "", err
	}
	switch i := slices.IndexFunc(people, func(p *access.Person) bool { return p.Subject == subject }); {
	case person == "" && i < 0:
		err = fmt.Errorf("nobody here signs in with that account; ask an admin to add you with the OpenID subject %q", subject)
	case person == "":
		token, _, err = e.access.Admit(ctx, people[i], "oidc")
	case i < 0 || people[i].ID != person:
		err = errors.New("that is another account than the one that is signed in; confirm with your own")
	case signedIn.Before(f.Started.Add(-clockSkew)):
		err = errors.New("the provider did not say that you signed in afresh; ask an admin to have it honour max_age and send auth_time")
	default:
		token, _, err = e.access.StepUp(ctx, people[i], f.Purpose)
	}
	return token, err
}

// identify returns whom the provider vouches for, and when they last proved it.
func (p *Provider) identify(ctx context.Context, f flow, answer url.Values) (subject string, signedIn time.Time, err error) {
	ctx, client, err := p.client(ctx)
	if err != nil {
		return "", signedIn, err
	}
	if refusal := answer.Get("error"); refusal != "" {
		return "", signedIn, fmt.Errorf("the provider did not sign you in (%.60q); try again", refusal)
	}
	tokens, err := client.Exchange(ctx, answer.Get("code"), oauth2.VerifierOption(f.Verifier))
	if err != nil {
		why := "no answer"
		if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
			why = cmp.Or(refused.ErrorCode, refused.Response.Status)
		}
		return "", signedIn, fmt.Errorf("the provider did not confirm the sign-in (%.60q); try again, or ask an admin to check the client's id and secret", why)
	}
	raw, _ := tokens.Extra("id_token").(string)
	id, err := p.found.Load().Verifier(&oidc.Config{ClientID: p.ClientID}).Verify(ctx, raw)
	if err != nil {
		return "", signedIn, fmt.Errorf("the provider's ID token is not valid (%.200v); ask an admin to check the client's id and the clocks", err)
	}
	var claims struct {
		AuthTime float64 `json:"auth_time"`
	}
	if id.Nonce != f.Nonce || id.Subject == "" || id.Claims(&claims) != nil {
		return "", signedIn, errFlow
	}
	return id.Subject, time.Unix(int64(claims.AuthTime), 0), nil
}
