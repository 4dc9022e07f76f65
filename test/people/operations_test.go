package people_test

import (
	"bufio"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"

	"usher/test/fixture"
	"usher/test/harness"
)

// renew writes a new certificate and its key to path, and returns a client that trusts it alone.
func renew(t *testing.T, path string) *http.Client {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{DNSNames: []string{"usher.example.test"}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	check(t, err)
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})...)
	check(t, os.WriteFile(path, text, 0o600))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(text)
	return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: "usher.example.test"}}}
}

func TestTLS(t *testing.T) {
	t.Parallel()
	u := harness.New(t)
	bot, file := u.AddAgent("bot"), u.File("tls.pem", "")
	flags := []string{"serve", "--listen", "127.0.0.1:0", "--tls-cert", file, "--tls-key", file, "--public-url", "https://usher.example.test"}
	refused(t, u.Try("", "serve", "--listen", "0.0.0.0:0"), "plain http")
	refused(t, u.Try("", flags[:5]...), "--tls-key")
	refused(t, u.Try("", flags[:7]...), "--public-url")
	refused(t, u.Try("", flags...), "PEM")

	client := renew(t, file)
	server := u.Command(context.Background(), flags...)
	stdout, err := server.StdoutPipe()
	check(t, err)
	check(t, harness.Start(server))
	defer func() {
		check(t, server.Process.Signal(os.Interrupt))
		check(t, server.Wait())
	}()
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	address, ok := strings.CutPrefix(strings.TrimSpace(line), "usher listening on https://")
	if !ok {
		t.Fatal(line)
	}
	for range 2 {
		//nolint:bodyclose // Dial does.
		conn, response, err := websocket.Dial(t.Context(), "wss://"+address+"/cdp/"+bot.Token, &websocket.DialOptions{HTTPClient: client, Host: "usher.example.test"})
		check(t, err)
		if _ = conn.CloseNow(); response.Header.Get("Strict-Transport-Security") == "" {
			t.Errorf("the headers are %v", response.Header)
		}
		client = renew(t, file)
	}
}

func TestProxyMetricsAndDrain(t *testing.T) {
	t.Parallel()
	u, s := harness.New(t), fixture.Start(t, "plain")
	s.AddTo(u, "ledger")
	bot := u.AddAgent("accountant", "ledger")
	u.Serve("--trusted-proxy", "127.0.0.1", "--public-url", "https://usher.example.test", "--log-format", "json", "--drain", "2m")
	base := "http://" + u.Addr()
	via := func(path, scheme string) answer {
		return send(t, http.MethodGet, base+path, "", "Authorization", "Bearer "+bot.Token, "X-Forwarded-Proto", scheme, "X-Forwarded-For", "203.0.113.9")
	}
	want(t, via("/v1/tools", "https"), http.StatusOK, "request_fill")
	want(t, via("/v1/tools", "http"), http.StatusForbidden, "plain http")
	want(t, via("/healthz", "http"), http.StatusOK, "ok")
	want(t, via("/metrics", "https"), http.StatusForbidden, "")

	bot.Fill("ledger")
	bot.Call("request_fill", harness.Args{"binding_id": "guessed"})
	figures := send(t, http.MethodGet, base+"/metrics", "")
	want(t, figures, http.StatusOK, `usher_tool_calls_total{reason="",status="filled",tool="request_fill"} 1`)
	want(t, figures, http.StatusOK, `usher_tool_calls_total{reason="policy_denied",status="denied",tool="request_fill"} 1`)
	for _, name := range []string{"ledger", "accountant", "guessed", hostOf(s), bot.Token} {
		if strings.Contains(figures.body, name) {
			t.Errorf("/metrics names %s", name)
		}
	}

	arrived, release, result := make(chan bool), make(chan bool), make(chan string, 1)
	s.Handle("GET /slow", func(http.ResponseWriter, *http.Request) {
		arrived <- true
		<-release
	})
	go func() {
		got, _ := bot.Try("http_request", harness.Args{"site_id": "ledger", "url": "/slow"})
		result <- got.String()
	}()
	<-arrived
	server := u.Processes()[0]
	process, err := os.FindProcess(u.PID())
	check(t, err)
	check(t, process.Signal(syscall.SIGTERM))
	harness.Eventually(t, "/healthz fails", func() bool { return via("/healthz", "https").status == http.StatusServiceUnavailable })
	want(t, via("/v1/tools", "https"), http.StatusServiceUnavailable, "stopping")
	close(release)
	if got := <-result; got != "ok" {
		t.Errorf("the call in progress ended as %q", got)
	}
	harness.Eventually(t, "the server exits", func() bool { return !server.Alive() })
	_, logged, _ := strings.Cut(u.Logs(), "usher listening on")
	_, logged, _ = strings.Cut(logged, "\n")
	for line := range strings.Lines(logged) {
		if !json.Valid([]byte(line)) {
			t.Errorf("the log has %q", line)
		}
	}
	if !strings.Contains(logged, `"msg":"draining"`) {
		t.Errorf("the log is %s", logged)
	}
}
