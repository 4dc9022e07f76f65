package browser

import (
	"context"
	"errors"
	"reflect"
	"sync"
	"time"
)

// ErrClosed means that the Keeper has been closed.
var ErrClosed = errors.New("usher is shutting down")

// Keeper starts a browser when one is wanted, starts another after a crash, and
// stops it when nobody has held it for a while.
type Keeper struct {
	idle time.Duration

	mu      sync.Mutex
	options Options
	current *kept
	running map[*kept]bool
	closed  bool
}

type kept struct {
	ready   chan struct{} // closed when browser or err is set
	browser *Browser
	err     error
	holds   int
	timer   *time.Timer
}

// NewKeeper starts nothing yet.
func NewKeeper(o Options, idle time.Duration) *Keeper {
	return &Keeper{options: o, idle: idle, running: map[*kept]bool{}}
}

// Hold returns a running browser, which stays until release is called or it crashes.
func (k *Keeper) Hold(ctx context.Context) (b *Browser, release func(), err error) {
	k.mu.Lock()
	if k.closed {
		k.mu.Unlock()
		return nil, nil, ErrClosed
	}
	if k.current == nil || k.current.dead() {
		k.current = &kept{ready: make(chan struct{})}
		k.running[k.current] = true
		go k.keep(k.current, k.options)
	}
	held := k.current
	held.holds++
	if held.timer != nil {
		held.timer.Stop()
	}
	k.mu.Unlock()

	release = sync.OnceFunc(func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		held.holds--
		k.stopIfIdle(held)
	})
	select {
	case <-held.ready:
		err = held.err
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		release()
		return nil, nil, err
	}
	return held.browser, release, nil
}

// SetAnchors changes the private authorities that browsers trust. Chromium reads
// them when it starts, so later holds get a new browser; present ones keep theirs.
func (k *Keeper) SetAnchors(anchors []Anchor) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(anchors)+len(k.options.Anchors) == 0 || reflect.DeepEqual(anchors, k.options.Anchors) {
		return
	}
	k.options.Anchors = anchors
	if old := k.current; old != nil {
		k.current = nil
		k.stopIfIdle(old)
	}
}

// Close stops every browser, held or not, and waits for them.
func (k *Keeper) Close() {
	var stopping sync.WaitGroup
	k.mu.Lock()
	k.closed = true
	for each := range k.running {
		stopping.Go(each.stop)
	}
	k.mu.Unlock()
	stopping.Wait()
}

func (k *Keeper) keep(one *kept, o Options) {
	// The launch is shared, so no one caller's context may end it.
	one.browser, one.err = Launch(context.Background(), o)
	close(one.ready)
	if one.err == nil {
		<-one.browser.Done()
		one.browser.Close()
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.running, one)
}

func (k *Keeper) stopIfIdle(one *kept) {
	if one.holds > 0 {
		return
	}
	if one.timer != nil {
		one.timer.Stop()
	}
	wait := k.idle
	if one != k.current {
		wait = 0
	}
	one.timer = time.AfterFunc(wait, func() {
		k.mu.Lock()
		unused := one.holds == 0
		if unused && k.current == one {
			k.current = nil
		}
		k.mu.Unlock()
		if unused {
			one.stop()
		}
	})
}

func (one *kept) stop() {
	<-one.ready
	if one.err == nil {
		one.browser.Close()
	}
}

func (one *kept) dead() bool {
	select {
	case <-one.ready:
	default:
		return false
	}
	if one.err != nil {
		return true
	}
	select {
	case <-one.browser.Done():
		return true
	default:
		return false
	}
}
