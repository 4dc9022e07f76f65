package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"usher/internal/access"
	"usher/internal/outcome"
	"usher/internal/owner"
)

func init() {
	siteCmd.AddCommand(
		&cobra.Command{Use: "list", Short: "List the sites, with each one's last outcome", Args: takes, RunE: withOwner(runSiteList)},
		&cobra.Command{Use: "show ID", Short: "Print a site's policy, in the form that apply takes", Args: takes, RunE: withOwner(runSiteShow)},
	)
}

func runSiteList(ctx context.Context, o *opened, _ []string) error {
	sites, err := o.Sites(ctx)
	if err != nil {
		return err
	}
	return show(sites, func() {
		if len(sites) == 0 {
			say("There are no sites yet. Add one: usher site add ID --url LOGIN_URL --username NAME")
			return
		}
		rows := [][]string{{"ID", "USERNAME", "URL", "AGENTS", "STATE", "LAST"}}
		for _, s := range sites {
			rows = append(rows, []string{s.ID, s.Username, s.URL, strings.Join(s.Agents, ","), s.State, lastOutcome(s.Last)})
		}
		table(rows)
	})
}

// runSiteShow keeps stdout to the policy alone, so that it can be edited and applied.
func runSiteShow(ctx context.Context, o *opened, args []string) error {
	info, slots, err := o.Site(ctx, args[0])
	if err != nil {
		return err
	}
	text, err := marshalSite(info.Policy)
	if err != nil {
		return err
	}
	return show(info.Policy, func() {
		for line := range strings.Lines(string(text)) {
			printf("%s", strings.TrimSuffix(line, "\n"))
		}
		say("# state: %s; last: %s", info.State, lastOutcome(info.Last))
		say("# secrets: %s; agents: %s", listOrNone(slots), listOrNone(info.Agents))
	})
}

func listOrNone(items []string) string {
	if len(items) == 0 {
		return "none"
	}
	return strings.Join(items, ", ")
}

func lastOutcome(last *access.Last) string {
	if last == nil {
		return "never used"
	}
	when := owner.Roughly(time.Since(last.At)) + " ago"
	switch {
	case last.Reason != "":
		text := "failed " + when
		if last.Step != "" {
			text += " at " + last.Step
		}
		if text += ": " + string(last.Reason); last.Why != "" {
			text += " (" + last.Why + ")"
		}
		return text
	case last.Status == outcome.Registered || last.Status == outcome.Captured:
		return string(last.Status) + " " + when
	case last.Reconnected:
		return "reconnected " + when
	}
	return "signed in " + when
}
