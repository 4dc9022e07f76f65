package scope

import (
	"encoding/json/jsontext"
	"slices"
)

// Kind says what an Event reports.
type Kind int

// The kinds. The first four have a Target, the others a Download.
const (
	Opened Kind = iota
	Changed
	Crashed
	Closed
	DownloadBegan
	DownloadProgressed
	DownloadEnded
)

// Event is a change in what an agent owns.
type Event struct {
	Kind     Kind
	Target   *Target
	Download Download
	// Params are those of Chromium's event, for Crashed, DownloadBegan and DownloadProgressed.
	Params jsontext.Value
}

// Watch passes the scope's events to f, one at a time and in order, until stop
// is called. f may run on the pipe's reader, so it must never wait, and it must
// not call Watch, stop or Steady.
func (s *Scope) Watch(f func(Event)) (stop func()) {
	s.telling.Lock()
	defer s.telling.Unlock()
	s.watchers = append(s.watchers, &f)
	return func() {
		s.telling.Lock()
		defer s.telling.Unlock()
		s.watchers = slices.DeleteFunc(s.watchers, func(w *func(Event)) bool { return w == &f })
	}
}

// Steady runs f between two events, under the same rules as a watcher. No target
// appears or goes while it runs.
func (s *Scope) Steady(f func()) {
	s.telling.Lock()
	defer s.telling.Unlock()
	f()
}

// tell makes a change under mu and, if change says so, reports it.
func (s *Scope) tell(e Event, change func() bool) {
	s.telling.Lock()
	defer s.telling.Unlock()
	s.mu.Lock()
	visible := change()
	s.mu.Unlock()
	if visible {
		for _, f := range s.watchers {
			(*f)(e)
		}
	}
}

func (t *Target) announce() {
	t.Context.Scope.tell(Event{Kind: Opened, Target: t}, func() bool {
		t.announced = !t.private && t.life.Err() == nil
		return t.announced
	})
}

func (t *Target) gone(why error) {
	c := t.Context
	c.Scope.tell(Event{Kind: Closed, Target: t}, func() bool {
		t.cancel(why)
		c.targets = slices.DeleteFunc(c.targets, func(other *Target) bool { return other == t })
		c.Scope.used()
		was := t.announced
		t.announced = false
		return was
	})
	if t.IsTab() {
		go c.freeUnreadable()
	}
}
