package cluster

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"usher/internal/egress"
	"usher/internal/seal"
	"usher/internal/store"
	"usher/test/postgres"
)

func TestMain(m *testing.M) { postgres.Main{M: m}.Run() }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func join(t *testing.T, url string, key *seal.Key) *Member {
	db := must(store.OpenPostgres(t.Context(), url))
	m := must(Join(t.Context(), Config{
		DB: db, Key: key, Ports: egress.New(egress.Config{}), Log: slog.New(slog.DiscardHandler),
		CatchUp: func(context.Context) error { return nil }, Lapsed: func(error) {},
	}))
	t.Cleanup(func() { m.Leave(); _ = db.Close() })
	return m
}

func TestHops(t *testing.T) {
	url, key := postgres.Database(t), seal.NewKey()
	home, front := join(t, url, key), join(t, url, key)
	if here, err := home.Forward(nil, httptest.NewRequest(http.MethodGet, "/", nil), "p"); !here {
		t.Fatal(err)
	}
	var runs atomic.Int32
	back := &http.Server{ErrorLog: log.New(io.Discard, "", 0), Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		runs.Add(1)
		switch err := home.Receive(r); {
		case err != nil, r.URL.Path == "/break":
			panic(http.ErrAbortHandler)
		case r.URL.Path == "/echo":
			control := http.NewResponseController(w)
			_ = control.EnableFullDuplex()
			for lines := bufio.NewScanner(r.Body); lines.Scan(); _ = control.Flush() {
				fmt.Fprintln(w, lines.Text())
			}
		default:
			fmt.Fprint(w, r.Host, " ", r.RequestURI, " ", r.RemoteAddr, " ", r.TLS != nil, " ", r.Header["X-Forwarded-Proto"])
		}
	})}
	go func() { _ = back.Serve(home.Listener) }()
	defer back.Close()
	get := func(r *http.Request) (string, error) {
		w := httptest.NewRecorder()
		_, err := front.Forward(w, r, "p")
		return w.Body.String(), err
	}

	t.Run("the client is as the first replica saw it, whatever it claims", func(t *testing.T) {
		for scheme, secure := range map[string]bool{"http": false, "https": true} {
			r := httptest.NewRequest(http.MethodGet, scheme+"://usher.test/a%2Fb?c=d;e", nil)
			r.Header = http.Header{clientHeader: {"127.0.0.1:1"}, tlsHeader: {"true"}, "X-Forwarded-Proto": {"x"}, "Connection": {clientHeader}}
			if got, err := get(r); got != fmt.Sprint("usher.test /a%2Fb?c=d;e ", r.RemoteAddr, " ", secure, " [x]") {
				t.Error(got, err)
			}
		}
	})
	t.Run("a GET that breaks on a used connection is not sent again", func(t *testing.T) {
		must(get(httptest.NewRequest(http.MethodGet, "/", nil)))
		before := runs.Load()
		if _, err := get(httptest.NewRequest(http.MethodGet, "/break", nil)); !errors.Is(err, ErrUnanswered) || runs.Load() != before+1 {
			t.Errorf("%v, after %d runs", err, runs.Load()-before)
		}
	})
	t.Run("a stream flows both ways at once", func(t *testing.T) {
		door := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { must(front.Forward(w, r, "p")) }))
		defer door.Close()
		body, speak := io.Pipe()
		defer speak.Close()
		go fmt.Fprintln(speak, "one")
		answer, err := http.Post(door.URL+"/echo", "", body)
		if err != nil {
			t.Fatal(err)
		}
		defer answer.Body.Close()
		heard := bufio.NewReader(answer.Body)
		first := must(heard.ReadString('\n'))
		must(fmt.Fprintln(speak, "two"))
		if got := first + must(heard.ReadString('\n')); got != "one\ntwo\n" {
			t.Error(got)
		}
	})
	t.Run("both ends need the vault's key", func(t *testing.T) {
		for name, c := range map[string]struct {
			change func(*tls.Config)
			admit  bool
		}{
			"a replica":              {func(*tls.Config) {}, true},
			"no key":                 {func(c *tls.Config) { c.Certificates = nil }, false},
			"another vault's key":    {func(c *tls.Config) { c.Certificates = must(identity(seal.NewKey())).Certificates }, false},
			"expects another vault":  {func(c *tls.Config) { c.VerifyConnection = must(identity(seal.NewKey())).VerifyConnection }, false},
			"expects an earlier one": {func(c *tls.Config) { c.ServerName = "earlier" }, false},
		} {
			config := must(identity(key))
			config.ServerName = home.self.ID
			c.change(config)
			conn := tls.Client(must(net.Dial("tcp", home.self.Address)), config)
			fmt.Fprint(conn, "GET / HTTP/1.0\r\n\r\n")
			if answer, _ := io.ReadAll(conn); len(answer) > 0 != c.admit {
				t.Errorf("%s: %q", name, answer)
			}
			conn.Close()
		}
	})
}
