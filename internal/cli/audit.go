package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/csv"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"usher/internal/owner"
	"usher/internal/store"
)

// auditPage is how many rows are read at a time, so an export of any size takes little memory.
const auditPage = 5000

type auditFlags struct {
	store.Filter
	since, until string
	follow, csv  bool
}

func init() {
	var a auditFlags
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Print the audit log, oldest row first",
		Example: `  usher audit --agent bot --since 2h
  usher audit --outcome denied --follow
  usher audit --csv > audit.csv`,
		Args: takes,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !cmd.Flags().Changed("limit") && !a.csv && !asJSON {
				a.Limit = 100
			}
			if err := a.check(); err != nil {
				return err
			}
			return useOwner(cmd.Context(), false, func(o *opened) error { return a.print(cmd.Context(), o) })
		},
	}
	f := cmd.Flags()
	f.StringVar(&a.Agent, "agent", "", "only the agent with this `NAME`")
	f.StringVar(&a.Site, "site", "", "only the site or capture with this `ID`")
	f.StringVar(&a.Action, "action", "", "only this `ACTION`, such as sign_in")
	f.StringVar(&a.Outcome, "outcome", "", "only this `STATUS`, such as denied")
	f.StringVar(&a.Reason, "reason", "", "only this `REASON`, such as cooldown")
	f.StringVar(&a.since, "since", "", "from this `TIME`: 2h, 7d, 2026-01-31 or RFC 3339")
	f.StringVar(&a.until, "until", "", "before this `TIME`")
	f.IntVarP(&a.Limit, "limit", "n", 0, "only the newest `N` rows; 0 is all (default 100, and all for --json and --csv)")
	f.BoolVarP(&a.follow, "follow", "f", false, "keep printing new rows; with --json, an object to a line")
	f.BoolVar(&a.csv, "csv", false, "print CSV")
	root.AddCommand(cmd)
}

func (a *auditFlags) check() (err error) {
	switch {
	case a.csv && asJSON:
		return usagef("give --csv or --json, not both")
	case a.Limit < 0:
		return usagef("--limit cannot be negative")
	}
	if a.Since, err = parseTime("--since", a.since); err == nil {
		a.Until, err = parseTime("--until", a.until)
	}
	return err
}

// parseTime reads an age, or a date and time, which is local unless it names a zone.
func parseTime(flag, text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		return time.Now().AddDate(0, 0, -int(days)), nil
	}
	if age, err := time.ParseDuration(text); err == nil && age >= 0 {
		return time.Now().Add(-age), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, "2006-01-02T15:04:05", "2006-01-02 15:04", time.DateOnly} {
		if at, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return at, nil
		}
	}
	return time.Time{}, usagef("%s is %q; give an age such as 2h or 7d, or a time such as 2026-01-31 14:00", flag, text)
}

func (a *auditFlags) print(ctx context.Context, o *opened) error {
	out := bufio.NewWriter(os.Stdout)
	write, finish := a.format(out)
	o.FlushAudit(ctx)
	f := a.Filter
	if f.Limit == 0 {
		f.Limit, f.Oldest = auditPage, true
	}
	for ; ; f.Limit, f.Oldest = auditPage, true {
		events, err := o.Events(f)
		if err != nil {
			return err
		}
		for _, e := range events {
			if err := write(e); err != nil {
				return err
			}
			f.After = e.ID
		}
		switch {
		case f.Oldest && len(events) == auditPage && ctx.Err() == nil:
			continue
		case !a.follow:
			finish()
			return cmp.Or(out.Flush(), ctx.Err())
		}
		if err := out.Flush(); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(200 * time.Millisecond):
		}
	}
}

// format returns what writes a row, and what ends the output. Errors of out show at its Flush.
func (a *auditFlags) format(out *bufio.Writer) (write func(store.Event) error, finish func()) {
	rows := 0
	switch {
	case a.csv:
		w := csv.NewWriter(out) // buffers in out itself
		_ = w.Write(owner.CSVHeader)
		return func(e store.Event) error { return w.Write(owner.CSVRow(e)) }, w.Flush
	case asJSON && a.follow:
		return func(e store.Event) error {
			line, err := jsonLine(e)
			_, _ = out.Write(line)
			return err
		}, nil
	case asJSON:
		_ = out.WriteByte('[')
		return func(e store.Event) error {
			if rows++; rows > 1 {
				_ = out.WriteByte(',')
			}
			line, err := jsonLine(e)
			_, _ = out.Write(line)
			return err
		}, func() { _, _ = out.WriteString("]\n") }
	}
	const columns = "%-19s  %-12s  %-17s  %-12s  %-17s  %s"
	return func(e store.Event) error {
			if rows++; rows == 1 {
				fmt.Fprintf(out, columns+"\n", "TIME", "WHO", "ACTION", "SITE", "OUTCOME", "DETAIL")
			}
			detail := e.Reason + " " + e.Detail
			if e.Calls > 1 {
				detail += fmt.Sprintf(" (%d calls)", e.Calls)
			}
			line := plainf(columns, e.At.Local().Format(time.DateTime), cmp.Or(e.Agent, "(you)"), e.Action, cmp.Or(e.Site, "-"), e.Outcome, strings.TrimSpace(detail))
			_, err := fmt.Fprintln(out, strings.TrimRight(line, " "))
			return err
		}, func() {
			if rows == 0 {
				say("No row matches.")
			}
		}
}
