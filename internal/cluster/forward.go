package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"usher/internal/store"
)

// A hop says how the client reached the first replica, so that the home judges the request as that one would.
const (
	clientHeader = "Usher-Client"
	tlsHeader    = "Usher-Client-Tls"
)

// patience is how long a request waits for a home that it can reach. It outlasts a dead one's lease.
const patience = 3 * leaseTime

// Why a request was not answered by its person's home. The texts are for the client.
var (
	// ErrNotSent is safe to try again.
	ErrNotSent = errors.New("no replica could take this request, and it was not run; send it again")
	// ErrUnanswered may have had its effect.
	ErrUnanswered = errors.New("the replica that took this request stopped before it answered; it may have run, and will not be run again")
)

// Forward passes a request to its person's home and relays the answer, however
// long that takes. If the home is here, it does nothing and says so. With an
// error, nothing has been written to w.
func (m *Member) Forward(w http.ResponseWriter, r *http.Request, person string) (here bool, err error) {
	for deadline := time.Now().Add(patience); m.holds() && r.Context().Err() == nil; {
		if _, here := m.here.Load(person); here {
			return true, nil
		}
		home, err := m.config.DB.Home(r.Context(), person)
		if err == nil && home.ID == m.self.ID {
			m.here.Store(person, nil)
			continue
		}
		if err == nil {
			var sent bool
			if sent, err = m.send(w, r, home); err == nil {
				return false, nil
			} else if sent {
				return false, ErrUnanswered
			}
		}
		if time.Now().After(deadline) || !m.rest(100*time.Millisecond, nil) {
			m.config.Log.Warn("a person's replica cannot be reached", "peer", home.Address, "error", err)
			break
		}
	}
	return false, ErrNotSent
}

// send reports whether any of the request may have left.
func (m *Member) send(w http.ResponseWriter, r *http.Request, home store.Replica) (sent bool, err error) {
	to := m.peer(home)
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(to.life, cancel)()
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	if r.ContentLength != 0 { // an answer may begin before the body has ended
		_ = http.NewResponseController(w).EnableFullDuplex()
	}
	out := r.WithContext(ctx)
	out.Body = io.NopCloser(r.Body) // it is still whole if no connection is made
	(&httputil.ReverseProxy{
		Rewrite:      func(p *httputil.ProxyRequest) { rewrite(p, to.Address) },
		Transport:    to.transport,
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, failure error) { err = failure },
		ErrorLog:     slog.NewLogLogger(m.config.Log.Handler(), slog.LevelDebug),
	}).ServeHTTP(w, out)
	return connected.Load(), err
}

func rewrite(p *httputil.ProxyRequest, address string) {
	in, out := p.In, p.Out
	out.URL.Scheme, out.URL.Host, out.URL.RawQuery = "https", address, in.URL.RawQuery
	for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		out.Header[name] = in.Header[name]
	}
	out.Header.Set(clientHeader, in.RemoteAddr)
	out.Header.Set(tlsHeader, strconv.FormatBool(in.TLS != nil))
	// The transport sends a GET again if its connection breaks, unless it has a body. And a GET can open a tab.
	if out.Body == nil {
		out.Body = io.NopCloser(strings.NewReader(""))
	}
}

// Receive makes a request from [Member.Listener] what it was at the first replica.
func (m *Member) Receive(r *http.Request) error {
	if !m.holds() {
		return ErrNotSent
	}
	r.RemoteAddr, r.TLS = r.Header.Get(clientHeader), nil
	if r.Header.Get(tlsHeader) == "true" {
		r.TLS = &tls.ConnectionState{HandshakeComplete: true}
	}
	return nil
}
