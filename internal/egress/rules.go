package egress

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"usher/internal/site"
)

// Rules say what one client may reach. The zero value is the public web.
type Rules struct {
	// Agent is the name of the agent whose traffic this is, for the advice that a
	// refusal carries. It is empty for usher's own.
	Agent string
	// Local is what the owner named. An exact origin in it is open even at a local
	// address; one that covers subdomains never is, since anyone may own a subdomain.
	Local site.Hosts
	// Only, unless it is empty, closes everything but itself and Local.
	Only site.Hosts
	// PrivateOnly are hosts spoken to without TLS, which must not be public.
	PrivateOnly site.Hosts

	bound *Bound
}

func (r Rules) names(t target) bool { return t.exactlyIn(r.Local) && r.withinBound(t) }

func (r Rules) withinBound(t target) bool { return r.bound == nil || t.exactlyIn(r.bound.Local) }

func (t target) exactlyIn(hosts site.Hosts) bool {
	return slices.ContainsFunc(hosts, func(h site.Host) bool {
		return h.Name == t.host && !h.Subdomains && site.Hosts{h}.MatchAddr(t.host, int(t.port))
	})
}

// judgeName is what can be decided before a name is looked up.
func (r Rules) judgeName(t target) Reason {
	switch {
	case t.under("metadata.google.internal", "metadata.goog"):
		return Metadata
	case len(r.Only) > 0 && !r.Only.MatchAddr(t.host, int(t.port)) && !r.Local.MatchAddr(t.host, int(t.port)):
		return NotListed
	case !strings.ContainsAny(t.host, ".:") && t.host != "localhost" && !r.names(t):
		return SingleLabel
	}
	return public
}

func (r Rules) mustBePrivate(t target) bool {
	return (t.plain || t.port != 443) && r.PrivateOnly.MatchAddr(t.host, int(t.port))
}

func (g *Guard) judgeAnswer(r Rules, t target, a answer) Reason {
	switch {
	case a.class == Metadata, a.class == Unroutable:
		return a.class
	case a.class == public && r.mustBePrivate(t):
		return NotPrivate
	case a.class == public:
		return public
	case g.isReserved(t.port):
		return OwnPort
	case r.names(t), a.class == Loopback && g.config.AllowLoopback.Contains(t.port), g.allowsNet(a):
		return public
	}
	return a.class
}

// allowsNet lets a network open loopback only if it is part of loopback itself:
// 0.0.0.0/0 means other machines.
func (g *Guard) allowsNet(a answer) bool {
	return slices.ContainsFunc(g.config.AllowNets, func(network netip.Prefix) bool {
		return network.Contains(a.addr) && (a.class != Loopback || network.Addr().IsLoopback())
	})
}

// judge refuses a target if its name, or any one of its answers, is refused.
func (g *Guard) judge(r Rules, t target, answers []answer) *Error {
	reason := r.judgeName(t)
	for _, a := range answers {
		if reason == public {
			reason = g.judgeAnswer(r, t, a)
		}
	}
	if reason == public {
		return nil
	}
	refusal := t.fails(reason, nil)
	if r.Agent != "" && slices.Contains(openable, reason) {
		refusal.Fix = fmt.Sprintf("usher agent allow %s %s", r.Agent, shellWord(t.String()))
	}
	if !r.withinBound(t) && r.bound.Person != "" && reason != NotListed && slices.Contains(openable, reason) {
		refusal.Fix = fmt.Sprintf("usher person allow %s %s", r.bound.Person, shellWord(t.String()))
	}
	return refusal
}

var openable = []Reason{Loopback, Private, LinkLocal, ThisMachine, Reserved, SingleLabel, NotListed}

// shellWord keeps a shell from reading an IPv6 address's brackets as a pattern,
// and the command from reading a name as a flag.
func shellWord(address string) string {
	switch address[0] {
	case '[':
		return `"` + address + `"`
	case '-':
		return "-- " + address
	}
	return address
}
