package cli

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"usher/internal/access"
	"usher/internal/outcome"
	"usher/internal/owner"
	"usher/internal/secret"
)

func init() {
	group("approvals", "Answer agents that wait for you").AddCommand(
		&cobra.Command{Use: "list", Short: "List the requests that wait", Args: takes, RunE: withOwner(runApprovalsList)},
		&cobra.Command{Use: "approve ID", Short: "Say yes; a one-time code comes from the prompt or stdin", Args: takes, RunE: withOwner(runApprove)},
		&cobra.Command{Use: "deny ID", Short: "Say no, or take a yes back", Args: takes, RunE: withOwner(runDeny)},
	)
}

type listedApproval struct {
	ID      string         `json:"id"`
	Agent   string         `json:"agent"`
	Site    string         `json:"site"`
	Action  access.Action  `json:"action"`
	Reason  outcome.Reason `json:"reason"`
	State   access.State   `json:"state"`
	Created time.Time      `json:"created"`
	Expires time.Time      `json:"expires,omitzero"`
}

func listApproval(ap *access.Approval) listedApproval {
	return listedApproval{ap.ID, ap.Agent, ap.Site, ap.Action, ap.Reason, ap.State, ap.Created, ap.Expires}
}

func runApprovalsList(_ context.Context, o *opened, _ []string) error {
	queue, err := o.Approvals()
	if err != nil {
		return err
	}
	list := []listedApproval{}
	rows := [][]string{{"ID", "AGENT", "SITE", "ACTION", "REASON", "ASKED", "EXPIRES"}}
	for _, ap := range queue {
		list = append(list, listApproval(ap))
		rows = append(rows, []string{
			ap.ID, ap.Agent, ap.Site, string(ap.Action), string(ap.Reason), owner.Roughly(time.Since(ap.Created)) + " ago", "in " + owner.Roughly(time.Until(ap.Expires)),
		})
	}
	return show(list, func() {
		if len(list) == 0 {
			say("Nothing is waiting for you.")
			return
		}
		table(rows)
	})
}

func runApprove(ctx context.Context, o *opened, args []string) error {
	queue, err := o.Approvals()
	if err != nil {
		return err
	}
	var code secret.Value
	if slices.ContainsFunc(queue, func(ap *access.Approval) bool { return ap.ID == args[0] && ap.Reason == outcome.CodeNeeded }) {
		if code, err = readSecret(ctx, "The code that the site sent you: "); err != nil {
			return err
		}
		if code.IsZero() {
			return errors.New("this sign-in waits for a one-time code; type it at the prompt or pipe it to stdin")
		}
	}
	ap, err := o.Answer(ctx, args[0], true, code)
	if err != nil {
		return err
	}
	return done(listApproval(ap), "Approved %s for %s.", ap.Site, ap.Agent)
}

func runDeny(ctx context.Context, o *opened, args []string) error {
	ap, err := o.Answer(ctx, args[0], false, secret.Value{})
	if err != nil {
		return err
	}
	return done(listApproval(ap), "Denied %s to %s.", ap.Site, ap.Agent)
}
