package portal

import (
	"cmp"
	"errors"

	"usher/internal/mail"
	"usher/internal/site"
	"usher/internal/vault"
)

func (c *call) mailboxPage() error {
	sealed, err := c.Vault.Mailbox(c.Vault.DB, c.Person)
	if errors.Is(err, vault.ErrNoSecret) {
		return c.show("mailbox", nil)
	} else if err != nil {
		return err
	}
	account, err := mail.Unseal(sealed)
	if err != nil {
		return err
	}
	return c.show("mailbox", data{"Address": account.Addr(), "Username": account.Username, "Folder": account.Folder})
}

func (c *call) setMailbox() error {
	host, err := site.ParseHost(c.text("host"))
	if err != nil || host.Scheme != "" || host.Subdomains {
		return errors.New("the server must be a name with an optional port, such as imap.example.com:993")
	}
	account := mail.Account{
		Host: host.Name, Port: cmp.Or(host.Port, 143), Security: mail.Security(c.text("security")),
		Username: c.text("username"), Folder: cmp.Or(c.text("folder"), "INBOX"), Password: c.secret("password"),
	}
	if account.Security == mail.TLS {
		account.Port = cmp.Or(host.Port, 993)
	}
	return c.done(c.SetMailbox(c.ctx, account), "/mailbox", "Signed in to the mailbox.")
}

func (c *call) removeMailbox() error {
	return c.done(c.RemoveMailbox(c.ctx), "/mailbox", "The mailbox is forgotten.")
}
