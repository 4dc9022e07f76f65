package owner

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"sync"
	"time"

	"usher/internal/access"
	"usher/internal/egress"
	"usher/internal/site"
)

// Webhook tells an address of each request that waits for the vault's first person.
// What it sends gives no authority, and the answer is not read.
type Webhook struct {
	URL *url.URL
	// Page is where the person answers.
	Page   string
	Access *access.Access
	Guard  *egress.Guard
	Log    *slog.Logger
}

// Start announces requests until stop, those that are waiting already too.
func (w Webhook) Start() (stop func()) {
	named := egress.Rules{Local: site.Hosts{site.HostOf(w.URL)}}
	transport := w.Guard.Client(func() egress.Rules { return named }).Transport(nil)
	ctx, cancel := context.WithCancel(context.Background())
	var sending sync.WaitGroup
	var mu sync.Mutex
	told := map[string]bool{}
	look := func() {
		mu.Lock()
		defer mu.Unlock()
		if w.Access.Locked() || ctx.Err() != nil {
			return
		}
		queue, err := w.Access.Queue(w.Access.Vault.Person())
		if err != nil {
			w.Log.Error("the approvals cannot be read for the webhook", "error", err)
			return
		}
		waiting := map[string]bool{}
		for _, ap := range queue {
			// Of several replicas, only the person's home speaks.
			if waiting[ap.ID] = true; !told[ap.ID] && !w.Access.Vault.DB.Elsewhere(ap.Person) {
				sending.Go(func() { w.deliver(ctx, transport, ap) })
			}
		}
		told = waiting
	}
	unwatch := w.Access.Watch(func(c access.Change) {
		if c.Kind == access.ApprovalChanged || c.Kind == access.Unlocked {
			look()
		}
	})
	look()
	return func() {
		unwatch()
		mu.Lock()
		cancel()
		mu.Unlock()
		sending.Wait()
		transport.CloseIdleConnections()
	}
}

func (w Webhook) deliver(ctx context.Context, transport http.RoundTripper, ap *access.Approval) {
	text := fmt.Sprintf("usher: %s is waiting for you on %s (%s). %s", ap.Agent, ap.Site, ap.Reason, w.Page)
	body, _ := json.Marshal(map[string]any{ // strings and a time cannot fail
		"text": text, "content": text, // as Slack and Discord take it
		"id": ap.ID, "agent": ap.Agent, "site": ap.Site, "action": ap.Action, "reason": ap.Reason, "expires": ap.Expires.UTC(), "url": w.Page,
	})
	var err error
	for _, wait := range []time.Duration{0, 2 * time.Second, 20 * time.Second} {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		if err = w.post(ctx, transport, body); err == nil {
			return
		}
	}
	// The path is left out, since it is often the receiver's token.
	w.Log.Warn("the approval webhook failed", "host", w.URL.Host, "error", err)
}

func (w Webhook) post(ctx context.Context, transport http.RoundTripper, body []byte) error {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.URL.String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if password, ok := w.URL.User.Password(); ok {
		request.SetBasicAuth(w.URL.User.Username(), password)
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it answered %d", response.StatusCode)
	}
	return nil
}
