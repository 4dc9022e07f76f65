package egress

import (
	"context"
	"net"

	"usher/internal/site"
)

// Bound limits the local addresses that one person's rules can open.
type Bound struct {
	// Person is their name, for the advice that a refusal carries.
	Person string
	// Local is what an admin has opened to them. Rules must name an address too.
	Local site.Hosts
}

// Within returns a guard whose clients are also held to a bound, whatever their
// rules say. A nil bound is no limit. Like rules, bound must answer from memory.
func (g *Guard) Within(bound func() *Bound) *Guard { return &Guard{g.shared, bound} }

// Bounded reports whether a bound applies now.
func (g *Guard) Bounded() bool { return g.bound != nil && g.bound() != nil }

func (g *Guard) bounded(rules func() Rules) func() Rules {
	if g.bound == nil {
		return rules
	}
	return func() Rules {
		r := rules()
		r.bound = g.bound()
		return r
	}
}

// DialNamed dials an address that the person named themselves, such as their mail server's.
func (g *Guard) DialNamed(ctx context.Context, network, address string) (net.Conn, error) {
	host, err := site.ParseHost(address)
	if err != nil {
		return nil, err
	}
	return g.Client(func() Rules { return Rules{Local: site.Hosts{host}} }).DialContext(ctx, network, address)
}
