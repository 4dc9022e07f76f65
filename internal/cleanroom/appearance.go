package cleanroom

import (
	"context"
	"regexp"
	"slices"
	"time"

	"usher/internal/view"
)

var appearance = regexp.MustCompile(`(?i)theme|colou?r|dark|sidebar`)

// forgetAppearance lets a login page that has stored only its colours count as
// having stored nothing, since handing storage over costs a page in the agent's browser.
func (r *run) forgetAppearance(ctx context.Context, frame *view.Frame) {
	if r.signing.last != nil || !slices.Equal(r.cell.written(), []string{frame.Origin}) {
		return
	}
	before := time.Now()
	stored, err := frame.Document.ReadWebStorage(ctx)
	for key := range stored.Local {
		if !appearance.MatchString(key) {
			return
		}
	}
	if err == nil && len(stored.Session) == 0 && r.traffic.last().stored.Before(before) {
		r.cell.forgetWritten()
	}
}
