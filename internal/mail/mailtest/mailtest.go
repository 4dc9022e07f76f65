// Package mailtest runs a real SMTP server and a real IMAP server on loopback, joined by one mailbox in memory.
//
// Mail to any address lands in that mailbox. Tests and the demo use it; it relays nothing and has no TLS.
package mailtest

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"strings"
	"time"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapserver"
	"github.com/emersion/go-imap/v2/imapserver/imapmemserver"
	"github.com/emersion/go-smtp"

	"usher/internal/mail"
	"usher/internal/secret"
)

// A Server is the pair. SMTP needs no login; IMAP takes Username and Password.
type Server struct {
	SMTPAddr, IMAPAddr string
	Username, Password string

	user      *imapmemserver.User
	imap      *imapserver.Server
	smtp      *smtp.Server
	listeners [2]net.Listener
}

// Start listens on two free loopback ports.
func Start() (*Server, error) {
	s := &Server{Username: "ada@example.com", Password: rand.Text()}
	s.user = imapmemserver.NewUser(s.Username, s.Password)
	if err := s.user.Create("INBOX", nil); err != nil {
		return nil, err
	}
	for i := range s.listeners {
		var err error
		if s.listeners[i], err = net.Listen("tcp", "127.0.0.1:0"); err != nil { //nolint:noctx // binding does not wait
			return nil, err
		}
	}
	s.SMTPAddr, s.IMAPAddr = s.listeners[0].Addr().String(), s.listeners[1].Addr().String()
	quiet := log.New(io.Discard, "", 0)
	store := imapmemserver.New()
	store.AddUser(s.user)
	s.imap = imapserver.New(&imapserver.Options{
		InsecureAuth: true, Logger: quiet,
		NewSession: func(*imapserver.Conn) (imapserver.Session, *imapserver.GreetingData, error) {
			return store.NewSession(), nil, nil
		},
	})
	s.smtp = smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return inbound{s}, nil }))
	s.smtp.Domain, s.smtp.ErrorLog, s.smtp.MaxLineLength = "localhost", quiet, 1<<20
	go s.smtp.Serve(s.listeners[0]) //nolint:errcheck // it ends with Close
	go s.imap.Serve(s.listeners[1]) //nolint:errcheck // it ends with Close
	return s, nil
}

// Close stops both servers.
func (s *Server) Close() {
	_ = errors.Join(s.smtp.Close(), s.imap.Close(), s.listeners[0].Close(), s.listeners[1].Close())
}

// Account returns the settings that read the mailbox.
func (s *Server) Account() mail.Account {
	addr, _ := s.listeners[1].Addr().(*net.TCPAddr)
	return mail.Account{
		Host: addr.IP.String(), Port: addr.Port, Security: mail.Plain, Folder: "INBOX",
		Username: s.Username, Password: secret.New([]byte(s.Password)),
	}
}

// Send sends a plain-text message through the SMTP server.
func (s *Server) Send(from, to, subject, body string) error {
	client, err := smtp.Dial(s.SMTPAddr)
	if err != nil {
		return err
	}
	defer client.Close()
	const format = "From: %s\r\nTo: %s\r\nSubject: %s\r\nContent-Type: text/plain; charset=utf-8\r\n\r\n%s\r\n"
	return client.SendMail(from, []string{to}, strings.NewReader(fmt.Sprintf(format, from, to, subject, body)))
}

// Deliver puts a whole message in the mailbox as if it had arrived at that time.
func (s *Server) Deliver(raw []byte, at time.Time) error {
	_, err := s.user.Append("INBOX", bytes.NewReader(raw), &imap.AppendOptions{Time: at})
	return err
}

// Unread counts the messages that nobody has marked as seen.
func (s *Server) Unread() (int, error) {
	status, err := s.user.Status("INBOX", &imap.StatusOptions{NumUnseen: true})
	if err != nil {
		return 0, err
	}
	return int(*status.NumUnseen), nil
}

type inbound struct{ server *Server }

func (inbound) Reset()                               {}
func (inbound) Logout() error                        { return nil }
func (inbound) Mail(string, *smtp.MailOptions) error { return nil }
func (inbound) Rcpt(string, *smtp.RcptOptions) error { return nil }

func (in inbound) Data(r io.Reader) error {
	raw, err := io.ReadAll(r)
	if err != nil {
		return err
	}
	return in.server.Deliver(raw, time.Now())
}
