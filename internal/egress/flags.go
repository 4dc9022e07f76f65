package egress

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Ports is a list of ranges, each with both ends included.
type Ports [][2]uint16

// Contains reports whether port is in one of the ranges.
func (p Ports) Contains(port uint16) bool {
	return slices.ContainsFunc(p, func(r [2]uint16) bool { return r[0] <= port && port <= r[1] })
}

// ParsePorts reads the values of --allow-loopback, such as 3000 or 8000-8099.
func ParsePorts(items []string) (Ports, error) {
	var ports Ports
	for _, item := range items {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		low, high := parsePort(strings.TrimSpace(from)), parsePort(strings.TrimSpace(to))
		if low == 0 || high < low {
			return nil, fmt.Errorf("--allow-loopback: %q is not a port; write ports from 1 to 65535 or ranges, such as 3000,8000-8099", item)
		}
		ports = append(ports, [2]uint16{low, high})
	}
	return ports, nil
}

// parsePort returns 0 for anything that is not a port.
func parsePort(text string) uint16 {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return 0
	}
	return uint16(port)
}

// ParseNets reads the values of --allow-net: networks, or single addresses.
func ParseNets(items []string) ([]netip.Prefix, error) {
	var nets []netip.Prefix
	for _, item := range items {
		text := strings.TrimSpace(item)
		network, err := netip.ParsePrefix(text)
		if addr, notAddr := netip.ParseAddr(text); notAddr == nil {
			network, err = addr.Prefix(addr.BitLen())
		}
		if err != nil || network.Addr().Is4In6() {
			return nil, fmt.Errorf("--allow-net: %q is not a network; write CIDRs or addresses, such as 192.168.1.0/24,10.0.0.5", item)
		}
		nets = append(nets, network.Masked())
	}
	return nets, nil
}
