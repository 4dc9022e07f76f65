// Package mail reads a site's codes and links from the owner's IMAP mailbox.
//
// Seal an Account once; then Code and Link connect, wait for a fresh message from the site, and return what it holds.
// The folder is opened read-only, so no message is ever marked, moved or deleted. The package sends no mail.
package mail

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapclient"

	"usher/internal/secret"
	"usher/internal/site"
)

// Security says how the connection is protected.
type Security string

// The values of Security.
const (
	TLS      Security = "tls"
	StartTLS Security = "starttls"
	Plain    Security = "none" // only to this machine
)

// An Account is an IMAP mailbox.
type Account struct {
	Host     string       `json:"host"`
	Port     int          `json:"port"`
	Security Security     `json:"security"`
	Username string       `json:"username"`
	Folder   string       `json:"folder"`
	CA       string       `json:"ca,omitzero"` // PEM, in place of the system's roots
	Password secret.Value `json:"-"`
}

// ErrLogin means that the server refused the user name or password.
var ErrLogin = errors.New("the mail server refused the user name or password; most providers need an app password for IMAP")

// Seal returns the account, password included, as one secret for the vault.
func (a Account) Seal() (sealed secret.Value) {
	head, _ := json.Marshal(a) // strings and a number
	a.Password.Use(func(password []byte) { sealed = secret.New(bytes.Join([][]byte{head, password}, []byte("\n"))) })
	return sealed
}

// Unseal reverses Seal.
func Unseal(sealed secret.Value) (a Account, err error) {
	sealed.Use(func(data []byte) {
		head, password, _ := bytes.Cut(data, []byte("\n"))
		if json.Unmarshal(head, &a) != nil {
			err = errors.New("the mailbox's settings cannot be read; run `usher mailbox set`")
		}
		a.Password = secret.New(bytes.Clone(password))
	})
	return a, err
}

// Addr returns the server's host and port.
func (a Account) Addr() string { return net.JoinHostPort(a.Host, strconv.Itoa(a.Port)) }

// Check signs in and opens the folder.
func (a Account) Check(ctx context.Context) error {
	f, err := a.open(ctx)
	if err == nil {
		f.close()
	}
	return err
}

// A folder is a connection with the account's folder open.
type folder struct {
	*imapclient.Client
	status  *imap.SelectData
	arrived chan struct{}
	close   func()
}

const openLimit = 20 * time.Second

func (a Account) open(ctx context.Context) (*folder, error) {
	opening, cancel := context.WithTimeout(ctx, openLimit)
	defer cancel()
	conn, err := dialOf(ctx)(opening, "tcp", a.Addr())
	if err != nil {
		return nil, fmt.Errorf("cannot reach the mail server (%w); check its host and port", err)
	}
	hangUp := func() { _ = conn.Close() }
	defer context.AfterFunc(opening, hangUp)()
	release := context.AfterFunc(ctx, hangUp)
	f := &folder{arrived: make(chan struct{}, 1), close: func() { release(); hangUp() }}
	if err := a.enter(f, conn); err != nil {
		f.close()
		if opening.Err() != nil {
			return nil, fmt.Errorf("the mail server did not answer (%w); check its port, and whether it wants TLS or STARTTLS", opening.Err())
		}
		return nil, err
	}
	return f, nil
}

func (a Account) enter(f *folder, conn net.Conn) (err error) {
	config := &tls.Config{ServerName: a.Host, MinVersion: tls.VersionTLS12}
	if a.CA != "" {
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM([]byte(a.CA))
	}
	options := &imapclient.Options{TLSConfig: config, UnilateralDataHandler: &imapclient.UnilateralDataHandler{
		Mailbox: func(*imapclient.UnilateralDataMailbox) {
			select {
			case f.arrived <- struct{}{}:
			default:
			}
		},
	}}
	switch a.Security {
	case Plain:
		if peer, ok := conn.RemoteAddr().(*net.TCPAddr); !ok || !peer.IP.IsLoopback() || !site.IsLoopback(a.Host) {
			return errors.New("a mail server on another machine needs TLS or STARTTLS")
		}
		f.Client = imapclient.New(conn, options)
	case StartTLS:
		f.Client, err = imapclient.NewStartTLS(conn, options)
		if err == nil {
			err = f.Noop().Wait() // the handshake is lazy, and its failure must not pass for a wrong password
		}
	default:
		secured := tls.Client(conn, config)
		if err = secured.Handshake(); err == nil { //nolint:noctx // open closes the connection when its context ends
			f.Client = imapclient.New(secured, options)
		}
	}
	if err != nil {
		return fmt.Errorf("no secure connection to the mail server (%w); check --security and, for a private CA, --ca-file", err)
	}
	a.Password.Use(func(password []byte) { err = f.Login(a.Username, string(password)).Wait() })
	if _, refused := errors.AsType[*imap.Error](err); refused {
		return ErrLogin // the server's own words could echo the password
	} else if err != nil {
		return errors.New("the mail server did not answer as IMAP does; check its port and --security")
	}
	if f.status, err = f.Select(cmp.Or(a.Folder, "INBOX"), &imap.SelectOptions{ReadOnly: true}).Wait(); err != nil {
		return errors.New("the mail server cannot open that folder; check --folder")
	}
	return nil
}
