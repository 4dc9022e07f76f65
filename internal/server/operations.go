package server

import (
	"context"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"usher/internal/outcome"
	"usher/internal/tools"
)

// replyTime is how long, once a drain's last call has ended, its answer gets to leave.
const replyTime = time.Second

// waitsOnly are the tools that lose nothing when they are cut, and so hold no drain up.
var waitsOnly = map[string]bool{"get_approval_status": true, "browser_wait_for": true, "fleet_run": true}

// operations is what an operator sees and steers. Every label comes from a
// closed set, so no name of a person, agent or site can be among them.
type operations struct {
	draining     atomic.Bool
	calls, posts underway

	requests, refusals, outcomes *prometheus.CounterVec
	durations                    *prometheus.HistogramVec
}

func (s *Server) mountOperations() {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	metrics := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return metrics.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	gauge := func(name, help string, value func() int) {
		metrics.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(value()) })
	}
	one := map[bool]int{true: 1}
	s.ops.requests = counter("usher_requests_total", "HTTP requests, by kind of caller.", "caller")
	s.ops.refusals = counter("usher_refused_requests_total", "HTTP requests refused before they reached a door.", "reason")
	s.ops.outcomes = counter("usher_tool_calls_total", "Tool calls that have ended.", "tool", "status", "reason")
	s.ops.durations = metrics.NewHistogramVec(prometheus.HistogramOpts{
		Name: "usher_tool_call_seconds", Help: "How long tool calls took.", Buckets: prometheus.ExponentialBuckets(0.001, 4, 9),
	}, []string{"tool"})
	gauge("usher_tool_calls_in_progress", "Tool calls that a drain would wait for.", s.ops.calls.count)
	gauge("usher_vault_locked", "1 while the vault waits for its passphrase.", func() int { return one[s.access.Locked()] })
	gauge("usher_draining", "1 once the server has been told to stop.", func() int { return one[s.ops.draining.Load()] })
	gauge("usher_people_served", "People who have used this process.", func() int { return len(s.openDesks()) })

	scrape := promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true})
	s.operators.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		if !s.transport.mayScrape(r) {
			s.refuse(w, "metrics", http.StatusForbidden, "metrics are for loopback and the networks in --metrics-from, and never through a proxy")
			return
		}
		scrape.ServeHTTP(w, r)
	})
	s.operators.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if s.ops.draining.Load() {
			plainText(w, http.StatusServiceUnavailable, "draining\n")
			return
		}
		plainText(w, http.StatusOK, "ok\n")
	})
	s.people.HandleFunc("GET /robots.txt", func(w http.ResponseWriter, _ *http.Request) {
		plainText(w, http.StatusOK, "User-agent: *\nDisallow: /\n")
	})
}

func plainText(w http.ResponseWriter, status int, text string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, text) // a client that has left needs no answer
}

// refuse answers a request that reaches no door, and counts it.
func (s *Server) refuse(w http.ResponseWriter, reason string, status int, why string) {
	s.ops.refusals.WithLabelValues(reason).Inc()
	tools.Refuse(w, status, why)
}

// observe follows one tool call.
func (o *operations) observe(tool string) (ended func(outcome.Outcome)) {
	start, counted := time.Now(), !waitsOnly[tool]
	if counted {
		o.calls.add(1)
	}
	return func(result outcome.Outcome) {
		o.outcomes.WithLabelValues(tool, string(result.Status), string(result.Reason)).Inc()
		o.durations.WithLabelValues(tool).Observe(time.Since(start).Seconds())
		if counted {
			o.calls.add(-1)
		}
	}
}

// relay has a drain wait for a call that another replica runs. Streams and sockets are not calls.
func (o *operations) relay(r *http.Request, forward func()) {
	if r.Method == http.MethodPost {
		o.calls.add(1)
		defer o.calls.add(-1)
	}
	forward()
}

// Drain refuses new requests and fails /healthz. It returns when the tool calls
// in progress have been answered, or ctx ends. Close the server after it.
func (s *Server) Drain(ctx context.Context) {
	s.ops.draining.Store(true)
	calls := s.ops.calls.count()
	if calls == 0 {
		return
	}
	s.log.Info("draining", "calls", calls)
	s.ops.calls.wait(ctx)
	ctx, cancel := context.WithTimeout(ctx, replyTime)
	defer cancel()
	s.ops.posts.wait(ctx)
}

// underway counts work. Unlike with a sync.WaitGroup, more may start during a wait.
type underway struct {
	mu   sync.Mutex
	n    int
	none chan struct{} // made by a wait
}

func (u *underway) add(n int) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.n += n; u.n == 0 && u.none != nil {
		close(u.none)
		u.none = nil
	}
}

func (u *underway) count() int {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.n
}

func (u *underway) wait(ctx context.Context) {
	u.mu.Lock()
	if u.none == nil {
		u.none = make(chan struct{})
	}
	none := u.none
	u.mu.Unlock()
	u.add(0)
	select {
	case <-none:
	case <-ctx.Done():
	}
}
