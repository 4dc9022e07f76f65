package hands

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"usher/internal/cdp"
	"usher/internal/page"
)

// downloadLimit is how long Download waits for a file that is arriving.
const downloadLimit = 10 * time.Minute

func (d *Driver) fileFailure(err error) error {
	if missing, ok := errors.AsType[*fs.PathError](err); ok && errors.Is(err, fs.ErrNotExist) {
		return fail(NoMatch, "there is no %.200q in this agent's folder, %s", missing.Path, d.context.Scope.Files.Dir)
	}
	return fail(Blocked, "%v", err)
}

// Save writes a file in the agent's folder and says where.
func (d *Driver) Save(name string, content []byte) (string, error) {
	path, err := d.context.Scope.Files.Put(name, bytes.NewReader(content))
	if err != nil {
		return "", d.fileFailure(err)
	}
	return "Saved to " + path, nil
}

// Upload gives files from the agent's folder to the open file chooser, or cancels
// it if there are none. A target is a file input, or else what opens the chooser.
func (d *Driver) Upload(ctx context.Context, paths []string, target string) (string, error) {
	staged, err := d.context.Stage(paths)
	if err != nil {
		return "", d.fileFailure(err)
	}
	return d.act(ctx, func(t *tab) (string, error) {
		c, err := t.chooserFor(ctx, target)
		if err != nil {
			return "", err
		}
		if len(paths) > 1 && c.Mode != "selectMultiple" {
			return "", fail(BadArgument, "this field takes one file")
		}
		t.locked(func() { t.chooser = nil })
		if len(paths) == 0 {
			return "Cancelled the file chooser.", nil
		}
		names := make([]string, len(paths))
		for i, path := range paths {
			names[i] = filepath.Base(path)
		}
		d.did = "Chose " + strings.Join(names, ", ") + "."
		err = c.session.Call(ctx, "DOM.setFileInputFiles", cdp.Params{"files": staged, "backendNodeId": c.Node}, nil)
		if _, refused := errors.AsType[*cdp.Error](err); refused {
			return "", fail(StaleRef, "the file field is not on the page any more")
		}
		if err == nil {
			err = unlessGone(t.drain(ctx, true)) // upload widgets start from a timer
		}
		return d.did, err
	})
}

func (t *tab) chooserFor(ctx context.Context, target string) (c *chooser, err error) {
	if target != "" {
		doc, element, err := t.element(ctx, target)
		if err != nil {
			return nil, err
		}
		c = &chooser{session: doc.Session}
		if err := doc.Call(ctx, "el => el.type !== 'file' ? '' : el.multiple ? 'selectMultiple' : 'selectSingle'", &c.Mode, element); err != nil {
			return nil, err
		}
		if c.Mode != "" {
			c.Node, err = nodeOf(ctx, doc, element)
			return c, err
		}
		t.locked(func() { t.chooser = nil })
		if _, err := t.click(ctx, target, page.Gesture{}, nil); err != nil {
			return nil, err
		}
	}
	open := func() bool {
		t.locked(func() { c = t.chooser })
		return c != nil
	}
	if !open() && (target == "" || !t.driver.wait(ctx, requestLimit, open)) {
		return nil, fail(NoMatch, "no file chooser is open; give as target the file field, or the control that opens one")
	}
	return c, nil
}

// Download saves an address, or what a link leads to, in the agent's folder, even
// if the browser would show it instead. Any other target is clicked.
func (d *Driver) Download(ctx context.Context, address, target string) (string, error) {
	const save = "href => { const a = document.createElement('a'); Object.assign(a, { href, download: '' }).click() }"
	t, err := d.tab(ctx)
	if err != nil {
		return "", err
	}
	doc, address, err := t.link(ctx, address, target)
	switch {
	case err != nil:
	case address == "":
		_, err = t.click(ctx, target, page.Gesture{}, nil)
	default:
		if address, err = parseAddress(address); err == nil {
			err = doc.Call(ctx, save, nil, address)
		}
	}
	if err != nil {
		return "", err
	}
	loader, saved := t.Main().State().Loader, 0
	d.wait(ctx, navigationLimit, func() bool { return d.caused.began > 0 || t.Main().State().Loader != loader })
	d.unlimited(func() {
		d.wait(ctx, downloadLimit, func() bool { saved = d.caused.saved; return d.running == 0 })
	})
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	if saved == 0 {
		return "", fail(LoadFailed, "nothing was saved; a file that the browser can show is saved only from a page of its own site")
	}
	return fmt.Sprintf("Files saved: %d.", saved), nil
}

// link resolves an address against the page, or returns where the target leads.
func (t *tab) link(ctx context.Context, address, target string) (doc *page.Document, href string, err error) {
	if target == "" {
		if doc, err = t.Main().Document(ctx); err == nil {
			err = doc.Call(ctx, "address => URL.parse(address, document.baseURI)?.href ?? address", &href, address)
		}
		return doc, href, err
	}
	doc, element, err := t.element(ctx, target)
	if err == nil {
		err = doc.Call(ctx, `el => (el instanceof HTMLImageElement && !el.closest('a[href]') ? el.currentSrc :
			el.closest('a[href]:not([href^="#"],[href^="javascript:"],[download])')?.href) ?? ''`, &href, element)
	}
	return doc, href, err
}
