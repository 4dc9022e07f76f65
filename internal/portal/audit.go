package portal

import (
	"encoding/csv"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"time"

	"usher/internal/owner"
	"usher/internal/store"
)

const (
	auditRows  = 100  // on a page
	exportRows = 5000 // read at a time
)

var recentEvents = store.Filter{Limit: 6}

// newestEvents returns a page of the log, newest first.
func (c *call) newestEvents(f store.Filter) ([]store.Event, error) {
	events, err := c.Events(f)
	slices.Reverse(events)
	return events, err
}

func (c *call) auditFilter() (store.Filter, error) {
	f := store.Filter{Agent: c.text("agent"), Site: c.text("site"), Action: c.text("action"), Outcome: c.text("outcome")}
	if since := c.text("since"); since != "" {
		age, err := time.ParseDuration(since)
		if err != nil {
			return f, errors.New("give since as an age, such as 24h")
		}
		f.Since = time.Now().Add(-age)
	}
	return f, nil
}

func (c *call) auditPage() error {
	f, err := c.auditFilter()
	if err != nil {
		return err
	}
	f.Before, _ = strconv.ParseInt(c.text("before"), 10, 64) // anything else is the newest page
	f.Limit = auditRows + 1
	events, err := c.newestEvents(f)
	if err != nil {
		return err
	}
	query := c.r.URL.Query()
	query.Del("before")
	d := data{"Filter": f, "Since": c.text("since"), "Events": events, "Newest": "/audit?" + query.Encode(), "Export": "/audit.csv?" + query.Encode()}
	if len(events) > auditRows {
		query.Set("before", strconv.FormatInt(events[auditRows-1].ID, 10))
		d["Events"], d["Older"] = events[:auditRows], "/audit?"+query.Encode()
	}
	return c.show("audit", d)
}

func (c *call) exportAudit() error {
	f, err := c.auditFilter()
	if err != nil {
		return err
	}
	c.FlushAudit(c.ctx)
	c.w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	out := csv.NewWriter(c.w)
	_ = out.Write(owner.CSVHeader) // an error shows at the flush
	for f.Limit, f.Oldest = exportRows, true; ; {
		events, err := c.Events(f)
		for _, e := range events {
			_ = out.Write(owner.CSVRow(e))
			f.After = e.ID
		}
		if out.Flush(); err != nil || out.Error() != nil {
			panic(http.ErrAbortHandler) // so that a part cannot pass for the whole
		}
		if len(events) < exportRows {
			return nil
		}
	}
}
