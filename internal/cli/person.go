package cli

import (
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"usher/internal/owner"
	"usher/internal/secret"
)

// actFor is the --as flag, which every owner's command takes.
var actFor string

func init() {
	root.PersistentFlags().StringVar(&actFor, "as", "", "on a team's server, act for this `PERSON`, with their rights")
	group("person", "Manage the people who share this server").AddCommand(
		personAddCommand(), personSetCommand(),
		&cobra.Command{Use: "list", Short: "List the people", Args: takes, RunE: withOwner(runPersonList)},
		&cobra.Command{Use: "passwd NAME", Short: "Set a password from the prompt or stdin, and sign the person out everywhere", Args: takes, RunE: withOwner(runPersonPasswd)},
		allowCommand("allow", "Let a person's sites and agents name one local address", (*owner.Owner).AllowPerson, "%s may now name %s."),
		allowCommand("disallow", "Close an address that allow opened", (*owner.Owner).DisallowPerson, "%s may no longer reach %s."),
		&cobra.Command{Use: "rm NAME", Short: "Remove a person with their sites, secrets, agents and nodes", Args: takes, RunE: withOwner(runPersonRemove)},
	)
}

// chosenPerson narrows o to the person that --as names. An empty name, as from an unset variable, is nobody's.
func chosenPerson(o *owner.Owner) (*owner.Owner, error) {
	if !root.PersistentFlags().Lookup("as").Changed {
		return o, nil
	}
	return o.As(actFor)
}

const subjectUsage = "the `SUBJECT` (sub claim) by which the OpenID provider knows them"

func personAddCommand() *cobra.Command {
	var n owner.NewPerson
	cmd := &cobra.Command{
		Use:     "add NAME",
		Short:   "Add a person; their password comes from the prompt or stdin, unless they have --oidc-subject",
		Example: "  usher person add ada\n  usher --as ada site list",
		Args:    takes,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			if err := owner.CheckPersonName(args[0]); err != nil {
				return usageError{err}
			}
			return useOwner(ctx, false, func(o *opened) (err error) {
				if n.Name, n.Subject = args[0], strings.TrimSpace(n.Subject); n.Subject == "" {
					if n.Password, err = newPassword(ctx, n.Name); err != nil {
						return err
					}
				}
				p, err := o.AddPerson(ctx, n)
				if err != nil {
					return err
				}
				return done(map[string]string{"name": p.Name}, "Added %s, who can now sign in at %s.", p.Name, serverURL(ctx, o.cfg))
			})
		},
	}
	cmd.Flags().BoolVar(&n.Admin, "admin", false, "let them manage people, run commands on the server and open its network")
	cmd.Flags().StringVar(&n.Subject, "oidc-subject", "", subjectUsage)
	return cmd
}

func personSetCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "set NAME", Short: "Change whether a person is an admin, or their OpenID subject", Args: takes}
	flags := cmd.Flags()
	admin := flags.Bool("admin", false, "make them an admin, or with --admin=false no longer one")
	subject := flags.String("oidc-subject", "", subjectUsage+"; empty for none")
	cmd.MarkFlagsOneRequired("admin", "oidc-subject")
	cmd.RunE = withOwner(func(ctx context.Context, o *opened, args []string) (err error) {
		if flags.Changed("oidc-subject") {
			err = o.SetSubject(ctx, args[0], strings.TrimSpace(*subject))
		}
		if err == nil && flags.Changed("admin") {
			err = o.SetAdmin(ctx, args[0], *admin)
		}
		if err != nil {
			return err
		}
		return done(map[string]string{"name": args[0]}, "Changed %s.", args[0])
	})
	return cmd
}

// newPassword asks twice on a terminal.
func newPassword(ctx context.Context, name string) (secret.Value, error) {
	password, err := readSecret(ctx, "New password for "+name+": ")
	if err != nil || !isTerminal(os.Stdin) {
		return password, err
	}
	again, err := askHidden(ctx, "Type it again: ")
	if err == nil && !again.Equal(password) {
		err = errors.New("the two passwords differ, and nothing was changed; try again")
	}
	return password, err
}

func runPersonPasswd(ctx context.Context, o *opened, args []string) error {
	password, err := newPassword(ctx, args[0])
	if err == nil {
		err = o.SetPassword(ctx, args[0], password)
	}
	if err != nil {
		return err
	}
	return done(map[string]string{"name": args[0]}, "Set the password of %s, who is signed out everywhere.", args[0])
}

func runPersonRemove(ctx context.Context, o *opened, args []string) error {
	if err := o.RemovePerson(ctx, args[0]); err != nil {
		return err
	}
	return done(map[string]string{"name": args[0]}, "Removed %s, with their sites, secrets, agents and nodes.", args[0])
}

func runPersonList(_ context.Context, o *opened, _ []string) error {
	people, err := o.People()
	if err != nil {
		return err
	}
	type listed struct {
		Name     string    `json:"name"`
		Admin    bool      `json:"admin"`
		Password bool      `json:"has_password"`
		Subject  string    `json:"oidc_subject"`
		Allow    []string  `json:"allow"`
		Created  time.Time `json:"created,omitzero"`
	}
	all, rows := []listed{}, [][]string{{"NAME", "ADMIN", "PASSWORD", "OIDC SUBJECT", "ALLOW"}}
	yes := map[bool]string{true: "yes", false: "no"}
	for _, p := range people {
		l := listed{p.Name, p.Admin, len(p.Password) > 0, p.Subject, orEmpty(p.Allow.Strings()), p.Created}
		all, rows = append(all, l), append(rows, []string{l.Name, yes[l.Admin], yes[l.Password], l.Subject, strings.Join(l.Allow, ",")})
	}
	return show(all, func() { table(rows) })
}
