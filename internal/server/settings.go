package server

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/url"
	"strings"

	"usher/internal/config"
	"usher/internal/egress"
)

// Check finds the mistakes in a configuration that can be found without using it,
// so that they are told before a passphrase is asked for.
func Check(c *config.Config) error {
	if _, err := newGuard(c, egress.Config{}, nil); err != nil {
		return err
	}
	if _, err := webhookURL(c); err != nil {
		return err
	}
	_, err := publicNames(c)
	return err
}

// CheckWaysIn finds mistakes in how connections are secured and people sign in. It needs the whole configuration.
func CheckWaysIn(c *config.Config) error {
	_, transportErr := newTransport(c, nil)
	_, providerErr := newProvider(c, "")
	return cmp.Or(transportErr, providerErr)
}

func newGuard(c *config.Config, e egress.Config, log *slog.Logger) (_ *egress.Guard, err error) {
	if e.AllowLoopback, err = egress.ParsePorts(c.AllowLoopback); err != nil {
		return nil, err
	}
	if e.AllowNets, err = egress.ParseNets(c.AllowNet); err != nil {
		return nil, err
	}
	if e.Upstream == nil {
		if e.Upstream, err = egress.UpstreamFromEnvironment(); err != nil {
			return nil, err
		}
	}
	e.Log = log
	return egress.New(e), nil
}

// publicNames are the hosts that the owner has said the server goes by.
func publicNames(c *config.Config) (names []string, err error) {
	host, port, err := net.SplitHostPort(c.Listen)
	if _, badPort := net.LookupPort("tcp", port); err != nil || badPort != nil || port == "" {
		return nil, fmt.Errorf("cannot listen on %q; write HOST:PORT, such as %s", c.Listen, config.DefaultListen)
	}
	if host != "" && !net.ParseIP(host).IsUnspecified() {
		names = append(names, strings.ToLower(host))
	}
	if c.PublicURL != "" {
		u, err := url.Parse(c.PublicURL)
		if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
			return nil, fmt.Errorf("the public URL is %q; write a whole one, such as https://usher.example.com", c.PublicURL)
		}
		names = append(names, strings.ToLower(u.Hostname()))
	}
	return names, nil
}

// publicURL is where people and agents reach the server.
func (s *Server) publicURL() string {
	return cmp.Or(strings.TrimSuffix(s.config.PublicURL, "/"), s.URL)
}

func listenError(address string, err error) error {
	fix := "give --listen an address of this machine"
	switch {
	case errors.Is(err, errAddressInUse):
		return fmt.Errorf("%s is already in use; stop what listens there, or choose another port with --listen", address)
	case errors.Is(err, fs.ErrPermission):
		fix = "choose a port above 1023 with --listen"
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	}
	return fmt.Errorf("cannot listen on %s (%w); %s", address, err, fix)
}

// CheckPort says whether the server could listen now.
func CheckPort(c *config.Config) error {
	listener, err := net.Listen("tcp", c.Listen)
	if err != nil {
		return listenError(c.Listen, err)
	}
	return listener.Close()
}
