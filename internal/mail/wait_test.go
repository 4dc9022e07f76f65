package mail_test

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"usher/internal/mail"
	"usher/internal/mail/mailtest"
	"usher/internal/secret"
	"usher/internal/site"
)

var forge = site.Site{LoginURL: "https://example.com/", Hosts: site.Hosts{{Name: "example.com"}}, Mail: site.Mail{LinkPath: "/go"}}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T) (context.Context, *mailtest.Server) {
	server, err := mailtest.Start()
	must(t, err)
	t.Cleanup(server.Close)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx, server
}

// relay stands before the IMAP server, with TLS if config is set, and reports each IDLE.
func relay(t *testing.T, server *mailtest.Server, config *tls.Config) (mail.Account, <-chan net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	account, idling := server.Account(), make(chan net.Conn, 100)
	account.Port = listener.Addr().(*net.TCPAddr).Port
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if config != nil {
				client = tls.Server(client, config)
			}
			upstream, err := net.Dial("tcp", server.IMAPAddr)
			if err != nil {
				return
			}
			go func() { _, _ = io.Copy(client, upstream); client.Close() }()
			go func() { _, _ = io.Copy(io.MultiWriter(upstream, idleSpy{client, idling}), client); upstream.Close() }()
		}
	}()
	return account, idling
}

type idleSpy struct {
	conn   net.Conn
	idling chan net.Conn
}

func (s idleSpy) Write(p []byte) (int, error) {
	if strings.HasSuffix(string(p), " IDLE\r\n") {
		s.idling <- s.conn
	}
	return len(p), nil
}

func TestOnlyFreshUnusedMailFromTheSiteIsTaken(t *testing.T) {
	ctx, server := start(t)
	account, idling := relay(t, server, nil)
	since := time.Now()
	await := func() <-chan secret.Value {
		got := make(chan secret.Value, 1)
		go func() {
			code, _ := mail.Code(ctx, account.Seal(), forge, since)
			got <- code
		}()
		return got
	}
	want := func(got <-chan secret.Value, code string) {
		t.Helper()
		if !(<-got).Equal(secret.New([]byte(code))) {
			t.Fatalf("did not get %s", code)
		}
	}
	idle := func(got <-chan secret.Value) net.Conn {
		t.Helper()
		select {
		case conn := <-idling:
			return conn
		case <-got:
			t.Fatal("it did not wait")
			return nil
		}
	}
	send := func(from, code string) { must(t, server.Send(from, server.Username, "Sign in", "Code: "+code)) }

	got := await() // on an empty folder
	idle(got)
	send("a@example.com", "111111")
	want(got, "111111")

	send("a@example.com", "222222") // before usher connects
	must(t, server.Deliver([]byte("From: a@example.com\r\n\r\nCode: 999999"), since.Add(-time.Minute)))
	want(await(), "222222")

	got = await()
	idle(got).Close() // the server drops the connection
	idle(got)
	send("eve@evil.example", "666666")
	idle(got)
	send("a@example.com", "333333")
	want(got, "333333")

	if unread, err := server.Unread(); unread != 5 {
		t.Fatalf("%d unread, %v; want all 5", unread, err)
	}
}

func TestLinkAndWhyNoneCame(t *testing.T) {
	ctx, server := start(t)
	account, idling := relay(t, server, nil)
	since := time.Now()
	must(t, server.Send("a@example.com", server.Username, "Hi", "https://example.com/reset?t=hidden"))
	waiting, cancel := context.WithCancel(ctx)
	go func() { <-idling; cancel() }()
	if _, err := mail.Link(waiting, account.Seal(), forge, since); !errors.Is(err, context.Canceled) || !strings.Contains(err.Error(), "link_path") {
		t.Fatal(err)
	}
	must(t, server.Send("a@example.com", server.Username, "Hi", "https://example.com/go?t=1"))
	if _, err := mail.Link(ctx, account.Seal(), site.Site{LoginURL: forge.LoginURL, Hosts: forge.Hosts}, since); !errors.Is(err, mail.ErrNoLinkPath) {
		t.Fatal(err)
	}
	if link, err := mail.Link(ctx, account.Seal(), forge, since); !link.Equal(secret.New([]byte("https://example.com/go?t=1"))) {
		t.Fatal(err)
	}
}

func TestCheck(t *testing.T) {
	ctx, server := start(t)
	https := httptest.NewTLSServer(nil)
	https.Close()
	good, _ := relay(t, server, &tls.Config{Certificates: https.TLS.Certificates})
	good.Security, good.CA = mail.TLS, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: https.Certificate().Raw}))
	must(t, good.Check(ctx))
	for _, c := range []struct {
		want   string
		change func(*mail.Account)
	}{
		{"no secure connection", func(a *mail.Account) { a.CA = "" }},
		{"no secure connection", func(a *mail.Account) { a.Security, a.Port = mail.StartTLS, server.Account().Port }},
		{"refused the user name or password", func(a *mail.Account) { a.Password = secret.New([]byte("wrong")) }},
		{"cannot open that folder", func(a *mail.Account) { a.Folder = "Missing" }},
	} {
		account := good
		c.change(&account)
		if err := account.Check(ctx); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}
