package server

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"usher/internal/access"
	"usher/internal/audio"
	"usher/internal/bus"
	"usher/internal/cluster"
	"usher/internal/fleet"
	"usher/internal/portal"
	"usher/internal/tools"
)

// joinCluster makes the server a replica, if its database is shared.
func (s *Server) joinCluster(o Options, listener net.Listener) error {
	if !s.access.Vault.DB.Shared() {
		return nil
	}
	key, err := s.access.Vault.Key()
	if err != nil {
		return err
	}
	port := listener.Addr().(*net.TCPAddr).Port
	host, _, _ := net.SplitHostPort(s.config.Listen)
	samePort := *s.config
	samePort.Listen = net.JoinHostPort(host, strconv.Itoa(port))
	s.again, s.again.Config = o, &samePort

	s.member, err = cluster.Join(s.life, cluster.Config{
		DB: s.access.Vault.DB, Key: key, Peer: s.config.Peer, Port: port, Ports: s.guard,
		CatchUp: s.access.CatchUp, Lapsed: s.end, Log: s.log,
	})
	if err == nil {
		s.onClose(s.member.Leave)
	}
	return err
}

// Rejoin is for a replica whose Wait has returned store.ErrLapsed. It closes the
// server, with every browser and connection, and starts another on the same port
// as soon as the database allows. If ctx ends first, it returns the closed one.
func (s *Server) Rejoin(ctx context.Context) *Server {
	s.log.Warn("this replica has lost its lease; it drops its browsers and joins again")
	s.Close()
	for ctx.Err() == nil {
		next, err := Start(s.again)
		if err == nil {
			return next
		}
		s.log.Error("cannot join the cluster again", "error", err)
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
	return s
}

// serveCluster serves agents, people and any other replicas.
func (s *Server) serveCluster(listener net.Listener) {
	if s.member == nil {
		s.serve(listener, s.route)
		return
	}
	s.serve(s.member.Listener, func(w http.ResponseWriter, r *http.Request) {
		r = r.WithContext(r.Context())
		if err := s.member.Receive(r); err != nil {
			refuseForward(w, err)
			return
		}
		s.route(w, r)
	})
	s.serve(listener, func(w http.ResponseWriter, r *http.Request) {
		person, err := s.whose(r)
		here := err == nil
		if person != "" {
			s.ops.relay(r, func() { here, err = s.member.Forward(w, r, person) })
		}
		if err != nil {
			refuseForward(w, err)
		} else if here {
			s.route(w, r)
		}
	})
}

func refuseForward(w http.ResponseWriter, err error) {
	mark(w)
	if errors.Is(err, cluster.ErrUnanswered) {
		tools.Refuse(w, http.StatusGatewayTimeout, err.Error())
		return
	}
	w.Header().Set("Retry-After", "1")
	tools.Refuse(w, http.StatusServiceUnavailable, cluster.ErrNotSent.Error())
}

// whose returns the person at whose home a request is served, or "" if any replica
// will do. It grants nothing: the door checks the request again there.
func (s *Server) whose(r *http.Request) (string, error) {
	if person, ok := audio.PersonOf(r.URL.Path); ok {
		return s.hostOfCall(person)
	}
	first, rest, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	var token string
	switch first {
	case "healthz", "metrics", "robots.txt":
		return "", nil
	case "cdp":
		token, _, _ = strings.Cut(rest, "/")
	case "mcp", "v1", "api", "socket":
		token = bus.Token(r)
	default: // the portal, where a visit by passphrase is the first person's
		if p, err := s.access.AuthenticatePerson(portal.Token(r)); err == nil {
			return p.ID, nil
		}
		return s.access.Vault.Person(), nil
	}
	agent, err := s.access.Authenticate(token)
	if err == nil {
		return agent.Person, nil
	}
	if !errors.Is(err, access.ErrUnknownAgent) {
		return "", err
	}
	node, err := s.fleet.Authenticate(token)
	if _, unknown := errors.AsType[*fleet.Refusal](err); unknown {
		return "", nil
	}
	return node.Person, err
}
