package gate

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync/atomic"

	"usher/internal/scope"
)

const (
	// smallMessage is the most that a connection reads without waiting for its turn.
	smallMessage = 1 << 20
	largeAtOnce  = 4
)

// share is the memory that one agent's connections hold between them. Were each
// to have its own limit, an agent could multiply it by connecting again.
type share struct {
	unread     atomic.Int64  // bytes that its clients have yet to read
	unanswered atomic.Int64  // bytes of commands that have no reply yet
	large      chan struct{} // holds one for each large message that is being read
}

func newShare() *share { return &share{large: make(chan struct{}, largeAtOnce)} }

// shareOf lasts as long as the scope, since a closed connection may still be draining.
func (g *Gate) shareOf(agent *scope.Scope) *share {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.shares[agent] == nil {
		g.shares[agent] = newShare()
		context.AfterFunc(agent.Life(), func() {
			g.mu.Lock()
			defer g.mu.Unlock()
			delete(g.shares, agent)
		})
	}
	return g.shares[agent]
}

// receive reads one message into the buffer, and passes it to use.
func (s *share) receive(ctx context.Context, frames io.Reader, message *bytes.Buffer, use func([]byte)) error {
	message.Reset()
	_, err := io.CopyN(message, frames, smallMessage)
	if err == nil {
		select {
		case s.large <- struct{}{}:
			defer func() { <-s.large }()
		case <-ctx.Done():
			return errHungUp
		}
		_, err = io.CopyN(message, frames, maxMessage+1-smallMessage)
	}
	switch {
	case err == nil:
		return errTooLarge
	case !errors.Is(err, io.EOF) || ctx.Err() != nil:
		return errHungUp
	}
	use(message.Bytes())
	return nil
}
