package owner

import (
	"context"
	"fmt"
	"net/netip"

	"usher/internal/egress"
	"usher/internal/mail"
	"usher/internal/site"
)

// mayStore refuses, to anyone but an admin, a site that runs or reads something on the server.
func (e *Edit) mayStore(s site.Site) error {
	switch {
	case e.me.Admin:
	case len(s.Secrets) > 0:
		return fmt.Errorf("site %s: a secret's command runs on the server, and %w; store the secret in the vault", s.ID, ErrNotAdmin)
	case s.TLS.CAFile != "":
		return fmt.Errorf("site %s: tls.ca_file reads the server's disk, and %w; put the certificate's text in tls.ca", s.ID, ErrNotAdmin)
	}
	return nil
}

// mayName refuses early what is plainly local and has not been opened to the person.
// What a name resolves to is judged where connections are dialled.
func (e *Edit) mayName(hosts ...site.Host) error {
	if e.me.Admin {
		return nil
	}
	for _, h := range hosts {
		addr, _ := netip.ParseAddr(h.Name)
		if !site.IsLoopback(h.Name) && !addr.IsPrivate() && !addr.IsLinkLocalUnicast() {
			continue
		}
		if !e.me.Allow.MatchAddr(h.Name, h.Port) && (h.Port != 0 || !e.me.Allow.MatchName(h.Name)) {
			h.Scheme = ""
			return fmt.Errorf("%s is a private address, which opens the server's network, and %w: `usher person allow %s %[1]s`", h, ErrNotAdmin, e.me.Name)
		}
	}
	return nil
}

// mailContext holds the connection to a mailbox within what the person may reach.
func (o *Owner) mailContext(ctx context.Context) (context.Context, error) {
	me, err := o.Me()
	if err != nil || me.Admin {
		return ctx, err
	}
	guard := egress.New(egress.Config{}).Within(func() *egress.Bound { return &egress.Bound{Person: me.Name, Local: me.Allow} })
	return mail.WithDial(ctx, guard.DialNamed), nil
}
