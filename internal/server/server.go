// Package server is the one place where usher's parts are put together.
//
// [Start] a server on an access.Access, on disk or in memory, and Close it. A door
// is added by a mount method in a file of its own, which [Server.assemble] calls.
// What runs for one person is on their desk.
// The package holds no policy, and prints nothing.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"usher/internal/access"
	"usher/internal/audio"
	"usher/internal/browser"
	"usher/internal/cluster"
	"usher/internal/config"
	"usher/internal/control"
	"usher/internal/egress"
	"usher/internal/fleet"
	"usher/internal/scope"
)

const (
	// browserIdle is how long the agents' browser runs on once no agent holds it.
	browserIdle = time.Minute
	// drainLimit is how long requests get to finish, once told to stop.
	drainLimit = 5 * time.Second
	// On Linux a middle click would paste what any context last selected. And a
	// headless browser says that it has no mouse, so pages leave out their hover menus.
	agentsBlinkSettings = "--blink-settings=middleClickPasteAllowed=false," +
		"primaryHoverType=2,availableHoverTypes=2,primaryPointerType=4,availablePointerTypes=4"
)

// Options say what to serve. Only Config and Access are needed.
type Options struct {
	Config *config.Config
	// Access may be locked. It stays the caller's, to close after the server.
	Access *access.Access
	Log    *slog.Logger
	// Egress is completed from Config and the environment.
	Egress egress.Config
	// BrowserFlags are added to those of every Chromium.
	BrowserFlags []string
	Limits       scope.Limits
}

// Server is a running usher.
type Server struct {
	// URL is where it listens, such as http://127.0.0.1:7717.
	URL string

	config  *config.Config
	access  *access.Access
	log     *slog.Logger
	guard   *egress.Guard
	browser browser.Options
	limits  scope.Limits
	fleet   *fleet.Fleet
	calls   *audio.Calls
	desks   desks
	member  *cluster.Member // nil unless it is a replica
	again   Options         // with which a replica starts again

	// Each kind of caller has its own routes, so that no check can be left off one.
	agents, nodes, people, operators *http.ServeMux
	names                            []string // that a Host header may hold, besides loopback
	transport                        *transport
	ops                              operations

	// life ends when the server starts to close. Every request's context derives from it.
	life    context.Context
	end     context.CancelCauseFunc
	closers []func()
	closing sync.Once
}

// Start returns once the server takes requests.
func Start(o Options) (_ *Server, err error) {
	s := &Server{
		config: o.Config, access: o.Access, log: cmp.Or(o.Log, slog.New(slog.DiscardHandler)),
		browser: browser.Options{Headed: o.Config.Headed, Flags: o.BrowserFlags},
		limits:  o.Limits, desks: desks{open: map[string]*desk{}},
		agents: http.NewServeMux(), nodes: http.NewServeMux(), people: http.NewServeMux(), operators: http.NewServeMux(),
	}
	s.life, s.end = context.WithCancelCause(context.Background())
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	if s.guard, err = newGuard(o.Config, o.Egress, s.log); err != nil {
		return nil, err
	}
	listener, err := s.listen()
	if err != nil {
		return nil, err
	}
	if err := s.joinCluster(o, listener); err != nil {
		return nil, err
	}
	if err := s.assemble(); err != nil {
		return nil, err
	}
	socket, err := control.Listen(s.config.Home, s.URL, s.access)
	if err != nil {
		return nil, err
	}
	s.onClose(func() { _ = socket.Close() })
	s.serveCluster(listener)
	return s, nil
}

// assemble makes the parts that people share, and the doors. [Server.furnish] makes each person's own.
func (s *Server) assemble() error {
	_ = os.RemoveAll(s.transitDir()) // left by an usher that was killed
	s.mountFleet()
	s.onClose(s.closeDesks)
	s.mountTools()
	s.mountGate()
	s.mountAudio()
	s.mountHosted()
	s.mountOperations()

	s.onClose(s.access.Watch(s.onChange))
	return s.mountPortal()
}

// listen takes the home and the port.
func (s *Server) listen() (net.Listener, error) {
	if err := os.MkdirAll(s.config.Home, 0o700); err != nil {
		return nil, err
	}
	release, err := lockHome(s.config.Home)
	if err != nil {
		return nil, err
	}
	s.onClose(release)
	if s.names, err = publicNames(s.config); err != nil {
		return nil, err
	}
	if s.transport, err = newTransport(s.config, s.log); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", s.config.Listen)
	if err != nil {
		return nil, listenError(s.config.Listen, err)
	}
	s.onClose(func() { _ = listener.Close() })
	s.guard.Reserve(listener.Addr().(*net.TCPAddr).Port)
	served, scheme := s.transport.secure(listener)
	s.URL = scheme + "://" + listener.Addr().String()
	if bound := listener.Addr().(*net.TCPAddr); bound.IP.IsUnspecified() {
		s.URL = fmt.Sprint(scheme, "://127.0.0.1:", bound.Port)
	}
	return served, nil
}

func (s *Server) serve(listener net.Listener, handler http.HandlerFunc) {
	web := &http.Server{
		Handler:           cutStalled(handler, stallLimit),
		BaseContext:       func(net.Listener) context.Context { return s.life },
		ReadHeaderTimeout: 30 * time.Second,
		IdleTimeout:       5 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	go func() { s.end(web.Serve(listener)) }()
	s.onClose(func() {
		ctx, cancel := context.WithTimeout(context.Background(), drainLimit)
		defer cancel()
		if web.Shutdown(ctx) != nil {
			_ = web.Close()
		}
	})
}

// onClose adds a step to Close, which takes them last first.
func (s *Server) onClose(f func()) { s.closers = append(s.closers, f) }

// Wait returns when ctx ends or the server is closed, or with the reason that it can take no more connections.
func (s *Server) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
	case <-s.life.Done():
		if err := context.Cause(s.life); !errors.Is(err, browser.ErrClosed) {
			return err
		}
	}
	return nil
}

// Close cancels the calls in progress, saves what agents' browsers hold, and
// returns when no process of the server's is left.
func (s *Server) Close() {
	s.closing.Do(func() {
		s.end(browser.ErrClosed)
		for _, d := range s.openDesks() {
			d.tools.Close()
		}
		for _, f := range slices.Backward(s.closers) {
			f()
		}
	})
}
