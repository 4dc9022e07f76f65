package scope

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"usher/internal/egress"
)

// Scope is everything that one agent owns.
type Scope struct {
	AgentID string
	// Egress is the agent's share of the network, for usher's requests on its behalf too.
	Egress *egress.Client
	Files  *Folder

	registry *Registry
	life     context.Context
	cancel   context.CancelCauseFunc

	refreshing sync.Mutex // keeps an older reading of the grants from replacing a newer
	policy     atomic.Pointer[policy]

	// changing is held while a context opens or the scope lets its browser go.
	changing sync.Mutex
	lease    *lease

	opening chan struct{} // holds one for each tab that Chromium has been asked for

	staging sync.Mutex // held while uploads are copied or removed. It comes before mu.
	uploads []*upload  // oldest first

	// telling is held while watchers are told, so that all see one order. It comes before mu.
	telling  sync.Mutex
	watchers []*func(Event)

	mu       sync.Mutex // also guards the scope's contexts and targets
	contexts []*Context
	pins     int
	idle     *time.Timer
	lastUsed time.Time
}

type policy struct {
	grants Grants
	rules  egress.Rules
}

// lease is a scope's hold on one browser, in which all its contexts live.
type lease struct {
	*tracker
	release func()
	ended   chan struct{}
	trusted []string // the granted authorities when it began
}

func newScope(r *Registry, agentID string) *Scope {
	s := &Scope{AgentID: agentID, registry: r, opening: make(chan struct{}, tabsAtOnce), Files: &Folder{Dir: r.config.FilesDir(agentID), limits: r.config.Limits}}
	s.life, s.cancel = context.WithCancelCause(context.Background())
	s.policy.Store(&policy{})
	s.Egress = r.config.Guard.Client(func() egress.Rules { return s.policy.Load().rules })
	return s
}

// Grants are the agent's, as last read. They must not be changed.
func (s *Scope) Grants() Grants { return s.policy.Load().grants }

// Life ends when the agent is revoked or usher stops; context.Cause says which.
func (s *Scope) Life() context.Context { return s.life }

func (s *Scope) refresh(ctx context.Context) error {
	s.refreshing.Lock()
	defer s.refreshing.Unlock()
	grants, err := s.registry.config.Grants(ctx, s.AgentID)
	if errors.Is(err, ErrRevoked) {
		s.cancel(ErrRevoked)
		s.policy.Store(&policy{grants: Grants{Name: s.Grants().Name}})
		s.end(ErrRevoked)
	}
	if err != nil {
		return err
	}
	if !grants.same(s.Grants()) {
		s.policy.Store(&policy{grants, grants.rules()})
		s.registry.config.Guard.Recheck()
	}
	if wanted := grants.authorities(); len(wanted) > 0 {
		s.moveToTrust(ctx, wanted)
	}
	return context.Cause(s.life)
}

// moveToTrust leaves a browser that does not trust a newly granted site's
// certificate authority, since Chromium reads them only when it starts.
func (s *Scope) moveToTrust(ctx context.Context, wanted []string) {
	s.changing.Lock()
	defer s.changing.Unlock()
	if s.lease == nil || !slices.ContainsFunc(wanted, func(ca string) bool { return !slices.Contains(s.lease.trusted, ca) }) {
		return
	}
	if newest, release, err := s.registry.config.Keeper.Hold(ctx); err == nil {
		defer release()
		if newest != s.lease.browser {
			s.letGo(ErrMoved)
		}
	}
}

func (s *Scope) end(why error) {
	s.cancel(why)
	s.changing.Lock()
	defer s.changing.Unlock()
	s.letGo(why)
	s.registry.drop(s)
}

// Default returns the context that outlives the agent's connections, opening it
// if there is none. Ask each time: after a crash or a long rest it is a new one.
func (s *Scope) Default(ctx context.Context) (*Context, error) { return s.open(ctx, true) }

// NewContext opens a further, empty context.
func (s *Scope) NewContext(ctx context.Context) (*Context, error) { return s.open(ctx, false) }

// Contexts returns the open contexts, oldest first.
func (s *Scope) Contexts() []*Context {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.contexts)
}

func (s *Scope) open(ctx context.Context, isDefault bool) (*Context, error) {
	s.changing.Lock()
	defer s.changing.Unlock()
	defer s.Pin()()
	if err := s.holdBrowser(ctx); err != nil {
		return nil, err
	}
	others := 0
	for _, c := range s.Contexts() {
		if isDefault && c.IsDefault {
			return c, nil
		}
		if !c.IsDefault {
			others++
		}
	}
	if limit := s.registry.config.Limits.Contexts; !isDefault && others >= limit {
		return nil, fmt.Errorf("an agent may have %d browser contexts: close one first", limit)
	}
	return openContext(ctx, s, isDefault)
}

func (s *Scope) holdBrowser(ctx context.Context) error {
	if err := context.Cause(s.life); err != nil {
		return err
	}
	if s.lease != nil {
		select {
		case <-s.lease.browser.Done():
			s.letGo(ErrCrashed)
		default:
			return nil
		}
	}
	b, release, err := s.registry.config.Keeper.Hold(ctx)
	if err != nil {
		return err
	}
	t, err := s.registry.trackerOf(b)
	if err != nil {
		release()
		return err
	}
	s.lease = &lease{t, release, make(chan struct{}), s.Grants().authorities()}
	go s.outliveCrash(s.lease)
	return nil
}

func (s *Scope) outliveCrash(held *lease) {
	select {
	case <-held.ended:
	case <-held.browser.Done():
		s.changing.Lock()
		defer s.changing.Unlock()
		if s.lease == held {
			s.letGo(ErrCrashed)
		}
	}
}

// letGo closes every context and releases the browser. The caller holds changing.
func (s *Scope) letGo(why error) {
	var closing sync.WaitGroup
	for _, c := range s.Contexts() {
		closing.Go(func() { c.close(why) })
	}
	closing.Wait()
	if s.lease != nil {
		close(s.lease.ended)
		s.lease.release()
		s.lease = nil
	}
}

// Pin keeps the scope's contexts open, even with no tab, until unpin is called.
func (s *Scope) Pin() (unpin func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pins++
	return sync.OnceFunc(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.pins--
		s.used()
	})
}

// used starts the idle time afresh. The caller holds mu.
func (s *Scope) used() {
	s.lastUsed = time.Now()
	if s.idle == nil {
		s.idle = time.AfterFunc(s.registry.config.Limits.Idle, s.restIfIdle)
	} else {
		s.idle.Reset(s.registry.config.Limits.Idle)
	}
}

func (s *Scope) restIfIdle() {
	s.changing.Lock()
	defer s.changing.Unlock()
	s.mu.Lock()
	idle := s.pins == 0 && s.countTabs() == 0 && time.Since(s.lastUsed) >= s.registry.config.Limits.Idle
	s.mu.Unlock()
	if idle {
		s.letGo(ErrClosed)
	}
}

// countTabs includes those not yet announced. The caller holds mu.
func (s *Scope) countTabs() (n int) {
	for _, c := range s.contexts {
		for _, t := range c.targets {
			if t.IsTab() && !t.private {
				n++
			}
		}
	}
	return n
}
