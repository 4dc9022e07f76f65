package session

import (
	"crypto/rand"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"regexp"
	"slices"

	"usher/internal/access"
	"usher/internal/browser"
	"usher/internal/cleanroom"
	"usher/internal/outcome"
	"usher/internal/page"
	"usher/internal/probe"
	"usher/internal/site"
	"usher/internal/vault"
)

var lenient = jsontext.AllowInvalidUTF8(true)

// record is a stored session: the one that all agents share, or an agent's copy for http_request.
type record struct {
	cleanroom.Session
	// Version names one sign-in.
	Version string `json:"version"`
	// Taken is set once a session that cannot be shared has gone to its one user.
	Taken bool `json:"taken,omitzero"`
}

// Imported returns the stored form of a session that the owner brings. It is
// proved, and its probe learned, when an agent first asks for it.
func Imported(s site.Site, state page.State) ([]byte, error) {
	return json.Marshal(record{Hosts: s.Apps(), State: state, Version: rand.Text()})
}

// exclusive reports whether two copies of the session would end each other.
func (r *record) exclusive() bool { return r.Rotates || probe.HasRefreshToken(r.State) }

func (r *record) version() string {
	if r == nil {
		return ""
	}
	return r.Version
}

// proved is false for an imported session.
func (r *record) proved() bool { return r.Probe.Page.URL != "" }

func load[T any](p *access.Permit, kind vault.BlobKind, own bool) (*T, error) {
	data, err := p.Load(kind, own)
	if err != nil || data == nil {
		return nil, err
	}
	value := new(T)
	if err := json.Unmarshal(data, value); err != nil {
		return nil, fmt.Errorf("%w: the stored %s cannot be read", outcome.Because(outcome.BackendUnavailable), kind)
	}
	return value, nil
}

func blob(kind vault.BlobKind, own bool, value any) access.Blob {
	// These types always marshal; a site's stray bytes become U+FFFD, as they do in Chromium.
	data, _ := json.Marshal(value, lenient)
	return access.Blob{Kind: kind, Own: own, Data: data}
}

var deviceName = regexp.MustCompile(`(?i)device|trust|2fa|mfa|tfa|otp|two.?factor|known.?browser`)

// deviceState is the part of a state by which a site knows that it has seen this browser before.
func deviceState(state page.State) page.State {
	device := page.State{Cookies: slices.DeleteFunc(slices.Clone(state.Cookies), func(c browser.Cookie) bool {
		return c.Expires <= 0 || !deviceName.MatchString(c.Name)
	})}
	for _, o := range state.Origins {
		kept := page.OriginState{Origin: o.Origin, Local: page.Items{}}
		for key, value := range o.Local {
			if deviceName.MatchString(key) {
				kept.Local[key] = value
			}
		}
		if !kept.Empty() {
			device.Origins = append(device.Origins, kept)
		}
	}
	return device
}
