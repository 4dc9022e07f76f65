package egress

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

// A flag allows what it says and means the same when it is written out again.
func FuzzFlags(f *testing.F) {
	for _, item := range []string{"3000", " 8000 - 8099", "0-1", "192.0.2.7/24", "2001:db8::1", "::ffff:192.0.2.1"} {
		f.Add(item)
	}
	f.Fuzz(func(t *testing.T, item string) {
		if ports, err := ParsePorts([]string{item}); err == nil {
			again, _ := ParsePorts([]string{fmt.Sprintf("%d-%d", ports[0][0], ports[0][1])})
			if ports.Contains(0) || !slices.Equal(again, ports) || !strings.Contains(item, fmt.Sprint(ports[0][1])) {
				t.Fatalf("%q allows %v", item, ports)
			}
		}
		if nets, err := ParseNets([]string{item}); err == nil {
			address, _, wide := strings.Cut(strings.TrimSpace(item), "/")
			if !nets[0].Contains(netip.MustParseAddr(address).WithZone("")) || !wide && !nets[0].IsSingleIP() {
				t.Fatalf("%q allows %v", item, nets)
			}
		}
	})
}
