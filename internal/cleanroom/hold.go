package cleanroom

import (
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"usher/internal/cdp"
)

// holdLimit is the most that a landing page is kept waiting.
const holdLimit = 50 * time.Millisecond

// hold keeps a landing page from being drawn while concludeEarly looks for proof.
// Drawing takes the processors that the proof needs, and is wasted if there is one.
type hold struct {
	wanted atomic.Bool
	timer  atomic.Pointer[time.Timer]
}

// mayBeHome reports whether an address is one that concludeEarly accepts.
func mayBeHome(u *url.URL) bool { return u.RawQuery == "" && homePath.MatchString(u.Path) }

// wantsAnswerTo reports whether a request should pause again when it is answered.
func (r *run) wantsAnswerTo(p *pausedRequest) bool {
	u, err := url.Parse(p.Request.URL)
	return r.hold.wanted.Load() && p.Type == "Document" && p.Redirected != "" && p.FrameID == r.cell.main.TargetID && err == nil && mayBeHome(u)
}

// onAnswerPaused runs on the browser's reader.
func (r *run) onAnswerPaused(s *cdp.Session, p *pausedRequest) {
	resume := func() { s.Start("Fetch.continueRequest", cdp.Params{"requestId": p.ID}) }
	if p.Status != http.StatusOK || !r.hold.wanted.Swap(false) {
		resume()
		return
	}
	r.hold.timer.Store(time.AfterFunc(holdLimit, resume))
	r.traffic.noteAnswer(p.NetworkID, p.Status)
	r.cell.wake()
}

// release lets a page that is held go on.
func (h *hold) release() {
	h.wanted.Store(false)
	if timer := h.timer.Load(); timer != nil && timer.Stop() {
		timer.Reset(0)
	}
}
