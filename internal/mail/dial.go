package mail

import (
	"context"
	"net"
)

// Dial opens a connection, as [net.Dialer.DialContext] does.
type Dial func(ctx context.Context, network, address string) (net.Conn, error)

type dialKey struct{}

// WithDial has the calls made with the context reach the mail server through dial.
func WithDial(ctx context.Context, dial Dial) context.Context {
	return context.WithValue(ctx, dialKey{}, dial)
}

func dialOf(ctx context.Context) Dial {
	if dial, ok := ctx.Value(dialKey{}).(Dial); ok {
		return dial
	}
	return new(net.Dialer).DialContext
}
