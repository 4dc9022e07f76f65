package audio

import (
	"context"
	"errors"
	"sync"
	"time"
)

const (
	sampleSize = 2 // bytes

	tick          = 20 * time.Millisecond
	frameLength   = 40 * time.Millisecond
	mostCatchUp   = 100 * time.Millisecond
	playbackEvery = 200 * time.Millisecond
	mostQueued    = 120 * time.Second

	firstIdle   = 600 * time.Second
	laterIdle   = 60 * time.Second
	longestCall = 180 * time.Minute

	// mostUnread is how many events may wait for a reader before frames are dropped.
	mostUnread = 50
)

// Call is one tab's sound, in both directions.
type Call struct {
	// Path is where the call's routes are. It holds the capability, so never log it.
	Path string
	Tab  string
	Rate int

	began    time.Time
	life     context.Context
	end      context.CancelCauseFunc
	released chan struct{} // closed once the tab is as it was
	mixer    *mixer
	// shrunk wakes the uplink when the queue has got shorter.
	shrunk chan struct{}

	mu       sync.Mutex
	reader   chan event // nil while nobody listens
	uplink   bool
	idleAt   time.Time
	seq      int64
	queue    []byte
	played   int // bytes
	reported time.Time
}

// event is a server-sent event.
type event struct {
	name string
	data any
}

type frame struct {
	Seq int64  `json:"seq"`
	PCM []byte `json:"pcm"`
}

type playback struct {
	Played   int64 `json:"played_ms"`
	Buffered int64 `json:"buffered_ms"`
}

func newCall(life context.Context, path, tab string, rate int) *Call {
	c := &Call{
		Path: path, Tab: tab, Rate: rate, began: time.Now(), idleAt: time.Now().Add(firstIdle),
		released: make(chan struct{}), shrunk: make(chan struct{}, 1),
	}
	c.mixer = newMixer(c.size(frameLength))
	c.life, c.end = context.WithCancelCause(life)
	return c
}

// size is how many bytes last for d.
func (c *Call) size(d time.Duration) int { return int(d.Milliseconds()) * (c.Rate / 1000) * sampleSize }

// millis is how long size bytes last.
func (c *Call) millis(size int) int64 { return int64(size / c.size(time.Millisecond)) }

func (c *Call) reason() Reason {
	if reason, ok := errors.AsType[Reason](context.Cause(c.life)); ok {
		return reason
	}
	return BrowserExit // usher is stopping
}

// Stop ends the call. It returns how much the agent has said and how long the call lasted, in milliseconds.
func (c *Call) Stop() (played, duration int64) {
	c.end(Stopped)
	duration = time.Since(c.began).Milliseconds()
	<-c.released
	return c.progress().Played, duration
}

// run is the call's clock. It returns when the call has ended.
func (c *Call) run(speak func(pcm []byte)) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for spoken, heard := time.Now(), time.Now(); ; {
		select {
		case <-c.life.Done():
			return
		case <-ticker.C:
		}
		due := time.Since(spoken).Truncate(time.Millisecond)
		spoken = spoken.Add(due)
		if pcm := c.take(min(due, tick+mostCatchUp)); len(pcm) > 0 {
			speak(pcm)
		}
		if time.Since(heard) > mostUnread*frameLength { // the machine has slept
			heard = time.Now()
		}
		for ; time.Since(heard) >= frameLength; heard = heard.Add(frameLength) {
			c.hear(c.mixer.next())
			if c.mixer.behind() {
				c.hear(c.mixer.next())
			}
		}
		c.expire()
	}
}

func (c *Call) expire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case time.Since(c.began) >= longestCall:
		c.end(MaxDuration)
	case c.reader == nil && !c.uplink && !time.Now().Before(c.idleAt):
		c.end(Idle)
	}
}

func (c *Call) hear(pcm []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.reader) < mostUnread {
		c.emit("audio", frame{c.seq, pcm})
	}
	c.seq++
}

// emit never waits. The caller holds c.mu.
func (c *Call) emit(name string, data any) {
	select {
	case c.reader <- event{name, data}:
	default:
	}
}

// take removes the next d of the agent's voice from the queue, as played.
func (c *Call) take(d time.Duration) []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	pcm := c.queue[:min(c.size(d), len(c.queue))]
	if len(pcm) == 0 {
		return nil
	}
	c.played += len(pcm)
	c.keep(c.queue[len(pcm):])
	return pcm
}

// keep shortens the queue, and says so. The caller holds c.mu.
func (c *Call) keep(rest []byte) {
	if c.queue = rest; len(rest) == 0 || time.Since(c.reported) >= playbackEvery {
		c.reported = time.Now()
		c.emit("playback", playback{c.millis(c.played), c.millis(len(rest))})
	}
	select {
	case c.shrunk <- struct{}{}:
	default:
	}
}

// clear drops what has not been played, and returns how long that and the rest are.
func (c *Call) clear() (played, cleared int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	cleared = c.millis(len(c.queue))
	c.keep(nil)
	return c.millis(c.played), cleared
}

func (c *Call) progress() playback {
	c.mu.Lock()
	defer c.mu.Unlock()
	return playback{c.millis(c.played), c.millis(len(c.queue))}
}

// enqueue adds whole samples once the queue holds at most limit bytes.
func (c *Call) enqueue(ctx context.Context, pcm []byte, limit int) error {
	for {
		c.mu.Lock()
		fits := len(c.queue) <= limit
		if fits {
			c.queue = append(c.queue, pcm...)
		}
		c.mu.Unlock()
		if fits {
			return nil
		}
		select {
		case <-c.shrunk:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// listen takes the one reader's place. It returns nil if that is taken.
func (c *Call) listen() <-chan event {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.reader != nil {
		return nil
	}
	c.reader = make(chan event, 2*mostUnread) // the rest is room for playback events
	return c.reader
}

// talk takes the one uplink's place, if that is free.
func (c *Call) talk() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	free := !c.uplink
	c.uplink = true
	return free
}

// leave gives up a place by running free.
func (c *Call) leave(free func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	free()
	c.idleAt = time.Now().Add(laterIdle)
}
