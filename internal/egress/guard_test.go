package egress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"usher/internal/site"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// Public addresses for the fake resolver. No test dials them: see world.dial.
const (
	publicIP = "93.184.216.34"
	otherIP  = "93.184.216.35"
)

// world is a guard whose resolver and dialer are fakes. The only real
// connections are to listeners that the test has routed.
type world struct {
	*testing.T
	guard  *Guard
	client *Client

	mu      sync.Mutex
	rules   Rules
	names   map[string][]string
	routes  map[string]string // an address as dialled, to a test's own listener
	asked   []string
	dialled []string
	log     strings.Builder
}

func newWorld(t *testing.T, config Config) *world {
	w := &world{T: t, rules: Rules{Agent: "bot"}, names: map[string][]string{"public.test": {publicIP}}, routes: map[string]string{}}
	if config.Resolver == nil {
		config.Resolver = w
	}
	config.Dial, config.Log = w.dial, slog.New(slog.NewTextHandler(w, nil))
	w.guard = New(config)
	w.client = w.guard.Client(func() (r Rules) {
		w.locked(func() { r = w.rules })
		return r
	})
	return w
}

func (w *world) locked(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

func (w *world) Write(p []byte) (int, error) {
	w.locked(func() { w.log.Write(p) })
	return len(p), nil
}

func (w *world) LookupNetIP(_ context.Context, _, name string) (addrs []netip.Addr, err error) {
	w.locked(func() {
		w.asked = append(w.asked, name)
		texts, known := w.names[name]
		if !known {
			err = errNoAnswer
		}
		for _, text := range texts {
			addrs = append(addrs, netip.MustParseAddr(text))
		}
	})
	return addrs, err
}

func (w *world) dial(ctx context.Context, network, address string) (net.Conn, error) {
	var to string
	w.locked(func() { to, w.dialled = w.routes[address], append(w.dialled, address) })
	if to == "" {
		return nil, errors.New("nothing is there")
	}
	return new(net.Dialer).DialContext(ctx, network, to)
}

// serve answers connections to the addresses with handle.
func (w *world) serve(handle func(net.Conn), addresses ...string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	w.must(err)
	w.Cleanup(func() { _ = listener.Close() })
	w.route(listener, addresses...)
	go func() {
		for {
			accepted, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer accepted.Close()
				handle(accepted)
			}()
		}
	}()
}

func (w *world) route(listener net.Listener, addresses ...string) {
	for _, address := range addresses {
		w.locked(func() { w.routes[address] = listener.Addr().String() })
	}
}

func echo(c net.Conn) { _, _ = io.Copy(c, c) }

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func hosts(texts ...string) site.Hosts {
	parsed, err := site.ParseHosts(texts)
	if err != nil {
		panic(err)
	}
	return parsed
}

func reasonOf(err error) Reason {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure.Reason
	}
	if err != nil {
		return Reason(err.Error())
	}
	return public
}

// want checks a URL, which dials nothing.
func (w *world) want(want Reason, rawURL string) {
	w.Helper()
	u, err := url.Parse(rawURL)
	w.must(err)
	if got := reasonOf(w.client.Check(w.Context(), u)); got != want {
		w.Errorf("%s: got %q, want %q", rawURL, got, want)
	}
}

func TestNames(t *testing.T) {
	w := newWorld(t, Config{})
	for want, all := range map[Reason][]string{
		public:   {"public.test", "PUBLIC.test.", "ｐｕｂｌｉｃ。test", publicIP, "[::ffff:" + publicIP + "]"},
		Loopback: {"localhost", "LOCALHOST.", "a.b.localhost", "127.0.0.1", "127.9.9.9", "[::1]", "[::ffff:7f00:1]", "ⓛocalhost"},
		BadName: {"2130706433", "0x7f000001", "0x7f.1", "0177.0.0.1", "127.1", "127.0.0.1.", "127.000.000.001", "１２７.０.０.１", "a.0x",
			"[::1%25lo]", "a..test", "public.test..", "public.test:0", "public.test:65536", "a;b.test", ":80",
			strings.Repeat("a", 64) + ".test", strings.Repeat("a.", 125) + "test"},
		SingleLabel: {"intranet", "intranet."},
		Unroutable:  {"0.0.0.0", "[::]", "[::7f00:1]", "[64:ff9b::7f00:1]", "[2002:7f00:1::]"},
		DNSFailed:   {"gone.invalid"},
	} {
		for _, host := range all {
			w.want(want, "http://"+host+"/")
			w.want(want, "wss://"+host+"/")
		}
	}
	w.want(BadScheme, "ftp://public.test/")
	if !slices.Equal(w.asked, []string{"public.test"}) || len(w.dialled) > 0 {
		t.Errorf("looked up %q and dialled %q", w.asked, w.dialled)
	}

	w.names["mixed.test"], w.names["empty.test"], w.names["mapped.test"] = []string{publicIP, "::1"}, nil, []string{"::ffff:127.0.0.1"}
	w.want(Loopback, "https://mixed.test")
	w.want(Loopback, "https://mapped.test")
	w.want(DNSFailed, "https://empty.test")
	w.want(DNSFailed, "https://unknown.test")
}

func TestWhatOpensLoopback(t *testing.T) {
	w := newWorld(t, Config{AllowLoopback: Ports{{8000, 8009}}})
	for _, name := range []string{"app.test", "any.wild.test", "nas"} {
		w.names[name] = []string{"127.0.0.1"}
	}
	w.rules.Local = hosts("http://127.0.0.1:3000", "app.test:3001", ".wild.test:3002", "http://nas")
	for want, all := range map[Reason][]string{
		public:      {"127.0.0.1:3000", "app.test:3001", "nas", "localhost:8000", "[::1]:8009", "app.test:8005"},
		Loopback:    {"127.0.0.1:3001", "localhost:3000", "app.test:3000", "any.wild.test:3002", "localhost:8010"},
		SingleLabel: {"nas:81"},
	} {
		for _, address := range all {
			w.want(want, "http://"+address)
		}
	}

	w.guard.Reserve(3000)
	w.guard.Reserve(8000)
	w.want(OwnPort, "http://127.0.0.1:3000")
	w.want(OwnPort, "http://[::1]:8000")
	w.want(public, "http://public.test:3000")
}

func TestProxyPortsAreOwnWhileTheyListen(t *testing.T) {
	w := newWorld(t, Config{AllowLoopback: Ports{{1, 65535}}})
	another, err := w.guard.Client(func() Rules { return Rules{} }).Listen()
	w.must(err)
	w.want(OwnPort, "http://"+another.Addr())
	w.want(OwnPort, "https://"+strings.Replace(another.Addr(), "127.0.0.1", "a.localhost", 1))
	w.must(another.Close())
	w.want(public, "http://"+another.Addr())
}

func TestOnlyAndPrivateOnly(t *testing.T) {
	w := newWorld(t, Config{})
	w.names["a.listed.test"], w.names["granted.test"] = []string{publicIP}, []string{publicIP}
	w.rules.Only, w.rules.Local = hosts(".listed.test", "localhost:3000"), hosts("granted.test")
	w.want(public, "https://a.listed.test")
	w.want(public, "https://granted.test")
	w.want(NotListed, "https://a.listed.test:8443")
	w.want(NotListed, "https://"+publicIP)
	w.want(NotListed, "https://secret-in-a-name.public.test")
	w.want(Loopback, "http://localhost:3000")
	if len(w.asked) != 2 {
		t.Errorf("a name that is not listed reached the resolver: %q", w.asked)
	}

	w.rules = Rules{Local: hosts("public.test", "http://localhost:3000"), PrivateOnly: hosts("public.test", "http://localhost:3000")}
	w.want(NotPrivate, "http://public.test")
	w.want(NotPrivate, "ws://public.test")
	w.want(public, "https://public.test")
	w.want(public, "http://localhost:3000")
}

func TestRebindingFails(t *testing.T) {
	w := newWorld(t, Config{})
	w.serve(echo, publicIP+":80", "127.0.0.1:80")
	w.want(public, "http://public.test")
	w.names["public.test"] = []string{"127.0.0.1"}
	opened, err := w.client.DialContext(t.Context(), "tcp", "public.test:80")
	w.must(err)
	_ = opened.Close()

	w.client.lookups["public.test"].expires = time.Now()
	_, err = w.client.DialContext(t.Context(), "tcp", "public.test:80")
	if reasonOf(err) != Loopback || !slices.Equal(w.dialled, []string{publicIP + ":80"}) {
		t.Errorf("got %v after dialling %q", err, w.dialled)
	}
}

func TestAnotherAddressIsTried(t *testing.T) {
	w := newWorld(t, Config{AllowLoopback: Ports{{3000, 3000}}})
	w.serve(echo, "[::1]:3000")
	opened, err := w.client.DialContext(t.Context(), "tcp", "localhost:3000")
	w.must(err)
	_ = opened.Close()
}

func TestLocalhostUsesOnlyTheAddressThatIsOpen(t *testing.T) {
	w := newWorld(t, Config{AllowNets: prefixes("127.0.0.1/32")})
	_, err := w.client.DialContext(t.Context(), "tcp", "app.localhost:3000")
	if reasonOf(err) != DialFailed || !slices.Equal(w.dialled, []string{"127.0.0.1:3000"}) {
		t.Errorf("got %v after dialling %q", err, w.dialled)
	}
}

func TestEachClientHasItsOwnBudgets(t *testing.T) {
	w := newWorld(t, Config{})
	w.serve(echo, publicIP+":80")
	other := w.guard.Client(func() Rules { return Rules{} })
	dial := func(c *Client, address string) Reason {
		opened, err := c.DialContext(t.Context(), "tcp", address)
		if err == nil {
			_ = opened.Close()
		}
		return reasonOf(err)
	}

	w.must(w.client.connections.Acquire(t.Context(), mostConnections-1))
	last, err := w.client.DialContext(t.Context(), "tcp", "public.test:80")
	w.must(err)
	if mine, others := dial(w.client, "public.test:80"), dial(other, "public.test:80"); mine != ConnectionBudget || others != public {
		t.Errorf("with every connection open: %q, and another client %q", mine, others)
	}
	_, _ = last.Close(), last.Close()
	if w.client.connections.TryAcquire(2) {
		t.Error("closing twice gave two connections back")
	}

	w.client.lookupRate.SetLimit(0)
	names := 1
	for names < 2*lookupBurst && dial(w.client, fmt.Sprintf("n%d.test:80", names)) == DNSFailed {
		names++
	}
	if got := dial(w.client, "more.test:80"); got != DNSBudget || names < lookupBurst {
		t.Errorf("after %d names: %q", names, got)
	}
	if known, others := dial(w.client, "public.test:80"), dial(other, "more.test:80"); known != public || others != DNSFailed {
		t.Errorf("a known name got %q, and another client %q", known, others)
	}
}

// stalling never answers for a name below slow.test until it is released.
type stalling struct{ entered, released chan struct{} }

func (s stalling) LookupNetIP(_ context.Context, _, name string) ([]netip.Addr, error) {
	if strings.HasSuffix(name, ".slow.test") {
		s.entered <- struct{}{}
		<-s.released
	}
	return []netip.Addr{netip.MustParseAddr(publicIP)}, nil
}

func TestSlowNamesStallOnlyTheirClient(t *testing.T) {
	resolver := stalling{make(chan struct{}, 2*lookupsAtOnce), make(chan struct{})}
	w := newWorld(t, Config{Resolver: resolver})
	var asking sync.WaitGroup
	for i := range 2 * lookupsAtOnce {
		asking.Go(func() { w.want(public, fmt.Sprintf("https://n%d.slow.test", i)) })
	}
	for range lookupsAtOnce {
		<-resolver.entered
	}
	w.must(w.guard.Client(func() Rules { return Rules{} }).Check(t.Context(), &url.URL{Scheme: "https", Host: "public.test"}))
	if n := len(resolver.entered); n > 0 {
		t.Errorf("%d look-ups over the limit", n)
	}
	close(resolver.released)
	asking.Wait()
}

func TestTheOwnerIsToldOnceHowToAllow(t *testing.T) {
	w := newWorld(t, Config{})
	for range 3 {
		w.want(Loopback, "http://localhost:3000/private?query")
	}
	w.want(Loopback, "http://[::1]:3000")
	w.want(DNSFailed, "http://down.test")
	_, err := w.client.DialContext(t.Context(), "tcp", "\x1b[2J;rm:80")
	lines := strings.Split(strings.TrimSpace(w.log.String()), "\n")
	if len(lines) != 3 || !strings.Contains(lines[0], "usher agent allow bot localhost:3000") || strings.Contains(lines[0], "query") ||
		strings.Contains(lines[2], "allow") || strings.Contains(lines[2]+err.Error(), "\x1b") {
		t.Errorf("the log:\n%s", w.log.String())
	}
	if got := w.client.Why("http://[::1]:3000/x").Fix; got != `usher agent allow bot "[::1]:3000"` {
		t.Errorf("the fix is %s", got)
	}
}
