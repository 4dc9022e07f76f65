package egress

import (
	"context"
	"net/url"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
)

const (
	// mostConnections is each client's budget of open connections.
	mostConnections = 1024
	// failuresKept is how many destinations Why can answer for.
	failuresKept = 256
	// The owner hears of one destination this often at most.
	reportEvery = time.Minute
)

// Client is one agent's, or one clean-room run's, share of the network: its
// rules and its budgets. It needs no closing.
type Client struct {
	guard       *Guard
	rules       func() Rules
	connections *semaphore.Weighted
	lookupSlots *semaphore.Weighted
	lookupRate  *rate.Limiter
	reportRate  *rate.Limiter

	mu       sync.Mutex
	lookups  map[string]*lookup
	failures []failure // oldest first, one for each destination
}

type failure struct {
	err          *Error
	at, reported time.Time
}

// Client returns a client with budgets of its own. It calls rules for every dial
// and every write, from many goroutines, so rules must answer from memory.
func (g *Guard) Client(rules func() Rules) *Client {
	return &Client{
		guard:       g,
		rules:       g.bounded(rules),
		connections: semaphore.NewWeighted(mostConnections),
		lookupSlots: semaphore.NewWeighted(lookupsAtOnce),
		lookupRate:  rate.NewLimiter(lookupsPerSecond, lookupBurst),
		reportRate:  rate.NewLimiter(1, 30),
		lookups:     map[string]*lookup{},
	}
}

// Check says whether u could be dialled now, without dialling it. Its error is an
// [*Error]. It exists to explain early: every connection is judged again.
func (c *Client) Check(ctx context.Context, u *url.URL) error {
	t, err := targetOf(u)
	if err == nil {
		_, err = c.route(ctx, t)
	}
	if err != nil {
		return c.note(err)
	}
	return nil
}

// Why returns the refusal or failure that ended the last attempt on the URL's
// host and port, or nil if it connected. A browser reports these only as
// ERR_TUNNEL_CONNECTION_FAILED or ERR_EMPTY_RESPONSE. No site can affect the
// answer, except by being down.
func (c *Client) Why(rawURL string) *Error {
	u, err := url.Parse(rawURL)
	if err != nil {
		return nil
	}
	t, bad := targetOf(u)
	c.mu.Lock()
	defer c.mu.Unlock()
	addr := t.String()
	if bad != nil {
		addr = bad.Addr
	}
	if i := c.failureAt(addr); i >= 0 {
		return c.failures[i].err
	}
	return nil
}

// WhySince returns the latest refusal or failure after start, or nil. It explains
// a navigation that failed at a redirect whose address the caller never saw.
func (c *Client) WhySince(start time.Time) *Error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if last := len(c.failures) - 1; last >= 0 && !c.failures[last].at.Before(start) {
		return c.failures[last].err
	}
	return nil
}

func (c *Client) failureAt(addr string) int {
	return slices.IndexFunc(c.failures, func(f failure) bool { return f.err.Addr == addr })
}

// forget drops what is known of a destination, and says when the owner last heard of it.
func (c *Client) forget(addr string) (reported time.Time) {
	if i := c.failureAt(addr); i >= 0 {
		reported = c.failures[i].reported
		c.failures = slices.Delete(c.failures, i, i+1)
	}
	return reported
}

// note keeps err for Why, and tells the owner if they can act on it.
func (c *Client) note(err *Error) *Error {
	c.mu.Lock()
	f := failure{err: err, at: time.Now(), reported: c.forget(err.Addr)}
	report := (err.Refused() || err.Reason == UpstreamFailed) && f.at.Sub(f.reported) > reportEvery && c.reportRate.Allow()
	if report {
		f.reported = f.at
	}
	c.failures = append(c.failures[max(0, len(c.failures)+1-failuresKept):], f)
	c.mu.Unlock()
	if report {
		c.report(err)
	}
	return err
}

func (c *Client) report(err *Error) {
	if !err.Refused() {
		c.guard.config.Log.Warn("the upstream proxy failed; check HTTPS_PROXY and NO_PROXY", "to", err.Addr, "error", err.cause)
		return
	}
	details := []any{"to", err.Addr, "reason", string(err.Reason)}
	if agent := c.rules().Agent; agent != "" {
		details = append(details, "agent", agent)
	}
	if err.Fix != "" {
		details = append(details, "allow", err.Fix)
	}
	c.guard.config.Log.Warn("blocked a connection: "+explanations[err.Reason], details...)
}
