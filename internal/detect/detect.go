// Package detect shows what the page script's detector makes of a saved page or
// a live one. Open a Reader, and give it any number of pages. It types nothing,
// presses nothing and needs no vault; signing in belongs to package cleanroom.
package detect

import (
	"context"

	"usher/internal/browser"
	"usher/internal/page"
	"usher/web"
)

var script = web.Script("dom", "words", "phrases", "boxes", "buttons", "groups", "detect", "changes", "report")

// Form is a group of fields that are sent together.
type Form struct {
	Kind   string  `json:"kind"` // login, signup or other
	Fields []Field `json:"fields"`
	Submit *Button `json:"submit,omitempty"`
	// Frame is the address of the iframe that holds the form, whose elements
	// are then the ones counted.
	Frame string `json:"frame,omitempty"`
}

// Field is a box that takes a credential.
type Field struct {
	Index int    `json:"index"` // among the document's <input> elements, from 0
	Name  string `json:"name"`
	Role  string `json:"role"` // username, password, new_password or code
}

// Button sends a form.
type Button struct {
	Element int    `json:"element"` // among all the document's elements, from 0
	Label   string `json:"label"`
}

// Reader reads pages one at a time.
type Reader struct {
	browser *browser.Browser
	offline *page.Document // where saved pages are shown in turn
}

// Open starts a browser, which runs until Close.
func Open(ctx context.Context) (*Reader, error) {
	b, err := browser.Launch(ctx, browser.Options{})
	if err != nil {
		return nil, err
	}
	return &Reader{browser: b}, nil
}

// Close stops the browser.
func (r *Reader) Close() { r.browser.Close() }

func (r *Reader) openTab(ctx context.Context, in *browser.Context) (*page.Page, error) {
	target, err := in.NewTab(ctx)
	if err != nil {
		return nil, err
	}
	return page.Attach(ctx, r.browser.Root, target, page.Options{Script: script})
}
