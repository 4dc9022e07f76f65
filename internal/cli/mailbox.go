package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"usher/internal/mail"
	"usher/internal/site"
)

func init() {
	var account mail.Account
	var ca site.TLS
	set := &cobra.Command{
		Use:     "set --host HOST[:PORT] --username NAME",
		Short:   "Set the IMAP mailbox for codes and links; its password comes from the prompt or stdin",
		Example: "  usher mailbox set --host imap.example.com --username ada@example.com",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return setMailbox(cmd.Context(), account, ca) },
	}
	set.Flags().StringVar(&account.Host, "host", "", "the IMAP server, with its port if that is not 993")
	set.Flags().StringVar(&account.Username, "username", "", "the name to sign in with, often the address")
	set.Flags().StringVar(&account.Folder, "folder", "INBOX", "the folder that the sites' mail arrives in")
	set.Flags().StringVar((*string)(&account.Security), "security", "", "tls, starttls or none (default: none on this machine, starttls on port 143, else tls)")
	set.Flags().StringVar(&ca.CAFile, "ca-file", "", "a private CA's certificate, in PEM form")
	mailbox := group("mailbox", "Manage the mailbox that usher reads codes and links from")
	mailbox.AddCommand(set, &cobra.Command{
		Use: "rm", Short: "Forget the mailbox and its password", Args: cobra.NoArgs,
		RunE: withOwner(func(ctx context.Context, o *opened, _ []string) error {
			if err := o.RemoveMailbox(ctx); err != nil {
				return err
			}
			return done(map[string]bool{"removed": true}, "The mailbox is forgotten.")
		}),
	})
}

func setMailbox(ctx context.Context, account mail.Account, ca site.TLS) error {
	if account.Host == "" || account.Username == "" {
		return usagef("--host and --username are needed, such as --host imap.example.com --username ada@example.com")
	}
	host, err := site.ParseHost(account.Host)
	if err != nil || host.Scheme != "" || host.Subdomains {
		return usagef("--host must be a name with an optional port, such as imap.example.com:993")
	}
	account.Host, account.Port = host.Name, cmp.Or(host.Port, 993)
	if host.Port == 0 && (account.Security == mail.StartTLS || account.Security == mail.Plain) {
		account.Port = 143
	}
	local := site.IsLoopback(account.Host)
	switch {
	case account.Security != "":
	case local && account.Port != 993 && ca.CAFile == "":
		account.Security = mail.Plain
	case account.Port == 143:
		account.Security = mail.StartTLS
	default:
		account.Security = mail.TLS
	}
	if !slices.Contains([]mail.Security{mail.TLS, mail.StartTLS, mail.Plain}, account.Security) || account.Security == mail.Plain && !local {
		return usagef("--security must be tls or starttls, or none for a server on this machine")
	}
	if ca.Read(".") != nil {
		return errors.New("--ca-file must name a readable file that holds a certificate in PEM form")
	}
	account.CA = ca.CA
	return useOwner(ctx, false, func(o *opened) (err error) {
		if account.Password, err = readSecret(ctx, "Mailbox password: "); err != nil {
			return err
		}
		if account.Password.IsZero() {
			return errors.New("the mailbox's password is empty; type it at the prompt or pipe it to stdin")
		}
		if err := o.SetMailbox(ctx, account); err != nil {
			return err
		}
		account.CA = ""
		return done(account, "Signed in to %s. Codes and links will be read from %s.", account.Addr(), account.Folder)
	})
}
