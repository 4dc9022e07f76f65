package tools

import (
	"context"
	"encoding/base64"
	"strings"
	"time"
	"unicode/utf8"

	"usher/internal/access"
	"usher/internal/outcome"
	"usher/internal/session"
)

// Credentials returns the tools that sign in, sign up, capture and call sites. For their specs alone, m may be nil.
func Credentials(m *session.Manager) []Tool {
	type fill struct {
		BindingID string `json:"binding_id" help:"A site's id"`
		TargetID  string `json:"target_id,omitzero" hidden:""`
		Selector  string `json:"selector,omitzero" hidden:""`
	}
	type register struct {
		SiteID string `json:"site_id"`
	}
	type capture struct {
		SiteID   string `json:"site_id" help:"A capture's id"`
		TargetID string `json:"target_id,omitzero" hidden:""`
	}
	type status struct {
		ApprovalID string  `json:"approval_id"`
		Wait       float64 `json:"wait,omitzero" help:"Seconds"`
	}
	type sites struct {
		Sites []session.Listing `json:"sites"`
	}
	return []Tool{
		New(Spec{Name: "list_sites", Description: "List the sites that you may use.", ReadOnly: true},
			func(ctx context.Context, c *Call, _ struct{}) (sites, error) {
				listings, err := m.Sites(ctx, c.Agent)
				return sites{listings}, err
			}),
		New(Spec{
			Name: "request_fill", Description: "Sign your browser in to a site. You never see its password.",
			Offered: func(o access.Offers) bool { return o.SignIn },
		}, func(ctx context.Context, c *Call, a fill) (outcome.Outcome, error) {
			return m.Fill(ctx, c.Agent, c.Context, a.BindingID), nil
		}),
		New(Spec{
			Name: "begin_credential_registration", Description: "Create the site's account and sign in to it.",
			Offered: func(o access.Offers) bool { return o.SignUp },
		}, func(ctx context.Context, c *Call, a register) (outcome.Outcome, error) {
			return m.Register(ctx, c.Agent, c.Context, a.SiteID), nil
		}),
		New(Spec{
			Name: "begin_credential_capture", Description: "Have an API key made and stored, for http_request.",
			Offered: func(o access.Offers) bool { return o.Capture },
		}, func(ctx context.Context, c *Call, a capture) (outcome.Outcome, error) {
			return m.Capture(ctx, c.Agent, a.SiteID), nil
		}),
		New(Spec{
			Name: "http_request", Description: "Call a site as its signed-in user, or with its stored key.",
			Offered: func(o access.Offers) bool { return o.HTTPRequest },
		}, func(ctx context.Context, c *Call, a httpArgs) (httpResult, error) {
			request, err := a.request()
			if err != nil {
				return httpResult{}, Invalidf("http_request: %v", err)
			}
			return resultOf(m.Request(ctx, c.Agent, a.SiteID, request)), nil
		}),
		New(Spec{
			Name: "get_approval_status", Description: "Wait for a person; returns the waiting call's result.",
			Offered: func(o access.Offers) bool { return !o.NeverWaits },
		}, func(ctx context.Context, c *Call, a status) (httpResult, error) {
			wait := time.Duration(max(0, min(a.Wait, session.LongestWait.Seconds())) * float64(time.Second))
			return resultOf(m.Status(ctx, c.Agent, a.ApprovalID, wait)), nil
		}),
	}
}

type httpArgs struct {
	SiteID   string            `json:"site_id"`
	URL      string            `json:"url" help:"Or a path"`
	Method   string            `json:"method,omitzero"`
	Headers  map[string]string `json:"headers,omitzero"`
	Body     string            `json:"body,omitzero"`
	Encoding string            `json:"body_encoding,omitzero" enum:"base64"`
}

func (a httpArgs) request() (_ session.Request, err error) {
	body := []byte(a.Body)
	if a.Encoding != "" {
		if body, err = base64.StdEncoding.DecodeString(a.Body); err != nil {
			return session.Request{}, err
		}
	}
	return session.NewRequest(a.Method, a.URL, a.Headers, body)
}

type httpResult struct {
	outcome.Outcome
	HTTPStatus int               `json:"http_status,omitzero"`
	Headers    map[string]string `json:"headers,omitzero"`
	Body       *string           `json:"body,omitzero"`
	Encoding   string            `json:"body_encoding,omitzero"`
	Truncated  bool              `json:"truncated,omitzero"`
}

// resultOf gives a body as text if it is text, and otherwise as base64.
func resultOf(r session.Response) httpResult {
	result := httpResult{Outcome: r.Outcome, HTTPStatus: r.HTTPStatus, Truncated: r.Truncated}
	if r.HTTPStatus == 0 {
		return result
	}
	result.Headers = map[string]string{}
	for name, values := range r.Header {
		result.Headers[strings.ToLower(name)] = strings.ToValidUTF8(strings.Join(values, ", "), "\uFFFD")
	}
	body := string(r.Body)
	if !utf8.ValidString(body) || strings.ContainsRune(body, 0) {
		body, result.Encoding = base64.StdEncoding.EncodeToString(r.Body), "base64"
	}
	result.Body = &body
	return result
}
