package hands

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// MaxWait is the longest that Wait waits.
const MaxWait = 30 * time.Second

// Read returns the text of the target, or of the page and its frames.
func (d *Driver) Read(ctx context.Context, target string) (text string, err error) {
	t, err := d.tab(ctx)
	if err != nil {
		return "", err
	}
	err = t.retry(ctx, func() error {
		text, err = t.read(ctx, target)
		return err
	})
	return text, err
}

func (t *tab) read(ctx context.Context, target string) (string, error) {
	var read struct {
		Text string `json:"text"`
	}
	if target != "" {
		_, err := t.find(ctx, target, "usherSnapshot.read", &read)
		return read.Text, err
	}
	top, err := t.Main().Document(ctx)
	if err == nil {
		err = call(ctx, top, "usherSnapshot.read", &read)
	}
	if err != nil {
		return "", err
	}
	parts := []string{read.Text}
	for _, f := range t.Frames()[1:] {
		if doc := f.Current(); doc != nil && call(ctx, doc, "() => innerWidth ? usherSnapshot.read() : { text: '' }", &read) == nil && read.Text != "" {
			parts = append(parts, read.Text)
		}
	}
	return strings.Join(parts, "\n\n"), nil
}

// Wait waits until text is shown or gone is not, whichever is first, for up to
// limit. With neither, it waits for limit.
func (d *Driver) Wait(ctx context.Context, text, gone string, limit time.Duration) (string, error) {
	plain := func(s string) string { return strings.ToLower(strings.Join(strings.Fields(s), " ")) }
	return d.act(ctx, func(t *tab) (did string, err error) {
		if text == "" && gone == "" {
			select {
			case <-time.After(limit):
			case <-ctx.Done():
			}
			return fmt.Sprintf("Waited %s.", limit), context.Cause(ctx)
		}
		err = t.retryFor(ctx, limit, func() error {
			shown, err := t.read(ctx, "")
			switch shown = plain(shown); {
			case err != nil:
			case text != "" && strings.Contains(shown, plain(text)):
				did = fmt.Sprintf("%q is shown.", text)
			case gone != "" && !strings.Contains(shown, plain(gone)):
				did = fmt.Sprintf("%q is gone.", gone)
			default:
				err = errNotYet
			}
			return err
		})
		if errors.Is(err, errNotYet) {
			if text != "" {
				return "", fail(Timeout, "%q did not appear in %s", text, limit)
			}
			return "", fail(Timeout, "%q is still there after %s", gone, limit)
		}
		return did, err
	})
}

var errNotYet = fail(NoMatch, "not yet")

// Find returns the lines of the page's outline that match, each with its neighbours.
// A limit above zero is the most matches to return.
func (d *Driver) Find(ctx context.Context, pattern *regexp.Regexp, limit int) (string, error) {
	t, err := d.tab(ctx)
	if err != nil {
		return "", err
	}
	s, err := t.look(ctx, View{})
	if err != nil {
		return "", err
	}
	var out []string
	matches, shownTo := 0, 0
	for i, line := range s.lines {
		if !pattern.MatchString(line) {
			continue
		}
		if matches++; limit > 0 && matches > limit {
			continue
		}
		from := max(i-1, shownTo)
		if from > shownTo && out != nil {
			out = append(out, "…")
		}
		shownTo = min(i+3, len(s.lines))
		out = append(out, s.lines[from:shownTo]...)
	}
	if matches == 0 {
		return "", fail(NoMatch, "no line of the snapshot matches")
	}
	return fmt.Sprintf("Matching lines: %d\n%s", matches, strings.Join(out, "\n")), nil
}
