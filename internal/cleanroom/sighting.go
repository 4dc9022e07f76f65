package cleanroom

import (
	"net/url"
	"slices"

	"usher/internal/site"
	"usher/internal/vault"
	"usher/internal/view"
)

// journeys are where each frame has been, by its id.
type journeys map[string]journey

type journey struct {
	moves int64
	hosts []string // in the order of the first visit to each
}

func (all *journeys) add(frameID, host string) {
	if *all == nil {
		*all = journeys{}
	}
	j := (*all)[frameID]
	if j.moves++; !slices.Contains(j.hosts, host) {
		j.hosts = append(j.hosts, host)
	}
	(*all)[frameID] = j
}

// journey joins those of a frame and the frames around it, which are given innermost first.
func (t *traffic) journey(chain []string) (whole journey) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, id := range slices.Backward(chain) {
		whole.moves += t.journeys[id].moves
		whole.hosts = append(whole.hosts, t.journeys[id].hosts...)
	}
	return whole
}

// sight describes the place of a field for a backend that judges it too.
func (r *run) sight(tab *view.Tab, frame *view.Frame, chain []string, field view.Field) *vault.Sighting {
	came := r.traffic.journey(chain)
	seen := &vault.Sighting{
		TabOrigin: tab.Top().Origin, FrameOrigin: frame.Origin, ActionOrigin: frame.Origin, FrameID: chain[0],
		FieldNames: []string{field.Name}, Redirects: came.hosts, Generation: came.moves,
		Current: func() int64 {
			moves := r.traffic.journey(chain).moves
			if !frame.Document.Live() { // a document can be replaced without a request
				moves++
			}
			return moves
		},
	}
	if at, err := url.Parse(frame.State.URL); err == nil {
		seen.FormPath = at.Path
	}
	// Of a form's two addresses, the one that leaves the frame's origin is the one to judge.
	for _, action := range field.Actions {
		if u, err := url.Parse(action); err == nil && site.Origin(u) != frame.Origin {
			seen.ActionOrigin = site.Origin(u)
		}
	}
	for _, form := range frame.Forms {
		if slices.ContainsFunc(form.Fields, func(f view.Field) bool { return f.Ref == field.Ref }) {
			seen.FieldNames = form.Names
			break
		}
	}
	return seen
}
