package egress

import (
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// These tests call pure functions: no address here is resolved or dialled.

func TestClassify(t *testing.T) {
	for want, all := range map[Reason]string{
		public:    "1.0.0.1 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 223.255.255.255 2606:4700::1 64:ff9b::101:101",
		Loopback:  "127.0.0.1 127.255.255.254 ::1 ::ffff:127.0.0.1",
		Private:   "10.0.0.0 10.255.255.255 172.16.0.1 172.31.255.255 192.168.1.1 100.64.0.1 fc00::1 fdff::1 fec0::1 ::ffff:10.0.0.1",
		LinkLocal: "169.254.1.1 fe80::1 fe80::1%eth0",
		Reserved:  "192.0.0.1 192.0.2.1 198.18.0.1 198.51.100.1 203.0.113.1 240.0.0.1 2001:db8::1 2001:2::1",
		Metadata: "169.254.169.254 169.254.170.2 100.100.100.200 168.63.129.16 192.0.0.192 fd00:ec2::254 fd20:ce::254 " +
			"::ffff:169.254.169.254 64:ff9b::a9fe:a9fe fe80::a9fe:a9fe%eth0",
		Unroutable: "0.0.0.0 0.1.2.3 224.0.0.1 255.255.255.255 :: ::10.0.0.1 ::ffff:0:10.0.0.1 ff02::1 100::1 4000::1 " +
			"64:ff9b::a00:1 64:ff9b:1::101:101 2002:a00:1:: 2001:0:1::1",
	} {
		for text := range strings.FieldsSeq(all) {
			if got := classify(netip.MustParseAddr(text)); got != want {
				t.Errorf("%s is %q, want %q", text, got, want)
			}
		}
	}
	if classify(netip.Addr{}) == public {
		t.Error("the zero address is public")
	}
}

func TestNoFormOfALocalAddressIsPublic(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := [4]byte(rapid.SliceOfN(rapid.Byte(), 4, 4).Draw(t, "address"))
		copy(b[:], rapid.SampledFrom([][]byte{nil, {0}, {10}, {127}, {169, 254}, {172}, {192, 168}, {224}}).Draw(t, "start"))
		addr := netip.AddrFrom4(b)
		if classify(addr) == public {
			if !addr.IsGlobalUnicast() || addr.IsPrivate() {
				t.Fatalf("%s is public, but not to package netip", addr)
			}
			return
		}
		for _, prefix := range []string{"::ffff:", "::", "::ffff:0:", "64:ff9b::", "64:ff9b:1::"} {
			if classify(netip.MustParseAddr(prefix+addr.String())) == public {
				t.Fatalf("%s%s is public", prefix, addr)
			}
		}
	})
}

func TestWhatOpensANetwork(t *testing.T) {
	everything := prefixes("0.0.0.0/0", "::/0")
	for _, c := range []struct {
		nets          []netip.Prefix
		named, answer string
		want          Reason
	}{
		{nil, "", "192.168.1.5", Private},
		{nil, "app.test:8080", "192.168.1.5", public},
		{nil, "app.test", "192.168.1.5", Private},
		{nil, ".app.test:8080", "192.168.1.5", Private},
		{prefixes("192.168.1.0/24"), "", "192.168.1.5", public},
		{prefixes("192.168.1.0/24"), "", "192.168.2.5", Private},
		{everything, "", "169.254.1.1", public},
		{everything, "", "127.0.0.1", Loopback},
		{prefixes("127.0.0.0/8"), "", "127.0.0.1", public},
		{everything, "app.test:8080", "169.254.169.254", Metadata},
		{everything, "app.test:8080", "fd00:ec2::254", Metadata},
		{everything, "app.test:8080", "64:ff9b::a00:1", Unroutable},
		{nil, "", otherIP, ThisMachine},
		{nil, "app.test:8080", otherIP, public},
	} {
		g := New(Config{AllowNets: c.nets, AllowLoopback: Ports{{1, 8079}}})
		g.addresses.get(time.Hour, func() []netip.Addr { return []netip.Addr{netip.MustParseAddr(otherIP)} })
		rules, to := Rules{Local: hosts(strings.Fields(c.named)...)}, target{host: "app.test", port: 8080}
		a := g.classifyAll([]netip.Addr{netip.MustParseAddr(c.answer)})[0]
		if got := g.judgeAnswer(rules, to, a); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
		if g.Reserve(8080); g.judgeAnswer(rules, to, a) == public {
			t.Errorf("%+v: usher's own port is open", c)
		}
	}
	const name = "metadata.google.internal"
	if got := (Rules{Local: hosts(name)}).judgeName(target{host: name, port: 80}); got != Metadata {
		t.Errorf("%s is %q", name, got)
	}
}

func TestFlags(t *testing.T) {
	ports, err := ParsePorts([]string{"3000", " 8000 - 8002"})
	if err != nil || !ports.Contains(3000) || !ports.Contains(8002) || ports.Contains(8003) {
		t.Errorf("got %v, %v", ports, err)
	}
	for _, bad := range []string{"", "0", "65536", "-1", "9-8", "1-", "*", "localhost:3000"} {
		if _, err := ParsePorts([]string{bad}); err == nil || !strings.Contains(err.Error(), "--allow-loopback") {
			t.Errorf("port %q: %v", bad, err)
		}
	}
	nets, err := ParseNets([]string{"192.168.1.77/24", "10.0.0.5", "fd00::/8"})
	if err != nil || nets[0].String() != "192.168.1.0/24" || nets[1].String() != "10.0.0.5/32" {
		t.Errorf("got %v, %v", nets, err)
	}
	for _, bad := range []string{"", "10.0.0.0/33", "10/8", "intranet", "::ffff:10.0.0.0/104"} {
		if _, err := ParseNets([]string{bad}); err == nil || !strings.Contains(err.Error(), "--allow-net") {
			t.Errorf("network %q: %v", bad, err)
		}
	}
}

func FuzzTarget(f *testing.F) {
	for _, seed := range []string{"example.com:80", "[::ffff:1.2.3.4]:443", "0x7f.1:80", "ｅxample。com.:1", "a_b.xn--bcher-kva.test:8"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, address string) {
		parsed, bad := parseAddress(address)
		if bad != nil {
			return
		}
		u, err := url.Parse("https://" + parsed.String())
		if err != nil {
			t.Fatal(err)
		}
		if again, bad := targetOf(u); bad != nil || again != parsed {
			t.Fatalf("%q is %v, and then %v, %v", address, parsed, again, bad)
		}
	})
}
