package probe

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"usher/internal/browser"
	"usher/internal/cdp"
	"usher/internal/page"
	"usher/internal/site"
	"usher/internal/view"
	"usher/web"
)

var requestScript = view.Script + web.Script("request")

// longestChallenge is how long a bot check gets to clear by itself.
const longestChallenge = 15 * time.Second

// Browser is a Client for sites that refuse any other. Each request gets an
// empty context from Open, which done destroys.
type Browser struct {
	Open func(ctx context.Context) (c *browser.Context, done func(), err error)
}

// Do implements Client. If a GET meets a bot check, the page is shown, as it
// would be to a person, and the request is made again once the check has cleared.
func (b Browser) Do(ctx context.Context, r *Request, state *page.State) (*Response, error) {
	c, done, err := b.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	if err := c.SetCookies(ctx, state.Cookies); err != nil {
		return nil, err
	}
	id, err := c.NewTab(ctx)
	if err != nil {
		return nil, err
	}
	call := &pageCall{request: r}
	if call.page, err = page.Attach(ctx, c.Browser.Root, id, page.Options{Script: requestScript, OnEvent: call.onEvent}); err != nil {
		return nil, err
	}
	response, err := call.send(ctx)
	if err == nil && r.Method == http.MethodGet && Summarise(r.URL, response, "").Challenge && call.sitOut(ctx) {
		response, err = call.send(ctx)
	}
	if err != nil {
		return nil, err
	}
	cookies, err := c.Cookies(ctx)
	if err != nil {
		return nil, err
	}
	// Only this host's cookies can have changed for a reason that concerns the session.
	kept := state.Cookies[:0:0]
	for _, cookie := range state.Cookies {
		if !cookie.ForHost(cookieHost(r.URL)) {
			kept = append(kept, cookie)
		}
	}
	for _, cookie := range cookies {
		if cookie.ForHost(cookieHost(r.URL)) {
			kept = append(kept, cookie)
		}
	}
	state.Cookies = kept
	return response, nil
}

type pageCall struct {
	page    *page.Page
	request *Request

	mu       sync.Mutex
	response *Response
}

// send makes the request from an empty page at the site's origin, which the site never serves.
func (c *pageCall) send(ctx context.Context) (*Response, error) {
	r := c.request
	patterns := []cdp.Params{{"resourceType": "Document"}, {"requestStage": "Response"}}
	if err := c.page.Session.Call(ctx, "Fetch.enable", cdp.Params{"patterns": patterns}, nil); err != nil {
		return nil, err
	}
	defer c.page.Session.Start("Fetch.disable", nil)
	if err := c.page.Navigate(ctx, site.Origin(r.URL)+"/"); err != nil {
		return nil, err
	}
	document, err := c.page.Main().Document(ctx)
	if err != nil {
		return nil, err
	}
	headers := [][2]string{}
	for name, values := range r.Header {
		for _, value := range values {
			headers = append(headers, [2]string{name, value})
		}
	}
	var body []byte
	err = document.Call(ctx, "request => usherRequest.send(request)", &body,
		cdp.Params{"url": r.URL.String(), "method": r.Method, "headers": headers, "body": r.Body, "limit": r.Limit})
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil || c.response == nil {
		return nil, errors.Join(err, errors.New("the browser got no answer"))
	}
	c.response.Body, c.response.Cut = body[:min(len(body), r.Limit)], len(body) > r.Limit
	return c.response, nil
}

func (c *pageCall) onEvent(s *cdp.Session, m cdp.Message) {
	var e struct {
		ID      string `json:"requestId"`
		Type    string `json:"resourceType"`
		Status  int    `json:"responseStatusCode"`
		Request struct {
			URL string `json:"url"`
		} `json:"request"`
		Headers []struct {
			Name  string `json:"name"`
			Value string `json:"value"`
		} `json:"responseHeaders"`
	}
	if m.Method != "Fetch.requestPaused" || m.Decode(&e) != nil {
		return
	}
	if e.Type == "Document" {
		s.Start("Fetch.fulfillRequest", cdp.Params{
			"requestId": e.ID, "responseCode": 200, "body": []byte(`<link rel="icon" href="data:,">`),
			"responseHeaders": []cdp.Params{{"name": "Content-Type", "value": "text/html"}},
		})
		return
	}
	if e.Status != 0 && e.Type != "Other" {
		response := &Response{Status: e.Status, Header: http.Header{}}
		for _, header := range e.Headers {
			response.Header.Add(header.Name, header.Value)
		}
		response.Header.Del("Content-Encoding") // the browser has decoded the body
		c.mu.Lock()
		c.response = response
		c.mu.Unlock()
	}
	s.Start("Fetch.continueRequest", cdp.Params{"requestId": e.ID})
}

// sitOut shows the site's front page until it has replaced itself with one that is no check.
func (c *pageCall) sitOut(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, longestChallenge)
	defer cancel()
	if c.page.Navigate(ctx, site.Origin(c.request.URL)+"/") != nil {
		return false
	}
	return c.page.Wait(ctx, func() bool {
		tab, err := view.Of(ctx, c.page, view.Hints{})
		return err == nil && tab.Top().State.Parsed && tab.Challenge() != view.Interstitial
	}) == nil
}
