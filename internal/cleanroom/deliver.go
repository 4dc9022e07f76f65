package cleanroom

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"time"

	"usher/internal/outcome"
	"usher/internal/page"
	"usher/internal/secret"
	"usher/internal/site"
	"usher/internal/vault"
	"usher/internal/view"
)

// place is where a value may go, as judged here and checked again in the page. See deliver.js.
type place struct {
	Refs      []int    `json:"refs"`
	Origin    string   `json:"origin"`
	Ancestors []string `json:"ancestors"`
	Actions   []string `json:"actions"`
	Secure    bool     `json:"secure"`
	Password  bool     `json:"password"`
	Deadline  int64    `json:"deadline"`

	document *page.Document
	secret   bool
	seen     *vault.Sighting // set for a secret
}

// placeFor judges fields in a frame as the place for a secret, or for a value that is none.
func (r *run) placeFor(tab *view.Tab, frame *view.Frame, isSecret bool, fields ...view.Field) (*place, error) {
	allowed := func(address string, strictly bool) bool {
		u, err := url.Parse(address)
		if err != nil {
			return false
		}
		if strictly {
			return r.job.Account.MayType(u)
		}
		return r.traffic.hosts.Match(u) && (r.job.Site.Secure(u) || r.job.Account.Secure(u))
	}
	var chain []string
	for f := frame.Document.Frame; f != nil; f = f.Parent() {
		chain = append(chain, f.ID)
	}
	if err := r.traffic.strayed(func(s stray) bool { return slices.Contains(chain, s.frameID) }); err != nil {
		return nil, r.staleOr(err)
	}
	for _, id := range chain {
		holder := tab.Find(func(f *view.Frame) bool { return f.Document.Frame.ID == id })
		switch {
		case holder == nil || holder.Origin == "":
			return nil, errAgain
		case allowed(holder.Origin, isSecret && holder == frame):
		case holder == tab.Top():
			return nil, stop(outcome.OriginNotAllowed, "the form is at %s, where the site's secrets may not be typed", holder.Origin)
		default:
			return nil, stop(outcome.FrameOriginMismatch, "the form is in a frame from %s, where the site's secrets may not be typed", holder.Origin)
		}
	}
	p := &place{Origin: frame.Origin, Ancestors: frame.Ancestors, Secure: !r.job.Account.AllowHTTP && isSecret, document: frame.Document, secret: isSecret}
	for _, field := range fields {
		p.Refs = append(p.Refs, field.Ref)
		for _, action := range field.Actions {
			u, err := url.Parse(action)
			if err != nil || !allowed(action, isSecret) {
				return nil, stop(outcome.FormActionNotAllowed, "the form would be sent to %s, which is not among the site's hosts", r.shown(action))
			}
			p.Actions = append(p.Actions, site.Origin(u), u.Scheme+"://"+u.Host)
		}
	}
	if isSecret {
		p.seen = r.sight(tab, frame, chain, fields[0])
	}
	return p, nil
}

// refusals are what deliver.js can answer.
var refusals = map[string]error{
	"timeout":                 context.DeadlineExceeded,
	"generation_stale":        errStale,
	"frame_origin_mismatch":   stop(outcome.FrameOriginMismatch, "the frame's origin changed, or is not a secure context"),
	"origin_not_allowed":      stop(outcome.OriginNotAllowed, "the page around the form changed"),
	"form_action_not_allowed": stop(outcome.FormActionNotAllowed, "the form's address changed as it was being filled"),
	"not_password":            errNotPassword,
	"wrong_length":            stop(outcome.CodeNeeded, "the code does not fit the page's boxes"),
	"replaced":                errReplaced,
	"unfocused":               errReplaced,
}

var errNotPassword = stop(outcome.PolicyDenied, "a password goes only into a password field, and this is not one")

// errReplaced means that the field went, or gave the focus away, before anything was typed.
var errReplaced = errors.New("the field was replaced or lost the focus")

// insert makes the one call that checks the page and types. It reports whether the page kept the value whole.
func (r *run) insert(ctx context.Context, p *place, value string) (kept bool, err error) {
	if p.document.Frame.State().Navigating {
		return false, page.ErrGone
	}
	p.Deadline = r.deadline.Load()
	if limit, ok := ctx.Deadline(); ok {
		p.Deadline = min(p.Deadline, limit.UnixMilli())
	}
	var result struct {
		Refused string `json:"refused"`
		Kept    bool   `json:"kept"`
	}
	if err := p.document.Call(ctx, "(...args) => usherDeliver.insert(...args)", &result, p, value, p.secret); err != nil {
		return false, err
	}
	return result.Kept, refusals[result.Refused]
}

// deliver types a secret.
func (r *run) deliver(ctx context.Context, p *place, value secret.Value) (kept bool, err error) {
	if !p.secret {
		return false, errors.New("the place was not judged for a secret")
	}
	if err := r.guard(ctx); err != nil {
		return false, err
	}
	r.withhold(value)
	before := time.Now()
	value.Use(func(plain []byte) { kept, err = r.insert(ctx, p, string(plain)) })
	// Only a refusal shows that nothing was typed.
	_, refused := errors.AsType[*Stop](err)
	if !refused && !errors.Is(err, errReplaced) && r.secretAt.IsZero() {
		r.secretAt = before
	}
	return kept, err
}

// withhold keeps a secret out of what agents get. A password that is the user's
// own name is in every session and every answer, so there is no keeping it out.
func (r *run) withhold(value secret.Value) {
	if !value.Equal(secret.New([]byte(r.job.Account.Username))) {
		r.typed.add(value)
	}
}

// fill types a value that is no secret into a field.
func (r *run) fill(ctx context.Context, tab *view.Tab, frame *view.Frame, field view.Field, value string) error {
	p, err := r.placeFor(tab, frame, false, field)
	if err == nil {
		_, err = r.insert(ctx, p, value)
	}
	return err
}

// fillFields types those of the owner's further values whose fields the frame shows, and returns the fields.
func (r *run) fillFields(ctx context.Context, tab *view.Tab, frame *view.Frame, fields site.Fields) ([]view.Field, error) {
	var filled []view.Field
	for _, wanted := range fields {
		if field, ok := frame.Matches[wanted.Selector]; ok && !field.Disabled {
			if err := r.fill(ctx, tab, frame, field, wanted.Value); err != nil {
				return nil, err
			}
			r.note("fill %s", wanted.Selector)
			filled = append(filled, field)
		}
	}
	return filled, nil
}

// maskedScreenshot shows the front tab with every field, and any text that repeats a secret, hidden.
func (r *run) maskedScreenshot(ctx context.Context) ([]byte, error) {
	var secrets []string
	for _, v := range r.typed.list() {
		v.Use(func(plain []byte) { secrets = append(secrets, string(plain)) })
	}
	tab := r.cell.front()
	for _, f := range tab.Frames() {
		document := f.Current()
		if document == nil {
			continue
		}
		// A frame from elsewhere is not given the secrets, even in usher's own world.
		known := secrets
		if u, err := url.Parse(f.State().URL); err != nil || !r.job.Account.MayType(u) {
			known = nil
		}
		if err := document.Call(ctx, "secrets => usherDeliver.mask(secrets)", nil, known); err != nil {
			return nil, err
		}
	}
	return tab.Screenshot(ctx)
}
