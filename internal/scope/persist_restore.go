package scope

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"usher/internal/browser"
	"usher/internal/page"
	"usher/internal/site"
)

// StateConfig says where agents' default contexts are kept. The zero value keeps
// nothing. Each function fails with vault.ErrLocked while the vault is locked.
type StateConfig struct {
	// Load returns what Save was last given for the agent, or nothing.
	Load func(agentID string) ([]byte, error)
	// Save must seal the data, which holds sessions.
	Save func(ctx context.Context, agentID string, data []byte) error
	// Unwanted returns hosts that have been logged out or taken from the agent,
	// again and again until done is called.
	Unwanted func(agentID string) (hosts site.Hosts, done func(context.Context) error, err error)
}

// saved is a default context at rest.
type saved struct {
	Holdings []holding          `json:"holdings,omitempty"`
	Cookies  []browser.Cookie   `json:"cookies,omitempty"`
	Origins  []page.OriginState `json:"origins,omitempty"` // the most needed first
}

var lenient = jsontext.AllowInvalidUTF8(true)

// Reconcile removes unwanted hosts from the agent's contexts and saved state, and
// restores a default context that was opened while the vault was locked. Call it
// after a logout, a lost grant or an unlock. Opening a context does it too.
func (s *Scope) Reconcile(ctx context.Context) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	return s.reconcile(ctx, s.Contexts())
}

// reconcile is called with s.changing held.
func (s *Scope) reconcile(ctx context.Context, contexts []*Context) error {
	keeps := s.registry.config.State.Load != nil
	if keeps {
		if err := s.forgetUnwanted(ctx, contexts); err != nil {
			return err
		}
	}
	for _, c := range contexts {
		if keeps && c.IsDefault && c.state.saver == nil {
			if err := c.restore(s.life); err != nil {
				return err
			}
			c.state.saver = startSaver(c)
		}
		c.state.current.Store(true)
	}
	return nil
}

func (s *Scope) forgetUnwanted(ctx context.Context, contexts []*Context) error {
	hosts, done, err := s.registry.config.State.Unwanted(s.AgentID)
	if err != nil || len(hosts) == 0 {
		return err
	}
	purge := func(ctx context.Context) error { return s.purgeSaved(ctx, hosts) }
	var failures []error
	for _, c := range contexts {
		// A context that has closed meanwhile holds nothing.
		if err := c.Forget(ctx, hosts); err != nil && c.life.Err() == nil {
			failures = append(failures, err)
		}
		if c.state.saver != nil {
			purge = c.state.saver.save
		}
	}
	if err := errors.Join(append(failures, purge(ctx))...); err != nil {
		return fmt.Errorf("forgetting a site's session: %w", err)
	}
	return done(ctx)
}

func (s *Scope) loadSaved() (last saved, err error) {
	data, err := s.registry.config.State.Load(s.AgentID)
	if err == nil && len(data) > 0 {
		err = json.Unmarshal(data, &last, lenient)
	}
	return last, err
}

// purgeSaved forgets hosts in a default context that is not open.
func (s *Scope) purgeSaved(ctx context.Context, hosts site.Hosts) error {
	last, err := s.loadSaved()
	if err != nil {
		return err
	}
	last.Cookies = slices.DeleteFunc(last.Cookies, func(c browser.Cookie) bool { return belongs(c, hosts, last.Holdings) })
	last.Origins = slices.DeleteFunc(last.Origins, func(o page.OriginState) bool { return hosts.MatchOrigin(o.Origin) })
	last.Holdings = release(last.Holdings, hosts)
	data, err := last.encode()
	if err != nil {
		return err
	}
	return s.registry.config.State.Save(ctx, s.AgentID, data)
}

// restore leaves alone what the agent has stored since the context opened. It
// outlasts a caller that gives up, or an impatient client would never connect.
func (c *Context) restore(ctx context.Context) error {
	last, err := c.Scope.loadSaved()
	if err != nil {
		return err
	}
	if len(last.Cookies) > 0 {
		newer, err := c.Cookies(ctx)
		if err != nil {
			return err
		}
		if err := page.WriteCookies(ctx, c.Context, append(last.Cookies, newer...)); err != nil {
			return err
		}
	}
	stub := c.newStub()
	defer stub.Close()
	// The least recent goes first, so that the order of use is kept.
	for _, o := range slices.Backward(last.Origins) {
		c.state.mu.Lock()
		now := c.state.origins[o.Origin]
		written := now != nil && (now.staleLocal || now.staleDatabase)
		if !written {
			c.state.adopt(o)
		}
		c.state.mu.Unlock()
		// One origin that Chromium refuses must not cost the agent its browser.
		limited, cancel := context.WithTimeout(ctx, originLimit)
		if !written && stub.Write(limited, o) != nil && ctx.Err() == nil {
			stub.Close()
			slog.Warn("an origin's storage was not restored", "agent", c.Scope.Grants().Name, "origin", o.Origin)
		}
		cancel()
	}
	c.state.mu.Lock()
	defer c.state.mu.Unlock()
	c.state.holdings = last.Holdings
	// A half-restored context must not be saved.
	return context.Cause(ctx)
}

func (all saved) encode() ([]byte, error) {
	return json.Marshal(all, lenient, json.Deterministic(true))
}
