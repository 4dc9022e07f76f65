package hands

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"

	"usher/internal/cdp"
	"usher/internal/egress"
	"usher/internal/outcome"
	"usher/internal/page"
	"usher/internal/scope"
	"usher/internal/site"
)

var (
	hasScheme   = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]*:`)
	hostAndPort = regexp.MustCompile(`^[^/:]+:\d+([/?#]|$)`)
)

// parseAddress reads an address as a person types it, and applies the gate's rule.
func parseAddress(address string) (string, error) {
	address = strings.TrimSpace(address)
	if !hasScheme.MatchString(address) || hostAndPort.MatchString(address) {
		u, err := url.Parse("//" + address)
		switch {
		case err != nil || u.Hostname() == "":
			return "", fail(BadArgument, "%.200q is not a whole address, such as https://example.com/", address)
		case site.IsLoopback(u.Hostname()):
			address = "http://" + address
		default:
			address = "https://" + address
		}
	}
	if err := scope.CheckURL(address); err != nil {
		return "", fail(Blocked, "%v", err)
	}
	return address, nil
}

// Navigate goes to an address in the current tab, signing in on the way if it is
// on a granted site. If that fails it goes there signed out, and says why.
func (d *Driver) Navigate(ctx context.Context, address string) (string, error) {
	address, err := parseAddress(address)
	if err != nil {
		return "", err
	}
	// The tab starts up while the sign-in runs.
	current, err := d.tab(ctx)
	if err == nil {
		err = d.replaceSilentTab(ctx, current)
	}
	if err != nil {
		return "", err
	}
	signedIn, signedOut := d.signIn(ctx, address)
	text, err := d.leave(ctx, func(t *tab) (string, error) {
		start := time.Now()
		err := t.Wait(ctx, func() bool { return t.Main().State().Loader != "" })
		if err == nil {
			d.did = "Navigating."
			err = t.navigate(ctx, address, start)
		}
		return signedIn, err
	})
	if err == nil && signedOut != nil {
		signedOut.Text += "\n" + text
		return "", signedOut
	}
	return text, err
}

func (d *Driver) signIn(ctx context.Context, address string) (did string, failed *Failure) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return "", nil
	}
	if d.agent.Unverified {
		d.note("The vault is locked, so granted sites are not signed in to; its owner must run `usher unlock`.")
		return "", nil
	}
	var o outcome.Outcome
	var several []string
	d.unlimited(func() { o, several = d.hands.signIn(ctx, d.agent, d.context, u) })
	switch {
	case len(several) > 0:
		return "", &Failure{Reason: SeveralSites, Text: fmt.Sprintf(
			"not signed in: the sites %s all match this address; call request_fill with one of them, then navigate again", strings.Join(several, ", "))}
	case o.Status == "":
		return "", nil
	case o.Status == outcome.Filled:
		return fmt.Sprintf("Signed in to %s.", o.BindingID), nil
	}
	text := fmt.Sprintf("not signed in (%s)", o.Status)
	if o.ApprovalID != "" {
		text += fmt.Sprintf("; its owner must act at %s, and get_approval_status waits for approval_id %s", o.URL, o.ApprovalID)
	}
	if o.RetryAfterMs > 0 {
		text += fmt.Sprintf("; try again in %s", (time.Duration(o.RetryAfterMs) * time.Millisecond).Round(time.Second))
	}
	return "", &Failure{Reason: string(o.Reason), Text: text, Outcome: o}
}

// leave is act for an action that leaves the page whatever the page thinks of it.
func (d *Driver) leave(ctx context.Context, action func(*tab) (string, error)) (string, error) {
	d.leaving.Store(true)
	defer d.leaving.Store(false)
	return d.act(ctx, func(t *tab) (string, error) {
		t.seen = sight{}
		return action(t)
	})
}

func (t *tab) navigate(ctx context.Context, address string, start time.Time) error {
	within, cancel := context.WithTimeout(ctx, navigationLimit)
	defer cancel()
	err := t.Navigate(within, address)
	if err != nil && within.Err() != nil && !errors.Is(context.Cause(ctx), errDialog) {
		t.Session.Start("Page.stopLoading", nil) // a tab takes no other command while it waits for a page
		if ctx.Err() == nil {
			return fail(Timeout, "%s did not answer in %s", clip(address, 200), navigationLimit)
		}
	}
	if invalid, ok := errors.AsType[*cdp.Error](err); ok && invalid.Code != cdp.CodeGone {
		return fail(BadArgument, "%.200q is not a valid address", address)
	}
	failed, ok := errors.AsType[*page.LoadError](err)
	if !ok {
		return err
	}
	if failed.Text == "net::ERR_ABORTED" {
		return nil // a download, or an answer with no content: the page stays
	}
	// The error page arrives just after the error, and would overtake the next navigation.
	_ = t.await(within, func() bool { return !t.Main().State().Navigating })
	return loadFailure(t.driver.context.Scope.Egress.WhySince(start), failed.Text)
}

func loadFailure(why *egress.Error, browserSays string) error {
	switch {
	case why == nil:
		return fail(LoadFailed, "%s", browserSays)
	case why.Refused():
		return fail(Blocked, "%v", why)
	}
	return fail(LoadFailed, "%v", why)
}

// arrival fails if the tab's new page is the guard's refusal or Chromium's error
// page, and otherwise notes an HTTP status that is not a success.
func (t *tab) arrival() error {
	state := t.Main().State()
	var r request
	t.locked(func() { r = *t.log.request(state.Loader) })
	why := t.driver.context.Scope.Egress.Why(state.URL)
	switch {
	case state.Failed && r.status >= 400 && why == nil:
		return fail(LoadFailed, "%s answered HTTP %d with no page", clip(state.URL, 200), r.status)
	case state.Failed, r.status >= 400 && why != nil:
		return loadFailure(why, clip(state.URL, 200)+" did not load "+r.failure)
	case r.status >= 400:
		t.driver.note(fmt.Sprintf("The page came with HTTP status %d.", r.status))
	}
	return nil
}

// Back goes to the previous page of the current tab.
func (d *Driver) Back(ctx context.Context) (string, error) {
	return d.leave(ctx, func(t *tab) (string, error) {
		var history struct {
			Current int `json:"currentIndex"`
			Entries []struct {
				ID  int    `json:"id"`
				URL string `json:"url"`
			} `json:"entries"`
		}
		if err := t.Session.Call(ctx, "Page.getNavigationHistory", nil, &history); err != nil {
			return "", err
		}
		if history.Current < 1 {
			return "", fail(NoMatch, "this tab has no earlier page")
		}
		var moves int
		t.locked(func() { moves = t.moves })
		d.did = "Went back."
		if err := t.Session.Call(ctx, "Page.navigateToHistoryEntry", cdp.Params{"entryId": history.Entries[history.Current-1].ID}, nil); err != nil {
			return "", err
		}
		d.wait(ctx, navigationLimit, func() (moved bool) {
			t.locked(func() { moved = t.moves != moves })
			return moved
		})
		return d.did, nil
	})
}
