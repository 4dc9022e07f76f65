// Package audio lets an agent hear one of its tabs and speak into that tab's
// microphone, as 16-bit mono PCM over HTTP.
//
// [Calls.Start] a call on a tab, and serve [Calls.Mount]'s routes. Sound is taken
// and given by script in the tab's own documents, so no sound device, daemon or
// browser permission is involved, and nothing can cross between tabs. The package
// neither recognises nor synthesises speech, and checks no agent's token.
package audio

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"log/slog"
	"strings"
	"sync"

	"usher/internal/scope"
)

// BrowserFlag lets pages, and usher's script in them, make sound before any click.
const BrowserFlag = "--autoplay-policy=no-user-gesture-required"

// Reason is why a call ended.
type Reason string

// The reasons.
const (
	Stopped        Reason = "stopped"
	TabClosed      Reason = "tab_closed"
	BrowserExit    Reason = "browser_exit"
	Idle           Reason = "idle"
	MaxDuration    Reason = "max_duration"
	PageLeft       Reason = "page_left"
	CaptureFailed  Reason = "capture_failed"
	PlaybackFailed Reason = "playback_failed"
)

func (r Reason) Error() string { return string(r) }

// ErrBusy means that the agent has a call on another tab, or at another rate.
var ErrBusy = errors.New("a call is running")

// Calls holds each agent's one call.
type Calls struct {
	life context.Context
	log  *slog.Logger

	mu      sync.Mutex
	byAgent map[string]*Call
	// byDigest is keyed by a hash, so the time of a look-up says nothing of a capability.
	byDigest map[[sha256.Size]byte]*Call
}

// New starts nothing. Every call ends with life.
func New(life context.Context, log *slog.Logger) *Calls {
	return &Calls{life: life, log: log, byAgent: map[string]*Call{}, byDigest: map[[sha256.Size]byte]*Call{}}
}

// Start returns a call on a tab, which is the running one if that has the same
// tab and rate. With ErrBusy it returns the call that is in the way. If the call
// ends as it starts, the error is its Reason.
func (cs *Calls) Start(ctx context.Context, person string, target *scope.Target, rate int) (*Call, error) {
	owner := target.Context.Scope
	c, fresh := cs.add(person, owner.AgentID, target.ID, rate)
	if !fresh {
		if c.Tab != target.ID || c.Rate != rate {
			return c, ErrBusy
		}
		return c, nil
	}
	t, err := attach(ctx, target, c)
	if err != nil {
		c.end(CaptureFailed)
		close(c.released)
		return nil, errors.Join(CaptureFailed, err)
	}
	log := cs.log.With("agent", owner.Grants().Name)
	log.Info("a voice call has started")
	go func() {
		c.run(t.speak)
		t.release()
		close(c.released)
		log.Info("a voice call has ended", "reason", c.reason())
	}()
	return c, context.Cause(c.life)
}

// add returns the agent's running call, or else a fresh one.
func (cs *Calls) add(person, agentID, tab string, rate int) (c *Call, fresh bool) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if c = running(cs.byAgent[agentID]); c != nil {
		return c, false
	}
	capability := rand.Text() + "." + hex.EncodeToString([]byte(person))
	digest := sha256.Sum256([]byte(capability))
	c = newCall(cs.life, Routes+capability, tab, rate)
	cs.byAgent[agentID], cs.byDigest[digest] = c, c
	context.AfterFunc(c.life, func() {
		cs.mu.Lock()
		defer cs.mu.Unlock()
		delete(cs.byDigest, digest)
		if cs.byAgent[agentID] == c {
			delete(cs.byAgent, agentID)
		}
	})
	return c, true
}

// PersonOf returns whose call a path claims to be, so that a replica can pass
// the request to the one that holds the call. It proves nothing.
func PersonOf(path string) (person string, isCall bool) {
	rest, isCall := strings.CutPrefix(path, Routes)
	capability, _, _ := strings.Cut(rest, "/")
	_, encoded, _ := strings.Cut(capability, ".")
	decoded, _ := hex.DecodeString(encoded) // a damaged one names nobody
	return string(decoded), isCall
}

// Of returns an agent's call, or nil.
func (cs *Calls) Of(agentID string) *Call {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return running(cs.byAgent[agentID])
}

func (cs *Calls) find(capability string) *Call {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return running(cs.byDigest[sha256.Sum256([]byte(capability))])
}

func running(c *Call) *Call {
	if c == nil || c.life.Err() != nil {
		return nil
	}
	return c
}
