package portal

import (
	"context"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
)

const socketProtocol = "usher"

// socket upgrades the request and runs serve, whose context ends with the visit.
// The library refuses another origin, and that includes another port.
func (c *call) socket(serve func(context.Context, *websocket.Conn)) error {
	conn, err := websocket.Accept(c.w, c.r, &websocket.AcceptOptions{Subprotocols: []string{socketProtocol}})
	if err != nil {
		return nil //nolint:nilerr // Accept has answered.
	}
	defer conn.CloseNow() //nolint:errcheck // There is nobody to tell.
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	go func() {
		defer cancel()
		for c.Entrance.Who(c.token) != nil && rest(ctx, time.Second) {
		}
	}()
	serve(ctx, conn)
	return nil
}

// rest reports whether d went by before ctx ended.
func rest(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// changes tells the script when to load its page again, and how many requests wait.
func (c *call) changes() error {
	return c.socket(func(ctx context.Context, conn *websocket.Conn) {
		ctx = conn.CloseRead(ctx)
		for {
			changed := c.Vault.DB.Wake()
			queue, err := c.Approvals()
			// The rest makes one message of a burst of changes.
			if err != nil || wsjson.Write(ctx, conn, data{"waiting": len(queue)}) != nil || !rest(ctx, 200*time.Millisecond) {
				return
			}
			select {
			case <-changed:
			case <-time.After(15 * time.Second): // requests expire, and ages grow
			case <-ctx.Done():
				return
			}
		}
	})
}
