// Package portal is the owner's web interface: pages, forms and live views over the
// operations of package owner, which holds the policy.
//
// Serve [New] at the root. Opening a page gets an empty shell. Its script then asks
// for the same address with the visit's token in a header, and is sent the page's
// HTML. There is no cookie, because a browser would send one to every port of the host.
package portal

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"usher/internal/access"
	"usher/internal/config"
	"usher/internal/fleet"
	"usher/internal/importer"
	"usher/internal/owner"
	"usher/internal/scope"
	"usher/internal/secret"
	"usher/internal/session"
	"usher/internal/site"
	"usher/internal/vault"
	"usher/web"
)

// Config is what a Portal shows and acts on.
type Config struct {
	Entrance *owner.Entrance
	// Desk returns a person's sign-ins and their agents' browsers.
	Desk  func(person string) (*session.Manager, *scope.Registry, error)
	Fleet *fleet.Fleet
	// URL is where agents reach the server.
	URL string
	// Home is the folder against which a site's tls.ca_file is read.
	Home string
}

// Portal is an http.Handler.
type Portal struct {
	Config
	routes http.Handler
	trials *trials
}

// New returns a portal, which must be closed before the desks.
func New(c Config) *Portal {
	p := &Portal{Config: c, trials: newTrials()}
	mux := http.NewServeMux()
	mux.Handle("GET /portal/{file}", http.FileServerFS(web.Portal))
	for _, route := range Routes {
		mux.HandleFunc(route.Pattern, func(w http.ResponseWriter, r *http.Request) { p.serve(w, r, route) })
	}
	p.routes = http.NewCrossOriginProtection().Handler(mux)
	return p
}

// Close ends the sign-ins that people have started.
func (p *Portal) Close() { p.trials.close() }

var headers = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
		"form-action 'none'; base-uri 'none'; frame-ancestors 'none'",
	"X-Frame-Options":              "DENY",
	"Referrer-Policy":              "same-origin",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
}

func (p *Portal) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, value := range headers {
		w.Header().Set(name, value)
	}
	p.routes.ServeHTTP(w, r)
}

// visitHeader carries the token. The script always sends it, if only empty.
const visitHeader = "Usher-Visit"

// call is one request. Its Owner is nil on a route that is open to anyone.
type call struct {
	*Portal
	*owner.Owner
	Sessions *session.Manager
	Scopes   *scope.Registry

	w     http.ResponseWriter
	r     *http.Request
	ctx   context.Context
	token string
}

func (p *Portal) serve(w http.ResponseWriter, r *http.Request, route Route) {
	c := &call{Portal: p, w: w, r: r, ctx: r.Context(), token: Token(r)}
	if err := c.admit(route); err != nil {
		c.refuse(err)
	}
}

func (c *call) admit(route Route) error {
	if strings.HasPrefix(strings.ToLower(access.TokenIn(c.r.Header.Get("Authorization"))), "usher_") {
		return refusal{http.StatusForbidden, "an agent's token opens nothing in the portal"}
	}
	scripted := len(c.r.Header.Values(visitHeader)) > 0
	switch {
	case route.Needs == Page && !scripted:
		return c.send(http.StatusOK, "shell", data{"Team": c.Entrance.Team()})
	case route.Needs == Nothing && !scripted:
		return refusal{http.StatusForbidden, "this form works only from the portal's own page"}
	case route.Needs != Nothing:
		if c.Owner = c.Entrance.Who(c.token); c.Owner == nil {
			return c.door()
		}
		var err error
		if c.Sessions, c.Scopes, err = c.Desk(c.Person); err != nil {
			return err
		}
	}
	if err := c.readForm(route); err != nil {
		return err
	}
	if route.Needs == Passphrase {
		if err := c.confirm(); err != nil {
			return err
		}
	}
	return route.serve(c)
}

// readForm keeps uploads in memory, since an export holds passwords.
func (c *call) readForm(route Route) error {
	limit := int64(secret.MaxSize * 4)
	if route.Needs == Passphrase {
		limit += max(importer.MaxFileSize, site.MaxFileSize)
	}
	c.r.Body = http.MaxBytesReader(c.w, c.r.Body, limit)
	err := errors.Join(c.r.ParseForm(), c.r.ParseMultipartForm(limit))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return refusal{http.StatusRequestEntityTooLarge, "that is too large; a file can be at most 64 MiB"}
	}
	return nil
}

// confirm asks for the passphrase again. The script answers its refusal with a prompt, and sends the form once more.
func (c *call) confirm() error {
	if owner.Named(c.token) {
		return c.confirmPerson()
	}
	passphrase := c.secret("passphrase")
	if passphrase.IsZero() {
		return refusal{http.StatusPreconditionRequired, ""}
	}
	err := c.Entrance.Confirm(c.ctx, passphrase)
	if errors.Is(err, vault.ErrPassphrase) {
		return refusal{http.StatusPreconditionRequired, "wrong passphrase"}
	}
	return err
}

// refusal is an error with a status of its own.
type refusal struct {
	status int
	text   string
}

func (r refusal) Error() string { return r.text }

func (c *call) refuse(err error) {
	status := http.StatusUnprocessableEntity
	if r, ok := errors.AsType[refusal](err); ok {
		status = r.status
	} else if errors.Is(err, owner.ErrNotAdmin) {
		status = http.StatusForbidden
	} else if _, ok := errors.AsType[access.TooManyGuesses](err); ok {
		status = http.StatusTooManyRequests
	}
	http.Error(c.w, sentence(err.Error()), status)
}

// text returns a field of the form or the query, without the spaces that pasting brings.
func (c *call) text(name string) string { return strings.TrimSpace(c.r.FormValue(name)) }

// list splits a field's values at commas and spaces.
func (c *call) list(name string) []string { return config.Split(c.r.Form[name]) }

func (c *call) secret(name string) secret.Value { return secret.New([]byte(c.r.PostFormValue(name))) }

// id is the site, agent, node or approval that the path names.
func (c *call) id() string { return c.r.PathValue("id") }

// done answers a form that has worked: the script goes to a page, or with "" stays, and shows the notice.
func (c *call) done(err error, page, notice string) error {
	if err == nil {
		c.json(map[string]string{"page": page, "notice": notice})
	}
	return err
}
