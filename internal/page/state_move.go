package page

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"strings"

	"usher/internal/browser"
	"usher/internal/cdp"
	"usher/web"
)

// The scripts travel inside each call, so that a page needs no preparing.
var (
	readFunction  = "(room) => {" + web.Script("clone", "state") + "return usherState.read(room)}"
	writeFunction = "(json) => {" + web.Script("clone", "state") + "return usherState.write(json)}"
)

// ReadStorage reads the storage of the document's origin, in one call. In a
// cross-site frame that is the frame's partition, not the origin's own.
func (d *Document) ReadStorage(ctx context.Context) (OriginState, error) {
	var stored OriginState
	err := d.Call(ctx, readFunction, &stored, MostDatabaseBytes)
	return stored, err
}

// ReadWebStorage is ReadStorage without IndexedDB, which is slow to open.
func (d *Document) ReadWebStorage(ctx context.Context) (OriginState, error) {
	var stored OriginState
	err := d.Call(ctx, readFunction, &stored, 0)
	return stored, err
}

// ReadOrigins reads the storage of origins that no frame is at, through a [Stub].
// sessionStorage belongs to a tab, so there is none.
func ReadOrigins(ctx context.Context, c *browser.Context, origins ...string) ([]OriginState, error) {
	stub := NewStub(c.Browser, c.NewTab)
	defer stub.Close()
	all := make([]OriginState, len(origins))
	for i, origin := range origins {
		var err error
		if all[i], err = stub.Read(ctx, origin); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// WriteState adds a state's cookies, localStorage and IndexedDB to a context. It
// opens a page only if there is storage. For sessionStorage see [Page.SeedSession].
func WriteState(ctx context.Context, c *browser.Context, s State) error {
	if err := WriteCookies(ctx, c, s.Cookies); err != nil {
		return err
	}
	stub := NewStub(c.Browser, c.NewTab)
	defer stub.Close()
	for _, o := range s.Origins {
		if err := stub.Write(ctx, o); err != nil {
			return err
		}
	}
	return nil
}

// WriteCookies sets cookies in order, in one call. One that Chromium finds
// invalid is left out, as it would be if a site had sent it.
func WriteCookies(ctx context.Context, c *browser.Context, cookies []browser.Cookie) error {
	err := c.SetCookies(ctx, cookies)
	if failure, ok := errors.AsType[*cdp.Error](err); !ok || !isAboutCookie(failure) {
		return err
	}
	if len(cookies) == 1 {
		return nil
	}
	half := len(cookies) / 2
	return errors.Join(WriteCookies(ctx, c, cookies[:half]), WriteCookies(ctx, c, cookies[half:]))
}

// isAboutCookie tells a bad cookie from a context that has gone, which has the same code.
func isAboutCookie(failure *cdp.Error) bool {
	return (failure.Code == cdp.CodeInvalid || failure.Code == cdp.CodeRefused) && !strings.Contains(failure.Message, "browser context")
}

// Stub is a tab of usher's own that visits origins to reach their storage. usher
// answers its requests, so neither the site nor a service worker gets one. The
// tab opens on first use.
type Stub struct {
	root   *cdp.Session
	newTab func(context.Context) (targetID string, err error)
	target string
	page   *Page
}

// NewStub returns a stub, which must be closed. newTab opens a blank tab in b.
func NewStub(b *browser.Browser, newTab func(context.Context) (targetID string, err error)) *Stub {
	return &Stub{root: b.Root, newTab: newTab}
}

// Close closes the tab. Further use opens another.
func (s *Stub) Close() {
	if s.target != "" {
		s.root.Start("Target.closeTarget", cdp.Params{"targetId": s.target})
		s.target, s.page = "", nil
	}
}

func (s *Stub) open(ctx context.Context) (err error) {
	if s.page != nil {
		return nil
	}
	s.Close()
	if s.target, err = s.newTab(ctx); err != nil {
		return err
	}
	s.page, err = Attach(ctx, s.root, s.target, Options{
		Setup: func(session *cdp.Session) {
			session.Start("Network.setBypassServiceWorker", cdp.Params{"bypass": true})
			session.Start("Fetch.enable", nil)
		},
		OnEvent: answerBlank,
	})
	return err
}

func answerBlank(session *cdp.Session, m cdp.Message) {
	var paused struct {
		ID string `json:"requestId"`
	}
	if m.Method == "Fetch.requestPaused" && m.Decode(&paused) == nil {
		session.Start("Fetch.fulfillRequest", cdp.Params{
			"requestId": paused.ID, "responseCode": 200, "body": []byte(`<link rel=icon href="data:,">`),
			"responseHeaders": []cdp.Params{{"name": "Content-Type", "value": "text/html"}},
		})
	}
}

func (s *Stub) call(ctx context.Context, origin, function string, result, arg any) error {
	if err := s.open(ctx); err != nil {
		return err
	}
	if err := s.page.Navigate(ctx, origin+"/"); err != nil {
		return fmt.Errorf("reaching the storage of %s: %w", origin, err)
	}
	d, err := s.page.Main().Document(ctx)
	if err != nil {
		return err
	}
	return d.Call(ctx, function, result, arg)
}

// Read returns an origin's localStorage and IndexedDB.
func (s *Stub) Read(ctx context.Context, origin string) (OriginState, error) {
	var stored OriginState
	err := s.call(ctx, origin, readFunction, &stored, MostDatabaseBytes)
	if err == nil && stored.Origin != origin {
		// Strict transport security has moved it to https, so no page can be at the origin.
		stored = OriginState{Origin: origin}
	}
	return stored, err
}

// Write replaces an origin's localStorage, and the databases that o names. If o
// has neither, it does nothing.
func (s *Stub) Write(ctx context.Context, o OriginState) error {
	if !o.lasting() {
		return nil
	}
	return s.write(ctx, o)
}

func (s *Stub) write(ctx context.Context, o OriginState) error {
	o.Session = nil
	return s.call(ctx, o.Origin, writeFunction, nil, asJSON(o))
}

// Replace is Write for an origin that is in use: all else that it stores goes,
// but for its cookies and its tabs' sessionStorage.
func (s *Stub) Replace(ctx context.Context, o OriginState) error {
	if err := s.clear(ctx, o.Origin, otherStorage); err != nil {
		return err
	}
	return s.write(ctx, o)
}

// Clear removes all that an origin stores but its cookies.
func (s *Stub) Clear(ctx context.Context, origin string) error {
	return s.clear(ctx, origin, allStorage)
}

func (s *Stub) clear(ctx context.Context, origin, kinds string) error {
	if err := s.open(ctx); err != nil {
		return err
	}
	return clearOrigin(ctx, s.page.Session, origin, kinds)
}

// Chromium takes local_storage to include every tab's sessionStorage, and tells
// the tabs some time later.
const (
	otherStorage = "indexeddb,cache_storage,service_workers,file_systems"
	allStorage   = "local_storage," + otherStorage
)

// clearOrigin needs a tab's session, since that is what names the context.
func clearOrigin(ctx context.Context, session *cdp.Session, origin, kinds string) error {
	return session.Call(ctx, "Storage.clearDataForOrigin", cdp.Params{"origin": origin, "storageTypes": kinds}, nil)
}

// asJSON is for strings and this package's own types, which always marshal.
func asJSON(v any) string {
	text, _ := json.Marshal(v, jsontext.AllowInvalidUTF8(true))
	return string(text)
}
