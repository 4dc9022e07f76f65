package gate

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/coder/websocket"

	"usher/internal/scope"
)

// Why a connection ends, besides the scope's reasons.
var (
	errHungUp   = errors.New("closed by the client")
	errTooLarge = fmt.Errorf("a message may have %d MiB: send large files with PUT /v1/files/NAME", maxMessage>>20)
	errTooSlow  = fmt.Errorf("the client left %d MiB unread, or the agent's clients %d MiB in all", maxQueued>>20, fullQueues*maxQueued>>20)
)

// conn is one client's WebSocket. To Chromium it is a browser-level session of
// its own, so that everything it attached to is let go with it.
type conn struct {
	Caller
	gate   *Gate
	siteID string // of ?site=
	life   context.Context
	end    context.CancelCauseFunc
	out    *outbox
	share  *share
	unpin  func()

	// Set before the first command.
	home        *scope.Context // what an omitted context means
	root        *session
	browserInfo jsontext.Value // the Target.TargetInfo of root

	pending   atomic.Int64
	attaching atomic.Int64 // of those, the commands that ask for a session

	mu        sync.Mutex // also guards its sessions' settings
	sessions  map[string]*session
	made      []*scope.Context
	holds     map[string]func() // releases of paused targets, by id
	windows   map[float64]bool
	downloads map[*scope.Context]downloadWish
}

func newConn(g *Gate, caller Caller, siteID string) *conn {
	c := &conn{Caller: caller, gate: g, siteID: siteID, share: g.shareOf(caller.Scope), sessions: map[string]*session{}, holds: map[string]func(){},
		windows: map[float64]bool{}, downloads: map[*scope.Context]downloadWish{}}
	c.life, c.end = context.WithCancelCause(caller.Scope.Life())
	c.out = &outbox{limit: maxQueued, shared: &c.share.unread, overflow: func() { c.end(errTooSlow) }}
	return c
}

func (c *conn) open(ctx context.Context) (err error) {
	c.unpin = c.Scope.Pin()
	if c.siteID == "" {
		c.home, err = c.Scope.Default(ctx)
	} else {
		c.home, err = c.newContext(ctx, true)
	}
	if err != nil {
		return err
	}
	// Giving up early would leave a session that nobody detaches.
	browser, err := c.home.Browser.Root.AttachToBrowser(c.home.Life())
	if err != nil {
		return err
	}
	var self struct {
		Info jsontext.Value `json:"targetInfo"`
	}
	c.root = c.adopt(&session{Session: browser, context: c.home, isBrowser: true})
	err = browser.Call(ctx, "Target.getTargetInfo", nil, &self)
	c.browserInfo = self.Info
	return err
}

// newContext opens a context, signed in if the connection names a site.
func (c *conn) newContext(ctx context.Context, endsWithConn bool) (*scope.Context, error) {
	in, err := c.Scope.NewContext(ctx)
	if err != nil {
		return nil, err
	}
	if endsWithConn || c.siteID != "" {
		c.gate.claim(in, c)
	}
	if c.siteID != "" {
		if err := c.SignIn(ctx, in, c.siteID); err != nil {
			in.Close()
			return nil, err
		}
	}
	return in, nil
}

func (c *conn) serve(w http.ResponseWriter, r *http.Request) {
	socket, err := c.out.accept(w, r)
	if err != nil {
		return // the client has been told
	}
	socket.SetReadLimit(-1)
	defer c.Scope.Watch(c.onScope)()
	defer context.AfterFunc(c.home.Life(), func() { c.end(context.Cause(c.home.Life())) })()
	go c.read(socket)
	<-c.life.Done()

	why := context.Cause(c.life)
	if !errors.Is(why, errHungUp) {
		c.out.stop()
		c.gate.log.Info("CDP connection closed", "agent", c.Scope.Grants().Name, "why", why)
	}
	if c.out.textOnly {
		_ = socket.CloseNow()
		return
	}
	go socket.Close(closeCode(why), why.Error())
}

func closeCode(why error) websocket.StatusCode {
	switch {
	case errors.Is(why, errHungUp):
		return websocket.StatusNormalClosure
	case errors.Is(why, errTooLarge):
		return websocket.StatusMessageTooBig
	case errors.Is(why, errTooSlow), errors.Is(why, scope.ErrRevoked):
		return websocket.StatusPolicyViolation
	case errors.Is(why, scope.ErrCrashed):
		return websocket.StatusInternalError
	}
	return websocket.StatusGoingAway
}

// read handles commands in the order sent, on one goroutine.
func (c *conn) read(socket *websocket.Conn) {
	var message bytes.Buffer
	var commands decoder
	handle := func(data []byte) { c.handle(commands.decode(data)) }
	for {
		_, frames, err := socket.Reader(context.Background())
		if err != nil {
			c.end(errHungUp)
			return
		}
		if err := c.share.receive(c.life, frames, &message, handle); err != nil {
			c.end(err)
			return
		}
		if message.Cap() > smallMessage {
			message, commands = bytes.Buffer{}, decoder{}
		}
	}
}

// clearUp leaves the agent's tabs as if the client had never come.
func (c *conn) clearUp() {
	c.end(errHungUp)
	c.gate.forget(c)
	defer c.unpin()
	if c.root == nil {
		return
	}
	for _, t := range c.targets(c.follows) {
		if len(c.sessionsOn(t.ID)) > 0 {
			c.gate.dismissOrphanDialog(t)
		}
	}
	c.root.Detach()
	c.mu.Lock()
	holds, wishes := c.holds, c.downloads
	c.holds, c.downloads = map[string]func(){}, map[*scope.Context]downloadWish{}
	c.mu.Unlock()
	for _, release := range holds {
		release()
	}
	for in, wish := range wishes {
		if wish.Behavior == "deny" {
			in.AllowDownloads(true)
		}
	}
}

// reaches reports whether the client may name a context of its agent's. Those
// of a ?site= connection are all that it has, and no other connection's.
func (c *conn) reaches(in *scope.Context) bool {
	claimant := c.gate.claimant(in)
	return claimant == c || c.siteID == "" && (claimant == nil || claimant.siteID == "")
}

// follows reports whether the client is told of a context unasked. One that ends
// with another connection is left to it: Playwright would take its tabs for the
// default context's, and dismiss their dialogs.
func (c *conn) follows(in *scope.Context) bool {
	claimant := c.gate.claimant(in)
	return claimant == c || c.siteID == "" && claimant == nil
}

func (c *conn) context(id string) *scope.Context {
	for _, in := range c.Scope.Contexts() {
		if in.ID == id && c.reaches(in) {
			return in
		}
	}
	return nil
}

func (c *conn) targets(of func(*scope.Context) bool) (targets []*scope.Target) {
	for _, in := range c.Scope.Contexts() {
		if of(in) {
			targets = append(targets, in.Targets()...)
		}
	}
	return targets
}

func (c *conn) onScope(e scope.Event) {
	if e.Target != nil {
		c.onTarget(e)
	} else if c.follows(e.Download.Context) {
		c.onDownload(e)
	}
}
