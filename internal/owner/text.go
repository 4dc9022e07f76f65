package owner

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"usher/internal/store"
)

// Steers reports whether a terminal would act on r instead of showing it.
func Steers(r rune) bool {
	return unicode.IsControl(r) || r == unicode.ReplacementChar || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Plain returns s with control characters written as escapes.
func Plain(s string) string {
	if !strings.ContainsFunc(s, Steers) {
		return s
	}
	var b strings.Builder
	for _, r := range s {
		if Steers(r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// Roughly gives a duration in its largest unit.
func Roughly(d time.Duration) string {
	switch {
	case d >= 48*time.Hour:
		return fmt.Sprintf("%dd", d/(24*time.Hour))
	case d >= time.Hour:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d >= time.Minute:
		return fmt.Sprintf("%dm", d/time.Minute)
	}
	return fmt.Sprintf("%ds", max(d, 0)/time.Second)
}

// cell keeps a spreadsheet from running text as a formula.
func cell(text string) string {
	text = Plain(text)
	if strings.IndexAny(strings.TrimSpace(text), "=+-@") == 0 {
		return "'" + text
	}
	return text
}

// CSVHeader names the columns of [CSVRow].
var CSVHeader = []string{"id", "time", "agent", "action", "site", "outcome", "reason", "detail", "calls"}

// CSVRow is a row of the audit log as it is exported.
func CSVRow(e store.Event) []string {
	return []string{
		strconv.FormatInt(e.ID, 10), e.At.Format("2006-01-02T15:04:05.000Z07:00"), cell(e.Agent), cell(e.Action), cell(e.Site),
		cell(e.Outcome), cell(e.Reason), cell(e.Detail), strconv.Itoa(e.Calls),
	}
}
