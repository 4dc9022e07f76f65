package detect

import (
	"context"
	"errors"
	"net/url"
	"time"

	"usher/internal/egress"
	"usher/internal/page"
	"usher/internal/site"
)

const (
	// A page with a form is taken as finished once it has been still for settled;
	// one without gets until lateForm to make one.
	settled  = 100 * time.Millisecond
	lateForm = 2 * time.Second
	// restless is how long a page that never stops changing is watched.
	restless = 8 * time.Second
)

// URL reads a live page and its frames, in a context of its own. The page may
// reach the public web and, of local addresses, only its own origin.
func (r *Reader) URL(ctx context.Context, guard *egress.Guard, address *url.URL) ([]Form, error) {
	client := guard.Client(func() egress.Rules { return egress.Rules{Local: site.Hosts{site.HostOf(address)}} })
	proxy, err := client.Listen()
	if err != nil {
		return nil, err
	}
	defer proxy.Close()
	guarded, err := r.browser.NewContext(ctx, proxy.Addr())
	if err != nil {
		return nil, err
	}
	defer guarded.Close()
	tab, err := r.openTab(ctx, guarded)
	if err != nil {
		return nil, err
	}
	start := time.Now()
	if err := tab.Navigate(ctx, address.String()); err != nil {
		if why := client.WhySince(start); why != nil {
			return nil, why
		}
		return nil, err
	}
	forms, err := watch(ctx, tab)
	if err == nil && tab.Main().State().Failed {
		if why := client.WhySince(start); why != nil {
			return nil, why
		}
		return nil, errors.New("it leads to a page that does not load")
	}
	return forms, err
}

// watch looks at the tab after each change, until it has come to rest.
func watch(ctx context.Context, tab *page.Page) ([]Form, error) {
	if err := tab.Wait(ctx, func() bool { return tab.Main().State().Parsed }); err != nil {
		return nil, err
	}
	for start := time.Now(); ; {
		changed := tab.Changed()
		forms, err := look(ctx, tab)
		if err != nil && (!errors.Is(err, page.ErrGone) || tab.Closed()) {
			return nil, err
		}
		left := restless - time.Since(start)
		if left <= 0 {
			return forms, err
		}
		if err == nil && len(tab.InFlight()) == 0 {
			if left = lateForm; len(forms) > 0 {
				left = settled
			}
		}
		select {
		case <-changed:
		case <-time.After(left):
			return forms, err
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func look(ctx context.Context, tab *page.Page) ([]Form, error) {
	var all []Form
	for _, frame := range tab.Frames() {
		forms, err := lookIn(ctx, frame)
		if err != nil && frame == tab.Main() {
			return nil, err
		}
		for _, form := range forms {
			if frame != tab.Main() {
				form.Frame = frame.State().URL
			}
			all = append(all, form)
		}
	}
	return all, nil
}

func lookIn(ctx context.Context, frame *page.Frame) (forms []Form, err error) {
	document := frame.Current()
	if document == nil {
		return nil, page.ErrGone
	}
	if _, err := document.AdoptClosedRoots(ctx); err != nil {
		return nil, err
	}
	err = document.Call(ctx, "() => (usherChanges.arm(usherDom.roots()), usherReport.forms(true))", &forms)
	return forms, err
}
