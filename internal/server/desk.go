package server

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"usher/internal/access"
	"usher/internal/browser"
	"usher/internal/egress"
	"usher/internal/hands"
	"usher/internal/scope"
	"usher/internal/session"
	"usher/internal/tools"
	"usher/internal/vault"
)

// desk is all that runs for one person: their browsers, and their agents' scopes,
// sessions and calls. People share none of it. It starts no process until one is needed.
type desk struct {
	person   string
	guard    *egress.Guard
	bound    atomic.Pointer[egress.Bound]
	keeper   *browser.Keeper // of the agents' browser
	scopes   *scope.Registry
	sessions *session.Manager
	tools    *tools.Table

	// life ends when the desk starts to close.
	life    context.Context
	end     context.CancelFunc
	closers []func()
	closing sync.Once
}

// desks holds the desks that are open, by person.
type desks struct {
	mu   sync.Mutex
	open map[string]*desk
}

// desk returns a person's desk, and opens it if need be. It is the only way to one.
func (s *Server) desk(person string) (*desk, error) {
	s.desks.mu.Lock()
	defer s.desks.mu.Unlock()
	if d := s.desks.open[person]; d != nil {
		return d, nil
	}
	if s.life.Err() != nil {
		return nil, browser.ErrClosed
	}
	d := &desk{person: person}
	if err := s.readBound(d); err != nil {
		return nil, err
	}
	d.life, d.end = context.WithCancel(s.life)
	s.furnish(d)
	s.desks.open[person] = d
	return d, nil
}

// furnish makes a desk's parts, each after those that it needs.
func (s *Server) furnish(d *desk) {
	d.guard = s.guard.Within(func() *egress.Bound {
		// A call that an unlock wakes can come before the watcher does.
		if d.bound.Load() == unread && !s.access.Locked() {
			bound, _ := boundOf(s.access, d.person)
			d.bound.CompareAndSwap(unread, bound)
		}
		return d.bound.Load()
	})
	agentsBrowser := s.browser
	agentsBrowser.BindCookies = true
	agentsBrowser.Flags = append(slices.Concat(s.browser.Flags, s.voiceFlags()), agentsBlinkSettings)
	d.keeper = browser.NewKeeper(agentsBrowser, browserIdle)
	d.onClose(d.keeper.Close)
	d.scopes = scope.NewRegistry(scope.Config{
		Keeper: d.keeper, Guard: d.guard, Grants: s.grants, Limits: s.limits, State: s.savedState(),
		// While the vault is locked, a person's id is whatever the database says.
		FilesDir: s.config.FilesDir, TransitDir: filepath.Join(s.transitDir(), access.HashToken(d.person)[:16]),
	})
	d.onClose(d.scopes.Close)
	d.tools = tools.NewTable(s.access.Offers, s.log)
	d.tools.Observe = s.ops.observe

	s.furnishSessions(d)
	h := hands.New(s.access, d.scopes, d.sessions.OnTheWay)
	d.tools.Add(tools.Browser(h)...)
	s.furnishAudio(d, h)
	d.tools.Add(tools.Fleet(s.fleet)...)
}

func (s *Server) transitDir() string { return filepath.Join(s.config.Home, "transit") }

// readBound sets which local addresses the person's policy can open. If they cannot be read, that is none.
func (s *Server) readBound(d *desk) error {
	bound, err := boundOf(s.access, d.person)
	d.bound.Store(bound)
	if errors.Is(err, vault.ErrLocked) {
		return nil
	}
	return err
}

// unread is the bound of a person whose record cannot be read, as while the vault is locked.
var unread = &egress.Bound{}

func boundOf(a *access.Access, person string) (*egress.Bound, error) {
	p, err := a.Person(person)
	switch {
	case err != nil:
		return unread, err
	case p.Admin:
		return nil, nil
	}
	return &egress.Bound{Person: p.Name, Local: p.Allow}, nil
}

// onClose adds a step to the desk's closing, which takes them last first.
func (d *desk) onClose(f func()) { d.closers = append(d.closers, f) }

// openDesks returns the desks that are open now.
func (s *Server) openDesks() []*desk {
	s.desks.mu.Lock()
	defer s.desks.mu.Unlock()
	return slices.Collect(maps.Values(s.desks.open))
}

// closeDesk cuts the desk's calls and connections, saves what its browser holds,
// and returns when none of its processes is left. The person's next request opens a new one.
func (s *Server) closeDesk(d *desk) {
	d.closing.Do(func() {
		d.end()
		d.tools.Close()
		for _, f := range slices.Backward(d.closers) {
			f()
		}
		s.desks.mu.Lock()
		defer s.desks.mu.Unlock()
		delete(s.desks.open, d.person)
	})
}

func (s *Server) closeDesks() {
	var closing sync.WaitGroup
	for _, d := range s.openDesks() {
		closing.Go(func() { s.closeDesk(d) })
	}
	closing.Wait()
}

// onChange returns once the change has had its effect, and the owner's command only then.
func (s *Server) onChange(c access.Change) {
	for _, d := range s.openDesks() {
		if c.Person != d.person && c.Kind != access.Unlocked {
			continue
		}
		if c.Kind == access.PersonChanged || c.Kind == access.Unlocked {
			err := s.readBound(d)
			s.guard.Recheck()
			if errors.Is(err, access.ErrUnknownPerson) {
				s.closeDesk(d)
				continue
			} else if err != nil {
				s.log.Error("a person's rights cannot be read again", "error", err)
			}
		}
		if c.Kind == access.SiteChanged {
			d.sessions.SiteChanged(c.Person, c.Name)
		}
		if c.Kind == access.AgentChanged || c.Kind == access.SiteChanged || c.Kind == access.Unlocked {
			s.trustAuthorities(d)
			s.refresh(d)
		}
		s.reconcile(d, c)
	}
}

// atDesk serves an agent's request at its person's desk. Every such request passes through here.
func (s *Server) atDesk(w http.ResponseWriter, r *http.Request, agent *access.Agent, serve deskHandler) {
	d, err := s.desk(agent.Person)
	if err != nil {
		s.log.Warn("an agent's person cannot be served", "agent", agent.Name, "error", err)
		tools.Refuse(w, http.StatusServiceUnavailable, "this agent cannot be served now; the server's log says why")
		return
	}
	serve(w, r, agent, d)
}

type deskHandler func(http.ResponseWriter, *http.Request, *access.Agent, *desk)

// withDesk serves requests that carry an agent's token as a bearer, at its person's desk.
func (s *Server) withDesk(serve deskHandler) http.Handler {
	return s.withAgent(func(w http.ResponseWriter, r *http.Request, agent *access.Agent) { s.atDesk(w, r, agent, serve) })
}
