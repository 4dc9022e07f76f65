package cleanroom

import (
	"sync"
	"time"

	"usher/internal/outcome"
	"usher/internal/page"
	"usher/internal/secret"
	"usher/internal/view"
)

// PersonLimit is how long a paused run waits for a person.
const PersonLimit = 10 * time.Minute

// Takeover is a person's hold on a paused run. The run goes on watching the
// page, and resumes by itself once the page lets it. A nil Takeover is a run
// that has never paused.
type Takeover struct {
	cell  *cell
	typed *typedSecrets
	done  chan struct{}
	// byHand is set if the run types no secret of its own.
	byHand bool

	mu      sync.Mutex
	reason  outcome.Reason
	code    secret.Value
	wavedOn string // the loader of the document whose challenge the person says is dealt with
}

// Page is the tab that needs the person. It changes if a popup opens or closes.
func (t *Takeover) Page() *page.Page { return t.cell.front() }

// Done is closed when the run has ended, or goes on to what no person may see.
func (t *Takeover) Done() <-chan struct{} { return t.done }

// Over reports whether Done is closed. From then on, nothing of the page may be shown.
func (t *Takeover) Over() bool {
	select {
	case <-t.done:
		return true
	default:
		return false
	}
}

// Reason is what the run is waiting for. It is empty while the run is working.
func (t *Takeover) Reason() outcome.Reason {
	if t == nil {
		return ""
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.reason
}

// GiveCode has the run type a code, with the checks that any secret gets.
func (t *Takeover) GiveCode(code secret.Value) {
	t.mu.Lock()
	t.code = code
	t.mu.Unlock()
	t.cell.wake()
}

// Resume has the run go on although the page still shows its challenge, as one with an answer box does.
// It holds for the document in view, and not for a challenge that comes later.
func (t *Takeover) Resume() {
	loader := t.Page().Main().State().Loader
	t.mu.Lock()
	t.wavedOn = loader
	t.mu.Unlock()
	t.cell.wake()
}

func (t *Takeover) takeCode() (code secret.Value) {
	if t != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		code, t.code = t.code, secret.Value{}
	}
	return code
}

func (t *Takeover) hasCode() bool {
	if t == nil {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return !t.code.IsZero()
}

func (t *Takeover) waved(tab *view.Tab) bool {
	if t == nil {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.wavedOn == tab.Top().State.Loader
}

func (t *Takeover) setReason(reason outcome.Reason) {
	if t != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.reason = reason
	}
}

func (t *Takeover) end() {
	if t != nil {
		close(t.done)
	}
}

// dismissPerson ends any take-over, and lets no other begin.
func (r *run) dismissPerson() {
	r.takeover.end()
	r.takeover, r.job.Pause = nil, nil
}

// pause asks for a person and lets the loop go on watching. With nobody to ask, it is the run's end.
func (r *run) pause(reason outcome.Reason, why string) error {
	waiting := r.takeover.Reason()
	if waiting == reason || waiting != "" && reason == outcome.UnrecognisedPage {
		return nil
	}
	if r.job.Pause == nil {
		return &Stop{reason, why}
	}
	if r.takeover == nil {
		r.takeover = &Takeover{cell: r.cell, typed: &r.typed, done: make(chan struct{})}
		r.allow(PersonLimit)
	}
	r.takeover.setReason(reason)
	r.signing.proof.worthTrying = true
	r.note("waiting for a person: %s", why)
	if r.job.Pause(reason, r.takeover) != nil {
		return &Stop{reason, why}
	}
	return nil
}

// unlessPaused turns a refused code into a request for another, and leaves a
// person who is at work on the page to see other refusals for themselves.
func (r *run) unlessPaused(verdict error) error {
	if outcome.Is(verdict, outcome.CodeNeeded) {
		return r.pause(outcome.CodeNeeded, verdict.Error())
	}
	if waiting := r.takeover.Reason(); waiting == outcome.UnrecognisedPage || waiting == outcome.CodeNeeded {
		return nil
	}
	return verdict
}
