package hosted

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"usher/internal/access"
	api "usher/internal/hostedapi"
	"usher/internal/secret"
)

func parseVersion(text string) []int {
	v := make([]int, 3)
	if _, err := fmt.Sscanf(text, "%d.%d.%d", &v[0], &v[1], &v[2]); err != nil {
		return nil
	}
	return v
}

func (c *call) checkVersion() error {
	if slices.Compare(parseVersion(c.Header.Get(api.HeaderVersion)), parseVersion(api.Version)) < 0 {
		return problem(http.StatusBadRequest, "send the header x-1claw-bridge-version, with "+api.Version+" or later")
	}
	return nil
}

// bridge authenticates the bearer and the device.
func (c *call) bridge() (*access.Bridge, error) {
	if err := c.checkVersion(); err != nil {
		return nil, err
	}
	who, err := c.bearer()
	if err != nil {
		return nil, err
	}
	return c.access.Bridge(who, c.Header.Get(api.HeaderDevice), c.PathValue("agent"))
}

// resumed authenticates the session too.
func (c *call) resumed() (*access.Bridge, error) {
	b, err := c.bridge()
	if err != nil {
		return nil, restate(err, access.ErrUnknownDevice, http.StatusForbidden)
	}
	return b, b.Resume(c.Header.Get(api.HeaderSession))
}

func inSession[In any](handle func(*call, *access.Bridge, In) (any, error)) func(*call) (any, error) {
	return func(c *call) (any, error) {
		var in In
		b, err := c.resumed()
		if err == nil {
			err = c.read(&in)
		}
		if err != nil {
			return nil, err
		}
		return handle(c, b, in)
	}
}

func deciding[In any](decide func(*access.Bridge, context.Context, In) (api.Decision, error)) func(*call) (any, error) {
	return inSession(func(c *call, b *access.Bridge, in In) (any, error) { return decide(b, c.Context(), in) })
}

func (c *call) openSession() (any, error) {
	var in api.OpenSession
	b, err := c.bridge()
	if err == nil {
		err = c.read(&in)
	}
	if err != nil {
		return nil, err
	}
	if in.AgentID != c.PathValue("agent") || in.ClientID == "" {
		return nil, problem(http.StatusBadRequest, "client_id is required, and agent_id must be the agent in the path")
	}
	return b.Open(c.Context())
}

type field struct {
	name    string
	present bool
}

// require never fills a field in: a default would pass a check that nobody made.
func require(fields ...field) error {
	for _, f := range fields {
		if !f.present {
			return problem(http.StatusBadRequest, f.name+" is required")
		}
	}
	return nil
}

func (c *call) fill(b *access.Bridge, f api.Fill) (any, error) {
	if err := require(
		field{"session_id", f.SessionID != ""}, field{"binding_id", f.BindingID != ""}, field{"frame_id", f.FrameID != ""},
		field{"tab_origin", f.TabOrigin != ""}, field{"frame_origin", f.FrameOrigin != ""},
		field{"generation", f.Generation != nil}, field{"current_generation", f.CurrentGeneration != nil},
		field{"form_path", f.FormPath != nil}, field{"field_names", f.FieldNames != nil}, field{"redirect_chain", f.RedirectChain != nil},
	); err != nil {
		return nil, err
	}
	return b.Fill(c.Context(), f)
}

func (c *call) consume(b *access.Bridge, in api.Consume) (any, error) {
	if err := require(field{"session_id", in.SessionID != ""}, field{"grant_id", in.GrantID != ""}, field{"generation", in.Generation != nil}); err != nil {
		return nil, err
	}
	value, bound, err := b.Consume(c.Context(), in)
	if err != nil {
		return nil, err
	}
	header := c.w.Header()
	header.Set("Content-Type", "application/octet-stream")
	header.Set(api.HeaderBinding, bound.ID)
	if expected := fingerprint(bound); expected != nil {
		text, _ := json.Marshal(expected) // it holds only strings
		header.Set(api.HeaderFingerprint, base64.StdEncoding.EncodeToString(text))
	}
	value.Use(func(plain []byte) { _, _ = c.w.Write(plain) }) // a client that has left needs no answer
	return nil, nil
}

func (c *call) policy() (any, error) {
	return c.access.AwaitPolicy(c.Context(), c.URL.Query().Get(api.QueryUnless), c.resumed)
}

func (c *call) keep(b *access.Bridge, in api.NewSecret) (any, error) {
	return nil, b.Keep(c.Context(), in.Site, in.Slot, secret.New(in.Value))
}
