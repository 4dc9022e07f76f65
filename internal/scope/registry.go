// Package scope is what an agent owns and may open: its browser contexts, their
// tabs and downloads, its share of the network, and its folder. The gate and the
// browser tools both work through it, so neither can give an agent more.
//
// Make one [Registry], and ask it [Registry.For] an agent that has been
// authenticated. A [Scope] costs no browser, context or tab until one is asked
// for. The package decides nothing about CDP methods and drives no page.
package scope

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"usher/internal/browser"
	"usher/internal/egress"
)

// Why a scope, context or tab is no longer there.
var (
	ErrRevoked = errors.New("this agent has been revoked")
	ErrCrashed = errors.New("the browser stopped; connect again to start a new one")
	ErrMoved   = errors.New("the browser was restarted to trust a new site's certificate authority; connect again")
	ErrClosed  = errors.New("the browser context has been closed")
)

// Limits are per agent. A zero field takes its default.
type Limits struct {
	Tabs     int
	Contexts int
	File     int64 // bytes in one upload or download
	Folder   int64 // bytes in the agent's folder
	// Idle is how long contexts are kept with no tab and no connection.
	Idle time.Duration
}

func (l Limits) withDefaults() Limits {
	return Limits{
		Tabs:     cmp.Or(l.Tabs, 100),
		Contexts: cmp.Or(l.Contexts, 64),
		File:     cmp.Or(l.File, 2<<30),
		Folder:   cmp.Or(l.Folder, 10<<30),
		Idle:     cmp.Or(l.Idle, 10*time.Minute),
	}
}

// Config is what a Registry is built from.
type Config struct {
	// Keeper holds the agents' browser, never the clean room's.
	Keeper *browser.Keeper
	Guard  *egress.Guard
	// Grants reads what an agent may do now, or fails with ErrRevoked.
	Grants func(ctx context.Context, agentID string) (Grants, error)
	// FilesDir names an agent's folder.
	FilesDir func(agentID string) string
	// TransitDir holds downloads in progress and copies of uploads. No agent may
	// be able to write to it, and the Registry empties it.
	TransitDir string
	Limits     Limits
	State      StateConfig
}

// Registry holds every agent's scope.
type Registry struct {
	config Config

	mu       sync.Mutex
	scopes   map[string]*Scope
	trackers map[*browser.Browser]func() (*tracker, error)
	closed   bool
}

// NewRegistry starts nothing.
func NewRegistry(config Config) *Registry {
	config.Limits = config.Limits.withDefaults()
	_ = os.RemoveAll(config.TransitDir) // left by an usher that was killed
	return &Registry{config: config, scopes: map[string]*Scope{}, trackers: map[*browser.Browser]func() (*tracker, error){}}
}

// For returns an agent's scope, with its grants as they are now.
func (r *Registry) For(ctx context.Context, agentID string) (*Scope, error) {
	r.mu.Lock()
	if r.closed {
		r.mu.Unlock()
		return nil, browser.ErrClosed
	}
	s := r.scopes[agentID]
	if s == nil {
		s = newScope(r, agentID)
		r.scopes[agentID] = s
	}
	r.mu.Unlock()
	if err := s.refresh(ctx); err != nil {
		return nil, err
	}
	return s, nil
}

// Scopes returns the scopes that have been asked for and not revoked.
func (r *Registry) Scopes() []*Scope {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.scopes))
}

// Refresh reads every scope's grants again. Call it when they may have changed:
// it is what ends a revoked agent's connections and destroys its contexts.
func (r *Registry) Refresh(ctx context.Context) error {
	var failures []error
	for _, s := range r.Scopes() {
		if err := s.refresh(ctx); !errors.Is(err, ErrRevoked) {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}

// Close ends every scope and waits for its contexts. Close the Keeper after it.
func (r *Registry) Close() {
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	var ending sync.WaitGroup
	for _, s := range r.Scopes() {
		ending.Go(func() { s.end(browser.ErrClosed) })
	}
	ending.Wait()
	_ = os.RemoveAll(r.config.TransitDir) // or at the next start
}

func (r *Registry) drop(s *Scope) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.scopes[s.AgentID] == s {
		delete(r.scopes, s.AgentID)
	}
}

// trackerOf returns the browser's one tracker, starting it if need be.
func (r *Registry) trackerOf(b *browser.Browser) (*tracker, error) {
	r.mu.Lock()
	get := r.trackers[b]
	if get == nil {
		get = sync.OnceValues(func() (*tracker, error) { return track(b, r.config.TransitDir) })
		r.trackers[b] = get
		go func() {
			<-b.Done()
			r.mu.Lock()
			defer r.mu.Unlock()
			delete(r.trackers, b)
		}()
	}
	r.mu.Unlock()
	return get()
}
