package harness

import "usher/internal/mail/mailtest"

// AddMailbox starts real SMTP and IMAP servers, and runs "usher mailbox set" on them.
func (u *Usher) AddMailbox() *mailtest.Server {
	u.t.Helper()
	box, err := mailtest.Start()
	check(u.t, err)
	u.t.Cleanup(box.Close)
	u.RunWith(box.Password, "mailbox", "set", "--host", box.IMAPAddr, "--username", box.Username)
	return box
}
