package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"usher/internal/browser"
	"usher/internal/cleanroom"
	"usher/internal/outcome"
	"usher/internal/server"
	"usher/internal/session"
)

func init() {
	trySignIn = tryNewSite
	var headed bool
	var address string
	test := &cobra.Command{
		Use: "test ID", Short: "Sign in, and explain each step", Args: takes,
		RunE: withOwner(func(ctx context.Context, o *opened, args []string) error {
			return explainRun(o, args[0], headed, func(m *session.Manager) (cleanroom.Report, error) { return m.Test(ctx, o.Person, args[0]) })
		}),
	}
	passkey := &cobra.Command{
		Use: "passkey ID", Short: "Sign in, add a passkey to the account, and keep it in the vault", Args: takes,
		RunE: withOwner(func(ctx context.Context, o *opened, args []string) error {
			return explainRun(o, args[0], headed, func(m *session.Manager) (cleanroom.Report, error) { return m.Enrol(ctx, o.Person, args[0], address) })
		}),
	}
	passkey.Flags().StringVar(&address, "url", "", "the `URL` or path of the page that adds one (default: found from the signed-in page)")
	for _, cmd := range []*cobra.Command{test, passkey} {
		cmd.Flags().BoolVar(&headed, "headed", false, "show the browser")
		siteCmd.AddCommand(cmd)
	}
}

// inCleanRoom gives run a clean room of this command's own. The account's lease keeps it apart from the server's.
func inCleanRoom(o *opened, id string, headed bool, run func(*session.Manager) (cleanroom.Report, error)) (cleanroom.Report, error) {
	if _, _, err := o.Site(context.Background(), id); err != nil {
		return cleanroom.Report{}, err
	}
	if _, err := browser.Find(); err != nil {
		return cleanroom.Report{}, err
	}
	guard, err := server.NewGuard(o.cfg, o.Access, o.Person)
	if err != nil {
		return cleanroom.Report{}, err
	}
	m := session.New(session.Config{Access: o.Access, Guard: guard, Browser: browser.Options{Headed: headed || o.cfg.Headed}})
	defer m.Close()
	return run(m)
}

type explained struct {
	outcome.Outcome
	Why        string           `json:"why,omitempty"`
	Steps      []cleanroom.Step `json:"steps"`
	Met        []string         `json:"other_hosts,omitempty"`
	Screenshot string           `json:"screenshot,omitempty"`
}

func explainRun(o *opened, id string, headed bool, run func(*session.Manager) (cleanroom.Report, error)) error {
	report, failure := inCleanRoom(o, id, headed, run)
	result := explained{Status: outcome.Filled, BindingID: id, Steps: report.Trace, Met: report.Met}
	if failure != nil {
		if result.Outcome, result.Why = outcome.Of(failure, ""), failure.Error(); result.Reason == "" {
			return failure
		}
		failure = explainFailure(id, failure)
	} else {
		result.URL = report.Session.Landing
	}
	if report.Screenshot != nil {
		result.Screenshot = filepath.Join(o.cfg.Home, "screenshots", id+".png")
		if err := os.MkdirAll(filepath.Dir(result.Screenshot), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(result.Screenshot, report.Screenshot, 0o600); err != nil {
			return err
		}
	}
	if err := show(result, func() {
		for _, step := range result.Steps {
			printf("%5d ms  %s", step.Millis, step.Text)
		}
		if result.Screenshot != "" {
			printf("Screenshot, with secrets masked: %s", result.Screenshot)
		}
		if len(result.Met) > 0 {
			printf("Hosts that the site file does not name: %s", strings.Join(result.Met, ", "))
		}
	}); err != nil {
		return err
	}
	return failure
}

// remedies say what the owner can do about a reason. Each takes the site's id.
var remedies = map[outcome.Reason]string{
	outcome.WrongCredentials:        "correct it with `usher secret set %[1]s password`, or try it again after `usher site reset %[1]s`",
	outcome.AccountLocked:           "unlock the account at the site, then run `usher site reset %s`",
	outcome.Cooldown:                "the last sign-in failed; wait, or run `usher site reset %s`",
	outcome.VelocityExceeded:        "this hour's attempts are spent; wait, or raise attempts.per_hour for %s",
	outcome.RedirectChainNotAllowed: "if you trust that host, add it to the hosts or sso_hosts of %s",
	outcome.OriginNotAllowed:        "if you trust that host, add it to the hosts or sso_hosts of %s",
	outcome.FrameOriginMismatch:     "if you trust that host, add it to the hosts of %s",
	outcome.FormActionNotAllowed:    "if you trust that host, add it to the hosts of %s",
	outcome.UnrecognisedPage:        "give %s steps in its site file",
	outcome.CodeNeeded:              "store a seed with `usher secret set %s totp`, or a mailbox with `usher mailbox set`",
}

func explainFailure(id string, failure error) error {
	reason := outcome.Of(failure, outcome.BrowserError).Reason
	if !strings.Contains(failure.Error(), string(reason)) {
		failure = fmt.Errorf("%s: %w", reason, failure)
	}
	if remedy := remedies[reason]; remedy != "" {
		return fmt.Errorf("%w; %s", failure, fmt.Sprintf(remedy, id))
	}
	return failure
}

// tryNewSite signs in to a site that has just been added, and offers the other hosts that its sign-in goes through.
func tryNewSite(ctx context.Context, o *opened, id string) error {
	for offered := false; ; offered = true {
		say("Trying the sign-in…")
		report, err := inCleanRoom(o, id, false, func(m *session.Manager) (cleanroom.Report, error) { return m.Test(ctx, o.Person, id) })
		if err == nil {
			say("Signed in at %s.", report.Session.Landing)
			return nil
		}
		if offered || len(report.Met) == 0 {
			say("The site is saved, but its sign-in failed: %v. `usher site test %s` shows each step.", explainFailure(id, err), id)
			return nil
		}
		if yes, err := confirm(ctx, "The sign-in goes through "+strings.Join(report.Met, ", ")+". May the password be typed there?", false); !yes {
			return err
		}
		if err := o.TrustOrigins(ctx, id, report.Met); err != nil {
			return err
		}
	}
}
