package mail

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapclient"

	"usher/internal/secret"
	"usher/internal/site"
)

const (
	lookBack       = 100     // messages already there that are checked for freshness
	maxMessageSize = 2 << 20 // bytes read of one message
	pollEvery      = time.Second
	clockSlack     = time.Second
)

// ErrNoLinkPath means that the owner has not said which links may be followed.
var ErrNoLinkPath = errors.New("usher follows no link until the site has mail.link_path; add one, such as mail: {link_path: /user/activate}")

// Code waits, until ctx ends, for a message that the site sent after since, and returns its one-time code.
// sealed is an Account's Seal. No message is used twice.
func Code(ctx context.Context, sealed secret.Value, s site.Site, since time.Time) (secret.Value, error) {
	return await(ctx, sealed, s, since, message.code)
}

// Link is Code for a link on the site's hosts and under its mail.link_path.
func Link(ctx context.Context, sealed secret.Value, s site.Site, since time.Time) (secret.Value, error) {
	if s.Mail.LinkPath == "" {
		return secret.Value{}, ErrNoLinkPath
	}
	return await(ctx, sealed, s, since, func(m message) (string, error) { return m.link(s) })
}

// used remembers the messages that have given up their code or link, for longer than any stays fresh.
var used sync.Map

type waiter struct {
	account Account
	site    site.Site
	since   time.Time
	extract func(message) (string, error)
	passed  error // why the last fresh message was passed over
}

func await(ctx context.Context, sealed secret.Value, s site.Site, since time.Time, extract func(message) (string, error)) (secret.Value, error) {
	account, err := Unseal(sealed)
	if err != nil {
		return secret.Value{}, err
	}
	// Servers stamp messages in whole seconds.
	w := &waiter{account: account, site: s, since: since.Add(-clockSlack).Truncate(time.Second), extract: extract}
	for range 3 { // servers drop idle connections
		var f *folder
		if f, err = account.open(ctx); err != nil {
			break
		}
		var found string
		found, err = w.watch(ctx, f)
		f.close()
		if err == nil {
			return secret.New([]byte(found)), nil
		}
	}
	if ctx.Err() != nil && w.passed != nil {
		err = fmt.Errorf("a message came, but %w (%w)", w.passed, ctx.Err())
	} else if ctx.Err() != nil {
		err = fmt.Errorf("no message came (%w)", ctx.Err())
	}
	return secret.Value{}, err
}

func (w *waiter) watch(ctx context.Context, f *folder) (string, error) {
	// With nothing there, "*" is an error on some servers.
	var unread imap.NumSet
	if n := f.status.NumMessages; n > 0 {
		unread = imap.SeqSet{{Start: max(n, lookBack) - lookBack + 1, Stop: 0}}
	}
	for seen := imap.UID(0); ; {
		if unread != nil {
			listed, err := f.Fetch(unread, &imap.FetchOptions{UID: true, InternalDate: true}).Collect()
			if err != nil {
				return "", errors.New("the mail server stopped answering")
			}
			listed = slices.DeleteFunc(listed, func(m *imapclient.FetchMessageBuffer) bool { return m.UID <= seen })
			slices.SortFunc(listed, func(a, b *imapclient.FetchMessageBuffer) int { return cmp.Compare(b.UID, a.UID) })
			for _, m := range listed { // newest first, since a new code cancels the last
				seen = max(seen, m.UID)
				// What arrives while the folder is open is fresh whatever the server's clock says, unless it is far older and was moved here.
				arrivedNow := f.status.UIDNext != 0 && m.UID >= f.status.UIDNext && m.InternalDate.After(w.since.Add(-5*time.Minute))
				if m.InternalDate.Before(w.since) && !arrivedNow {
					continue
				}
				if found, err := w.read(f, m.UID); found != "" || err != nil {
					return found, err
				}
			}
		}
		if err := f.wait(ctx); err != nil {
			return "", err
		}
		unread = imap.UIDSet{{Start: max(seen+1, f.status.UIDNext), Stop: 0}}
	}
}

// read returns "" for a message that is not the one awaited.
func (w *waiter) read(f *folder, uid imap.UID) (string, error) {
	key := fmt.Sprint(w.account.Addr(), " ", w.account.Username, " ", w.account.Folder, " ", f.status.UIDValidity, " ", uid)
	if _, taken := used.Load(key); taken {
		return "", nil
	}
	whole := &imap.FetchItemBodySection{Peek: true, Partial: &imap.SectionPartial{Size: maxMessageSize}}
	fetched, err := f.Fetch(imap.UIDSetNum(uid), &imap.FetchOptions{BodySection: []*imap.FetchItemBodySection{whole}}).Collect()
	if err != nil {
		return "", errors.New("the mail server stopped answering")
	}
	if len(fetched) == 0 || len(fetched[0].BodySection) == 0 {
		return "", nil // deleted meanwhile
	}
	raw, found := fetched[0].BodySection[0].Bytes, ""
	defer clear(raw)
	m, passed := parse(raw, w.site)
	if passed == nil {
		found, passed = w.extract(m)
	}
	if passed != nil {
		if w.passed == nil || !errors.Is(passed, errSender) { // other people's mail says least
			w.passed = passed
		}
		return "", nil
	}
	if _, taken := used.LoadOrStore(key, true); taken {
		return "", nil
	}
	time.AfterFunc(time.Hour, func() { used.Delete(key) })
	return found, nil
}

// wait returns when the folder may have changed.
func (f *folder) wait(ctx context.Context) error {
	if !f.Caps().Has(imap.CapIdle) {
		select {
		case <-time.After(pollEvery):
			return f.Noop().Wait()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	idle, err := f.Idle()
	if err != nil {
		return err
	}
	select {
	case <-f.arrived:
	case <-f.Closed():
	}
	return cmp.Or(idle.Close(), idle.Wait())
}
