//go:build bench

package bench

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"usher/internal/browser"
	"usher/internal/cdp"
	"usher/internal/egress"
	"usher/internal/page"
	"usher/internal/site"
)

// fetchEach returns the milliseconds that one of many small requests in a row takes.
const fetchEach = `async (count) => {
	const start = performance.now();
	for (let i = 0; i < count; i++) {
		const text = await (await fetch("/" + i, {cache: "no-store"})).text();
		if (text !== "/" + i) throw new Error("got " + text);
	}
	return (performance.now() - start) / count;
}`

// fetching times requests from a page in a context that has the proxy settings.
func fetching(t *testing.T, b *browser.Browser, url string, settings cdp.Params) side {
	ctx := context.Background()
	var created struct {
		ID string `json:"browserContextId"`
	}
	check(t, b.Root.Call(ctx, "Target.createBrowserContext", settings, &created))
	id, err := (&browser.Context{Browser: b, ID: created.ID}).NewTab(ctx)
	check(t, err)
	p, err := page.Attach(ctx, b.Root, id, page.Options{})
	check(t, err)
	check(t, p.Navigate(ctx, url))
	// Events for each request would add the same to both sides, and noise.
	check(t, p.Session.Call(ctx, "Network.disable", nil, nil))
	d, err := p.Main().Document(ctx)
	check(t, err)
	return func() time.Duration {
		var ms float64
		check(t, d.Call(ctx, fetchEach, &ms, 200))
		return time.Duration(ms * float64(time.Millisecond))
	}
}

// TestGuard compares two contexts of one Chromium, so that only the proxy differs.
func TestGuard(t *testing.T) {
	b, err := browser.Launch(t.Context(), browser.Options{Flags: []string{"--ignore-certificate-errors"}})
	check(t, err)
	defer b.Close()
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.URL.Path) })
	for _, server := range []*httptest.Server{httptest.NewServer(echo), httptest.NewTLSServer(echo)} {
		t.Cleanup(server.Close)
		hosts, err := site.ParseHosts([]string{server.URL})
		check(t, err)
		proxy, err := egress.New(egress.Config{}).Client(func() egress.Rules { return egress.Rules{Local: hosts} }).Listen()
		check(t, err)
		t.Cleanup(func() { _ = proxy.Close() })
		scheme, _, _ := strings.Cut(server.URL, ":")
		compare(t, comparison{
			name:  fmt.Sprintf("A page's %s request through the guard", scheme),
			usher: fetching(t, b, server.URL, cdp.Params{"proxyServer": proxy.Addr(), "proxyBypassList": "<-loopback>"}),
			peers: []peer{{name: "The same Chromium, no proxy", run: fetching(t, b, server.URL, cdp.Params{"proxyServer": "direct://"}), plus: 200 * time.Microsecond}},
		})
	}
}
