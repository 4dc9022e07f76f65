package egress

import (
	"net"
	"net/netip"
	"slices"
	"time"
)

// ranges classifies addresses. The first match wins.
var ranges = []struct {
	class    Reason
	networks []netip.Prefix
}{
	{Metadata, prefixes(
		"169.254.169.0/24", "fe80::a9fe:a9fe/128", // nearly every cloud
		"169.254.170.0/24", "fd00:ec2::/32", // AWS containers, and AWS over IPv6
		"fd20:ce::254/128",                         // Google
		"168.63.129.16/32",                         // Azure
		"100.100.100.200/32",                       // Alibaba
		"192.0.0.192/32", "fd00:c1::a9fe:a9fe/128", // Oracle
		"169.254.0.23/32",                     // Tencent
		"169.254.42.42/32", "fd00:42::42/128", // Scaleway
		"fd00:a9fe:a9fe::1/128", // Akamai
	)},
	{Loopback, prefixes("127.0.0.0/8", "::1/128")},
	{Private, prefixes("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7", "fec0::/10")},
	{LinkLocal, prefixes("169.254.0.0/16", "fe80::/10")},
	{Unroutable, prefixes(
		"0.0.0.0/8", "224.0.0.0/4", "255.255.255.255/32", "ff00::/8",
		"::/8",                   // unspecified, IPv4-compatible, IPv4-translated, a site's own NAT64
		"2001::/32", "2002::/16", // Teredo and 6to4 lead to the IPv4 address inside
	)},
	{Reserved, prefixes(
		"192.0.0.0/24", "192.88.99.0/24", "198.18.0.0/15", "240.0.0.0/4", "2001::/23",
		"192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24", "2001:db8::/32", "3fff::/20", // documentation
	)},
	{public, prefixes("0.0.0.0/0", "2000::/3")},
}

var nat64 = netip.MustParsePrefix("64:ff9b::/96")

func prefixes(texts ...string) (networks []netip.Prefix) {
	for _, text := range texts {
		networks = append(networks, netip.MustParsePrefix(text))
	}
	return networks
}

func classify(addr netip.Addr) Reason {
	addr = addr.Unmap().WithZone("")
	if nat64.Contains(addr) {
		// An IPv6-only network reaches the whole IPv4 web this way, and nothing else should be.
		inside := classify(netip.AddrFrom4([4]byte(addr.AsSlice()[12:])))
		if inside == public || inside == Metadata {
			return inside
		}
		return Unroutable
	}
	for _, row := range ranges {
		if slices.ContainsFunc(row.networks, func(network netip.Prefix) bool { return network.Contains(addr) }) {
			return row.class
		}
	}
	return Unroutable
}

// answer is an address with its class.
type answer struct {
	addr  netip.Addr
	class Reason
}

// classifyAll also knows this machine's public addresses. A connection to one of
// them comes from inside, past any firewall, so it is local.
func (g *Guard) classifyAll(addrs []netip.Addr) []answer {
	answers := make([]answer, len(addrs))
	for i, addr := range addrs {
		addr = addr.Unmap()
		answers[i] = answer{addr, classify(addr)}
		if answers[i].class == public && slices.Contains(g.addresses.get(5*time.Second, interfaceAddrs), addr) {
			answers[i].class = ThisMachine
		}
	}
	return answers
}

func interfaceAddrs() (own []netip.Addr) {
	all, _ := net.InterfaceAddrs() // a sandbox that hides them leaves the ranges above
	for _, each := range all {
		if network, err := netip.ParsePrefix(each.String()); err == nil {
			own = append(own, network.Addr().Unmap())
		}
	}
	return own
}
