package detect

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"

	"usher/internal/cdp"
)

const maxFileSize = 32 << 20

// File reads a saved page, with scripts off and no network. Its hidden forms
// count, since the scripts that would show them do not run.
func (r *Reader) File(ctx context.Context, path string) ([]Form, error) {
	html, err := readPage(path)
	if err != nil {
		return nil, err
	}
	if r.offline == nil {
		if err := r.openOffline(ctx); err != nil {
			return nil, err
		}
	}
	forms, err := r.show(ctx, html)
	if err != nil {
		r.offline = nil // one page's trouble is not the next one's
	}
	return forms, err
}

func (r *Reader) show(ctx context.Context, html string) (forms []Form, err error) {
	if err := r.offline.Call(ctx, "html => usherReport.show(html)", nil, html); err != nil {
		return nil, err
	}
	if strings.Contains(strings.ToLower(html), "shadowrootmode") {
		if _, err := r.offline.AdoptClosedRoots(ctx); err != nil {
			return nil, err
		}
	}
	err = r.offline.Call(ctx, "() => usherReport.forms(false)", &forms)
	return forms, err
}

func (r *Reader) openOffline(ctx context.Context) error {
	unconnected, err := r.browser.NewContext(ctx, "")
	if err != nil {
		return err
	}
	tab, err := r.openTab(ctx, unconnected)
	if err != nil {
		return err
	}
	err = cdp.WaitAll(ctx,
		tab.Session.Start("Emulation.setScriptExecutionDisabled", cdp.Params{"value": true}),
		tab.Session.Start("Network.setBlockedURLs", cdp.Params{"urls": []string{"*"}}))
	if err != nil {
		return err
	}
	r.offline, err = tab.Main().Document(ctx)
	return err
}

func readPage(path string) (string, error) {
	file, err := os.Open(path)
	if errors.Is(err, os.ErrNotExist) {
		return "", errors.New("no such file; an address must start with https:// or http://")
	}
	if err != nil {
		return "", errors.Unwrap(err)
	}
	defer file.Close()
	raw, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	switch {
	case err != nil:
		return "", fmt.Errorf("%w; name an HTML file", errors.Unwrap(err))
	case len(raw) > maxFileSize:
		return "", fmt.Errorf("larger than %d MB; save the page as HTML only", maxFileSize>>20)
	}
	// A page saved in part has lost its <meta charset>, and one saved again may contradict it.
	contentType := ""
	if utf8.Valid(raw) {
		contentType = "text/html; charset=utf-8"
	}
	encoding, _, _ := charset.DetermineEncoding(raw, contentType)
	text, err := encoding.NewDecoder().Bytes(raw)
	if err != nil || !bytes.Contains(text, []byte("<")) || bytes.Contains(text[:min(len(text), 512)], []byte{0}) {
		return "", errors.New("not HTML; save the page as HTML only, in UTF-8")
	}
	return strings.TrimPrefix(string(text), "\ufeff"), nil
}
