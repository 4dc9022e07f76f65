package egress

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"
)

// lingerLimit is how long one side may stay after the other has finished.
const lingerLimit = 5 * time.Second

// Proxy is one browser context's HTTP proxy, on a loopback port of its own.
type Proxy struct {
	client   *Client
	listener net.Listener
	stop     context.CancelFunc
	serving  sync.WaitGroup
}

// Listen starts a proxy that applies the client's rules.
func (c *Client) Listen() (*Proxy, error) {
	ctx, stop := context.WithCancel(context.Background())
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp4", "127.0.0.1:0")
	if err != nil {
		stop()
		return nil, fmt.Errorf("starting the egress proxy: %w", err)
	}
	p := &Proxy{client: c, listener: listener, stop: stop}
	port := listener.Addr().(*net.TCPAddr).AddrPort().Port()
	c.guard.reserve(port, 1)
	p.serving.Go(func() {
		defer c.guard.reserve(port, -1)
		p.accept(ctx)
	})
	return p, nil
}

// Addr is the proxy's HOST:PORT.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Close stops listening and cuts every connection.
func (p *Proxy) Close() error {
	p.stop()
	err := p.listener.Close()
	p.serving.Wait()
	return err
}

func (p *Proxy) accept(ctx context.Context) {
	for {
		accepted, err := p.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(50 * time.Millisecond) // out of descriptors: some will be closed
			continue
		}
		p.serving.Go(func() { p.serve(ctx, accepted.(*net.TCPConn)) })
	}
}

// serve ties one connection from the browser to one connection to a site, for
// as long as both last. What the site sends is copied back unread.
func (p *Proxy) serve(ctx context.Context, browser *net.TCPConn) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = browser.Close() })

	in := bufio.NewReaderSize(browser, 16<<10)
	first, err := readRequest(in)
	if err != nil {
		if errors.Is(err, errMalformed) {
			respond(browser, http.StatusBadRequest, "This port is a proxy for usher's browser.")
		}
		return
	}
	site, refusal := p.open(ctx, first)
	if refusal != nil {
		p.refuse(browser, first, in, refusal)
		return
	}
	defer site.Close()
	context.AfterFunc(ctx, func() { _ = site.Close() })
	if first.method == http.MethodConnect {
		if _, err := io.WriteString(browser, "HTTP/1.1 200 OK\r\n\r\n"); err != nil {
			return
		}
	}
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		copyBack(browser, site)
	}()
	if first.method == http.MethodConnect {
		err = pump(site, in)
	} else {
		err = forward(site, first, in)
	}
	var failed *net.OpError
	if errors.As(err, &failed) && failed.Op == "write" {
		// A site may answer and hang up before an upload is through.
		_, _ = io.Copy(io.Discard, in)
	}
	_ = site.Close()
	<-answered
}

// open dials the site that a request is for.
func (p *Proxy) open(ctx context.Context, r *request) (*conn, *Error) {
	t, refusal := r.target()
	if refusal == nil && Echoes(r.method) {
		refusal = t.fails(BadMethod, nil)
	}
	if refusal != nil {
		return nil, p.client.note(refusal)
	}
	return p.client.dial(ctx, t)
}

// refuse makes the browser see a network error, as it would with no proxy, and
// leaves the reason with Client.Why. Only an agent's refused http page shows it.
func (p *Proxy) refuse(browser net.Conn, r *request, in io.Reader, why *Error) {
	switch {
	case r.method == http.MethodConnect:
		respond(browser, http.StatusBadGateway, why.Error())
	case why.Refused() && r.navigation && p.client.rules().Agent != "":
		_ = browser.SetDeadline(time.Now().Add(lingerLimit))
		_, _ = io.CopyN(io.Discard, in, r.length)
		respond(browser, http.StatusForbidden, why.Error())
	}
}

func respond(browser io.Writer, status int, text string) {
	_, _ = fmt.Fprintf(browser, "HTTP/1.1 %d %s\r\nContent-Type: text/plain; charset=utf-8\r\nX-Content-Type-Options: nosniff\r\n"+
		"Cache-Control: no-store\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s\n", status, http.StatusText(status), len(text)+1, text)
}

// forward sends on the browser's requests. Chromium keeps a connection to one
// origin. Should it not, or send a refused method, hanging up makes it ask again
// on a new connection, where the request is judged.
func forward(site *conn, r *request, in *bufio.Reader) error {
	for host := r.host; r.host == host && r.method != http.MethodConnect && !Echoes(r.method); {
		// A body that is already here leaves in the same packet as its head.
		early, _ := in.Peek(int(min(r.length, int64(in.Buffered()))))
		_, err := site.Write(append(r.head(site), early...))
		_, _ = in.Discard(len(early))
		if rest := r.length - int64(len(early)); err == nil && rest > 0 {
			err = pump(site, io.LimitReader(in, rest))
		}
		if err == nil {
			r, err = readRequest(in)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// copyBack passes on what the site sends, and how it ends: a body that was cut
// short must not look complete.
func copyBack(browser *net.TCPConn, site *conn) {
	if err := pump(browser, site); err != nil {
		_ = browser.SetLinger(0)
		_ = browser.Close()
		return
	}
	_ = browser.CloseWrite()
	_ = browser.SetReadDeadline(time.Now().Add(lingerLimit))
}

var buffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// pump copies with one read and one write for each piece. The wrappers keep
// io.Copy from splicing, which would hold two more descriptors a connection.
func pump(to io.Writer, from io.Reader) error {
	buffer := buffers.Get().(*[64 << 10]byte)
	defer buffers.Put(buffer)
	_, err := io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, buffer[:])
	return err
}
