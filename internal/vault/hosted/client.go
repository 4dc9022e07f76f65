package hosted

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	api "usher/internal/hostedapi"
	"usher/internal/outcome"
	"usher/internal/secret"
	"usher/internal/site"
)

// A request may be held for a person, a password manager or the next TOTP code. A policy can list many sites.
const (
	requestLimit = 2 * time.Minute
	mostBytes    = 64 << 20
)

// Client calls a hosted vault.
type Client struct {
	// URL has no slash at its end.
	URL  string
	http *http.Client
}

// NewClient refuses an address to which secrets would travel in the clear.
func NewClient(address string) (*Client, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Hostname() == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" ||
		u.Scheme != "https" && (u.Scheme != "http" || !site.IsLoopback(u.Hostname())) {
		return nil, errors.New("the vault's URL must be https, such as https://usher.example.com, or http on loopback")
	}
	// A redirect would take the credentials along.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{strings.TrimRight(u.String(), "/"), &http.Client{Timeout: requestLimit, CheckRedirect: stay}}, nil
}

// headers are credentials, by the header that carries each.
type headers map[string]secret.Value

// do sends in as JSON, and reads the answer into out: as it is for a *secret.Value, and otherwise as JSON.
// The error for a refusal is a *hostedapi.Problem.
func (c *Client) do(ctx context.Context, method, path string, with headers, in, out any) error {
	var body []byte
	if in != nil {
		body, _ = json.Marshal(in) // no wire type can fail to
	}
	req, err := http.NewRequestWithContext(ctx, method, c.URL+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set(api.HeaderVersion, api.Version)
	req.Header.Set(api.HeaderProtocol, api.Version)
	for name, value := range with {
		value.Use(func(plain []byte) {
			text := string(bytes.TrimSpace(plain))
			if name == authorization {
				text = "Bearer " + text
			}
			req.Header.Set(name, text)
		})
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return fmt.Errorf("cannot reach the vault at %s: %w", c.URL, errors.Unwrap(err))
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(resp.Body, mostBytes))
	defer clear(answer)
	switch raw, isSecret := out.(*secret.Value); {
	case err != nil:
		return fmt.Errorf("the vault's answer was cut short: %w", err)
	case resp.StatusCode/100 != 2:
		p := &api.Problem{}
		_ = json.Unmarshal(answer, p) // a proxy's error page leaves it empty
		p.Status, p.Detail = resp.StatusCode, fmt.Sprintf("%.300s", cmp.Or(p.Detail, "the vault answered "+resp.Status))
		return p
	case isSecret && strings.HasPrefix(resp.Header.Get("Content-Type"), "application/octet-stream") && len(answer) <= secret.MaxSize:
		*raw = secret.New(answer)
	case isSecret, out != nil && json.Unmarshal(answer, out) != nil:
		return fmt.Errorf("%s does not answer as a hosted vault does; check the URL", c.URL)
	}
	return nil
}

const authorization = "Authorization"

var word = regexp.MustCompile(`[a-z_]+`)

// reasonIn finds the reason that a denial's text holds.
func reasonIn(text string) outcome.Reason {
	for _, w := range word.FindAllString(text, -1) {
		if reason := outcome.Reason(w); reason.Status() == outcome.Denied || reason.Status() == outcome.Rejected {
			return reason
		}
	}
	return outcome.PolicyDenied
}

// Refused reports whether err is the vault's own no, and not a failure to ask it.
func Refused(err error) bool {
	p, ok := errors.AsType[*api.Problem](err)
	return ok && (p.Status == http.StatusUnauthorized || p.Status == http.StatusForbidden)
}

// asOutcome gives a call's error the outcome that an agent is told. The vault's text is kept for the log alone.
func asOutcome(err error) error {
	if err == nil {
		return nil
	}
	o := outcome.Of(err, outcome.BackendUnavailable)
	if p, ok := errors.AsType[*api.Problem](err); ok && (Refused(err) || p.Status == http.StatusNotFound) {
		o = outcome.Because(reasonIn(p.Detail))
		o.RetryAfterMs = max(0, p.RetryAfterMs)
	}
	return fmt.Errorf("%w: %w", o, err)
}
