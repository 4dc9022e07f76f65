package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"usher/internal/config"
	"usher/internal/owner"
	"usher/internal/site"
)

// trySignIn, which trial.go sets, signs in to a site that a person has just added.
var trySignIn func(ctx context.Context, o *opened, id string) error

func init() {
	siteCmd.AddCommand(
		siteAddCommand(),
		&cobra.Command{Use: "apply FILE", Short: "Add or change sites from YAML or JSON; stored secrets are kept", Args: takes, RunE: runSiteApply},
		siteAction("rm", "Remove a site with its secrets, sessions and grants", (*owner.Owner).RemoveSite, "Removed %s."),
		siteAction("reset", "Lift a site's cooldown, lock or rejected password", (*owner.Owner).Reset, "Reset %s. The next request may sign in."),
		siteAction("logout", "Forget a site's session everywhere, but not its attempts", (*owner.Owner).Logout, "Forgot the session of %s."),
	)
	group("secret", "Manage a site's secrets").AddCommand(
		&cobra.Command{
			Use:   "set ID SLOT",
			Short: "Store a secret from the prompt or stdin",
			Long:  "Store a secret from the prompt or stdin.\n\nSLOT is password, totp (a seed or an otpauth:// link), api_key, or any that the site's steps name.",
			Args:  takes,
			RunE:  withOwner(runSecretSet),
		},
		&cobra.Command{Use: "rm ID SLOT", Short: "Remove a secret; a capture's slot is key", Args: takes, RunE: withOwner(runSecretRemove)},
	)
}

func siteAction(name, short string, act func(*owner.Owner, context.Context, string) error, said string) *cobra.Command {
	return &cobra.Command{
		Use:   name + " ID",
		Short: short,
		Args:  takes,
		RunE: withOwner(func(ctx context.Context, o *opened, args []string) error {
			if err := act(o.Owner, ctx, args[0]); err != nil {
				return err
			}
			return done(map[string]string{"id": args[0]}, said, args[0])
		}),
	}
}

func siteAddCommand() *cobra.Command {
	var s site.Site
	var hosts, ssoHosts, appHosts []string
	cmd := &cobra.Command{
		Use:     "add ID",
		Short:   "Add a site; its password comes from the prompt or stdin",
		Example: "  usher site add forge --url https://git.example.com/user/login --username ada",
		Args:    takes,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if s.ID = args[0]; s.LoginURL == "" {
				return usagef("missing --url, the address of the site's login page")
			}
			if s.Hosts, err = hostsFlag("--hosts", hosts); err != nil {
				return err
			}
			if s.SSOHosts, err = hostsFlag("--sso-hosts", ssoHosts); err != nil {
				return err
			}
			if s.AppHosts, err = hostsFlag("--app-hosts", appHosts); err != nil {
				return err
			}
			if err := s.Normalize(); err != nil {
				return errors.New(asFlags.Replace(err.Error()))
			}
			return useOwner(cmd.Context(), true, func(o *opened) error { return addSite(cmd.Context(), o, s) })
		},
	}
	f := cmd.Flags()
	f.StringVar(&s.LoginURL, "url", "", "the login page's `URL` (required)")
	f.StringVar(&s.Username, "username", "", "the account's user `NAME` or email address")
	f.StringSliceVar(&hosts, "hosts", nil, "`HOSTS` where the password may be typed (default: the login page's)")
	f.StringSliceVar(&ssoHosts, "sso-hosts", nil, "identity providers' `HOSTS`, whose session the agent never gets")
	f.StringSliceVar(&appHosts, "app-hosts", nil, "`HOSTS` whose session the agent gets, if not those of --hosts")
	f.StringVar((*string)(&s.Approval), "approval", "", "`WHEN` you must agree: never, first or always (default never)")
	f.BoolVar(&s.AllowHTTP, "allow-http", false, "permit plain http to a private address, such as a router")
	return cmd
}

// asFlags rewords a site file's complaint for someone who used flags.
var asFlags = strings.NewReplacer("login_url", "--url", "set allow_http: true", "add --allow-http", "allow_http", "--allow-http", "to hosts", "to --hosts")

func hostsFlag(flag string, texts []string) (site.Hosts, error) {
	hosts, err := site.ParseHosts(config.Split(texts))
	if err != nil {
		return nil, fmt.Errorf("%s %w", flag, err)
	}
	return hosts, nil
}

func addSite(ctx context.Context, o *opened, s site.Site) error {
	if err := o.CheckNew(s.ID); err != nil {
		return err
	}
	password, err := readSecret(ctx, "Password for "+s.ID+": ")
	if err != nil {
		return err
	}
	if err := o.AddSite(ctx, s, password); err != nil {
		return err
	}
	if err := done(applied{s.ID, owner.Added}, "Added %s. Let an agent use it: usher agent add NAME --sites %[1]s", s.ID); err != nil {
		return err
	}
	if password.IsZero() {
		say("%s has no password. Give it one with `usher secret set %[1]s password`.", s.ID)
	} else if interactive() && !asJSON && trySignIn != nil {
		return trySignIn(ctx, o, s.ID)
	}
	return nil
}

type applied struct {
	ID     string       `json:"id"`
	Result owner.Effect `json:"result"`
}

func runSiteApply(cmd *cobra.Command, args []string) error {
	ctx := cmd.Context()
	sites, err := loadSites(args[0])
	if err != nil {
		return err
	}
	return useOwner(ctx, true, func(o *opened) error {
		effects, err := o.Apply(ctx, sites)
		if err != nil {
			return err
		}
		results := make([]applied, len(sites))
		for i, s := range sites {
			results[i] = applied{s.ID, effects[i]}
		}
		return show(results, func() {
			for _, r := range results {
				printf("%s %s", r.ID, r.Result)
			}
		})
	})
}

func runSecretSet(ctx context.Context, o *opened, args []string) error {
	id, slot := args[0], args[1]
	if err := o.CheckSlot(id, slot); err != nil {
		return err
	}
	value, err := readSecret(ctx, "New "+slot+" for "+id+": ")
	if err != nil {
		return err
	}
	if err := o.SetSecret(ctx, id, slot, value); err != nil {
		return err
	}
	return done(map[string]string{"id": id, "slot": slot}, "Stored the %s of %s.", slot, id)
}

func runSecretRemove(ctx context.Context, o *opened, args []string) error {
	id, slot := args[0], args[1]
	if err := o.RemoveSecret(ctx, id, slot); err != nil {
		return err
	}
	return done(map[string]string{"id": id, "slot": slot}, "Removed the %s of %s.", slot, id)
}
