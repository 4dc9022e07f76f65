package cleanroom

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"sync"
	"time"

	"usher/internal/browser"
	"usher/internal/egress"
	"usher/internal/site"
)

const (
	// spareLife is how long an unused context, and so the browser, is kept ready.
	spareLife = 5 * time.Minute
	// browserIdle only bridges the gap between one context and the next.
	browserIdle = 30 * time.Second
)

// Room is the clean room's browser, with a context made ready for the next run.
type Room struct {
	guard   *egress.Guard
	options browser.Options
	popups  popups
	chores  sync.WaitGroup

	mu sync.Mutex
	// keepers has one browser for each private authority, since Chromium takes
	// those only when it starts, and one under "" for every other site.
	keepers map[string]*browser.Keeper
	spare   chan *cell // yields nil if it could not be made
	expiry  *time.Timer
	closed  bool
}

// New starts nothing until it is needed.
func New(guard *egress.Guard, options browser.Options) *Room {
	options.Lean = true
	return &Room{guard: guard, options: options, keepers: map[string]*browser.Keeper{}}
}

// Warm starts the browser and readies a context, so that the next run need not. It contacts no site.
func (room *Room) Warm() { room.warm(0) }

// handOverTime keeps the closing of one context and the making of the next from slowing the hand-over that follows a run.
const handOverTime = 20 * time.Millisecond

func (room *Room) warm(delay time.Duration) {
	room.mu.Lock()
	defer room.mu.Unlock()
	if room.spare != nil || room.closed {
		return
	}
	spare, keeper := make(chan *cell, 1), room.keeper(nil)
	room.spare = spare
	room.expiry = time.AfterFunc(spareLife, func() {
		if c := room.takeSpare(context.Background()); c != nil {
			c.close()
		}
	})
	room.chores.Go(func() {
		time.Sleep(delay)
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		c, _ := newCell(ctx, keeper, room.guard, &room.popups) // the run that wants it tries again, and reports why
		spare <- c
	})
}

// Close ends every run and stops the browser.
func (room *Room) Close() {
	room.mu.Lock()
	room.closed = true
	keepers := room.keepers
	room.mu.Unlock()
	for _, keeper := range keepers {
		keeper.Close()
	}
	if c := room.takeSpare(context.Background()); c != nil {
		c.close()
	}
	room.chores.Wait()
}

func (room *Room) takeSpare(ctx context.Context) *cell {
	room.mu.Lock()
	spare := room.spare
	if spare != nil {
		room.spare = nil
		room.expiry.Stop()
	}
	room.mu.Unlock()
	if spare == nil {
		return nil
	}
	select {
	case c := <-spare:
		return c
	case <-ctx.Done():
		go func() {
			if c := <-spare; c != nil {
				c.close()
			}
		}()
		return nil
	}
}

// keeper returns the browser that trusts anchors. The caller holds room.mu.
func (room *Room) keeper(anchors []browser.Anchor) *browser.Keeper {
	key := ""
	if len(anchors) > 0 {
		key = fmt.Sprint(anchors)
	}
	if room.keepers[key] == nil {
		options := room.options
		options.Anchors = anchors
		room.keepers[key] = browser.NewKeeper(options, browserIdle)
	}
	return room.keepers[key]
}

// open returns a context that nothing has used, with the network that the sites allow.
func (room *Room) open(ctx context.Context, sites ...*site.Site) (*cell, error) {
	anchors := Anchors(sites...)
	var c *cell
	if len(anchors) == 0 {
		c = room.takeSpare(ctx)
	}
	if c != nil && (c.main.Closed() || c.failure() != nil) { // it crashed, or was not fully set up
		c.close()
		c = nil
	}
	if c == nil {
		room.mu.Lock()
		if room.closed {
			room.mu.Unlock()
			return nil, browser.ErrClosed
		}
		keeper := room.keeper(anchors)
		room.mu.Unlock()
		var err error
		if c, err = newCell(ctx, keeper, room.guard, &room.popups); err != nil {
			return nil, err
		}
	}
	rules := Rules(sites...)
	c.rules.Store(&rules)
	return c, nil
}

// discard cuts a context's network at once and destroys it behind the caller's back.
func (room *Room) discard(c *cell) {
	_ = c.proxy.Close()
	room.mu.Lock()
	defer room.mu.Unlock()
	if room.closed {
		c.release()
		return
	}
	room.chores.Go(func() {
		time.Sleep(handOverTime)
		c.close()
	})
}

// Rules are the network that usher's own visits to the sites get.
func Rules(sites ...*site.Site) egress.Rules {
	var rules egress.Rules
	for _, s := range sites {
		rules.Local = rules.Local.With(s.AllHosts()...)
		for _, host := range s.AllHosts() {
			if s.AllowHTTP && host.Scheme != "https" {
				host.Scheme = "http"
				rules.PrivateOnly = rules.PrivateOnly.With(host)
			}
		}
	}
	return rules
}

// Anchors are the sites' private authorities, each bound to its site's domains.
func Anchors(sites ...*site.Site) []browser.Anchor {
	var anchors []browser.Anchor
	for _, s := range sites {
		if s.TLS.CA == "" {
			continue
		}
		anchor := browser.Anchor{PEM: s.TLS.CA}
		for _, host := range s.AllHosts() {
			anchor.Hosts = append(anchor.Hosts, site.Registrable(host.Name))
		}
		anchors = append(anchors, anchor)
	}
	return anchors
}

// TLS is what a plain request to the site verifies with: nil, or the system's authorities and the site's own.
func TLS(s *site.Site) *tls.Config {
	if s.TLS.CA == "" {
		return nil
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	roots.AppendCertsFromPEM([]byte(s.TLS.CA))
	return &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
}
